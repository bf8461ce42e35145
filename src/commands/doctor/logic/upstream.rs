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
    /// The `defaults` or the `mock_outputs`, which stand in for the outputs that the state lacks.
    pub stand_ins: Value,
}

impl UpstreamOutputs {
    /// The sentence on the output that gives an object a new value at one of `causes`, if there is such an output.
    pub fn explain(
        &self,
        plan: &PlanJson,
        (resource, planned): (&Resource, &ResourceChange),
        causes: &[Path],
    ) -> Option<String> {
        let UpstreamOutputs { link, state, now, before, stand_ins, .. } = self;
        // Whether a text of `value` is at a cause on one side of the change, and not on the other.
        let is_only_in = |value: &Value, sides: [&Value; 2]| {
            causes.iter().any(|cause| {
                let [one, other] = sides.map(|values| cause.get(values).map(strings_in).unwrap_or_default());
                let has = |texts: &[String], part: &str| texts.iter().any(|text| text.contains(part));
                strings_in(value)
                    .iter()
                    .any(|part| part.len() >= SHORTEST_TELLING && has(&one, part) && !has(&other, part))
            })
        };
        let [old, new] = [&*planned.change.before, &*planned.change.after];
        let is_referred_to = |name: &str| {
            let mut references =
                causes.iter().flat_map(|cause| plan.references(resource, &cause.attribute().to_string()));
            references.any(|reference| reference == format!("{link}.outputs.{name}"))
        };
        let has_changed = |name: &str| before.get(name).map(|stored| *stored != now[name]);
        let is_source = |name: &&String| match has_changed(name) {
            Some(false) => false,
            has_changed => {
                is_only_in(&now[*name], [new, old]) || (has_changed.is_some() && is_referred_to(name))
            }
        };
        if let Some(name) = now.keys().find(is_source) {
            return Some(match has_changed(name) {
                Some(_) => format!(
                    "It comes from output.{name} of {state}, which {link} reads. That output has changed since the last apply here."
                ),
                None => format!("The new value is in output.{name} of {state}, which {link} reads."),
            });
        }
        let is_missed = |name: &&String| {
            !now.contains_key(*name)
                && (is_only_in(&before[*name], [old, new])
                    || is_only_in(&stand_ins[*name], [new, old])
                    || is_referred_to(name))
        };
        let name = [before, stand_ins]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(Map::keys)
            .find(is_missed)?;
        Some(format!(
            "{state}, which {link} reads, lacks output.{name}, so the plan takes a fallback in its place."
        ))
    }
}
