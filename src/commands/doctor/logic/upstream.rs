//! Telling whether a value that forces a replacement comes from an output of another state.

use serde_json::{Map, Value};

use crate::evidence::{PlanJson, ResourceChange};
use crate::json::Path;
use crate::redact::strings_in;
use crate::state::Resource;

/// A shorter text may be in a value by chance.
const SHORTEST_TELLING: usize = 4;

/// The outputs that a directory reads from one other state. They may hold secrets.
pub struct UpstreamOutputs {
    /// What reads them, such as `data.terraform_remote_state.net`, without any key.
    pub link: String,
    /// The other state, as a message names it.
    pub state: String,
    /// The command that lists the writes to that state, if it can be named.
    pub history: Option<String>,
    /// The value of each output that the configuration may use.
    pub now: Map<String, Value>,
    /// The values as the last apply here has read them. Null if the state does not tell.
    pub before: Value,
}

impl UpstreamOutputs {
    /// The sentence on the output that gives an object a new value at one of `causes`, if there is such an output.
    pub fn explain(
        &self,
        plan: &PlanJson,
        (resource, planned): (&Resource, &ResourceChange),
        causes: &[Path],
    ) -> Option<String> {
        let has_changed = |name: &str| self.before.get(name).map(|old| *old != self.now[name]);
        let is_source = |name: &&String| {
            let is_behind = |cause: &Path| {
                let [old, new] = [&planned.change.before, &planned.change.after]
                    .map(|values| cause.get(values).map(strings_in).unwrap_or_default());
                let has = |texts: &[String], part: &str| texts.iter().any(|text| text.contains(part));
                let is_new =
                    |part: &String| part.len() >= SHORTEST_TELLING && has(&new, part) && !has(&old, part);
                let references = plan.references(resource, &cause.attribute().to_string());
                strings_in(&self.now[*name]).iter().any(is_new)
                    || (has_changed(name) == Some(true)
                        && references.contains(&format!("{}.outputs.{name}", self.link)))
            };
            has_changed(name) != Some(false) && causes.iter().any(is_behind)
        };
        let (name, UpstreamOutputs { link, state, .. }) = (self.now.keys().find(is_source)?, self);
        Some(match has_changed(name) {
            Some(_) => format!(
                "It comes from output.{name} of {state}, which {link} reads. That output has changed since the last apply here."
            ),
            None => format!("The new value is in output.{name} of {state}, which {link} reads."),
        })
    }
}
