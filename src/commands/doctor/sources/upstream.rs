//! The other states whose outputs a directory reads.

use serde_json::{Map, Value};

use crate::address::without_keys;
use crate::backend::{StateArg, StateHandle, StateName, or_empty};
use crate::base::{distinct, shell_line, some_of};
use crate::commands::doctor::logic::UpstreamOutputs;
use crate::evidence::{PlanJson, REMOTE_STATE, RemoteState};
use crate::model::{ErrorCause, ExplainedError};
use crate::run::{Directory, Link, RunOptions};
use crate::state::{Object, State};
use crate::terraform::{Dependency, PlanError};

/// What knows the states that one directory reads.
#[derive(Clone, Copy)]
pub struct Upstreams<'a> {
    pub handle: &'a StateHandle,
    pub options: &'a RunOptions,
}

/// Another state, as a message names it, and the argument for its working directory if that is known.
struct Named(String, Option<StateArg>);

impl Named {
    fn new(location: &str, owner: Option<&StateHandle>) -> Self {
        let arg = owner.and_then(Directory::of).map(|directory| directory.arg());
        let name = match arg.as_ref().map(StateArg::location) {
            Some(folder) if !location.starts_with(&folder) => format!("{location} (the state of {folder})"),
            _ => location.into(),
        };
        Named(name, arg)
    }

    fn history(&self) -> Option<String> {
        let words = ["tfstate-fix", "history", "--since=7d"].map(String::from);
        Some(shell_line(&[&words[..], &self.1.as_ref()?.words()].concat()))
    }

    /// What to do about outputs that the state lacks.
    fn way_on(&self) -> String {
        let history =
            self.history().map(|command| format!(" `{command}` shows whether a write has removed it."));
        format!(
            "Apply the configuration of that state, or check the name of the output.{}",
            history.unwrap_or_default()
        )
    }
}

impl Upstreams<'_> {
    fn named(&self, name: &StateName) -> Named {
        Named::new(&name.location, self.options.owner_of(name, self.handle).as_ref())
    }

    /// The state of a dependency, and the values of its outputs. There are none if it has no state.
    fn of_dependency(&self, dependency: &Dependency) -> Option<(Named, Map<String, Value>)> {
        let mut unit = self.options.dependency_state(dependency, self.handle)?;
        let snapshot = or_empty(self.options.read_state(&mut unit)).ok()?;
        let (text, mut values) = (State::into_text(snapshot.bytes).ok()?, Map::new());
        if !text.trim().is_empty() {
            for output in State::parse(&text).ok()?.outputs().0 {
                values.insert(output.name().into(), output.value.member("value").decode().ok()?);
            }
        }
        Some((Named::new(&unit.location, Some(&unit)), values))
    }

    /// The explanation of an error that comes from another state, which is missing or lacks an output.
    pub fn explain(&self, error: &PlanError, state: &State) -> Option<String> {
        let at_data =
            error.address.as_ref().filter(|at| at.resource.is_data && at.resource.type_name == REMOTE_STATE);
        let is_missing = at_data.is_some() && error.summary.contains("Unable to find remote state");
        let lacks_output = ["Unsupported attribute", "Invalid index"].contains(&&*error.summary);
        let link = if is_missing {
            at_data?.to_string()
        } else {
            error.upstream.clone().filter(|_| lacks_output)?
        };
        let (links, output) = (self.options.links_of(self.handle, Some(state)), error.missing_attribute());
        // An expression names a data source from its own module, and a key that is computed is left out.
        let is_meant = |data: &RemoteState| {
            let address = data.address.to_string();
            let is_named = address.ends_with(&link)
                || without_keys(&address).ends_with(&link)
                || data.aliases.contains(&link);
            if is_missing { address == link } else { is_named && output.is_none_or(|name| data.reads(name)) }
        };
        let meant = Vec::from_iter(links.iter().filter_map(|each| match each {
            Link::Data(data, name) if is_meant(data) => Some((data, name.as_ref())),
            _ => None,
        }));
        let link = if link.starts_with("local.") { meant.first()?.0.address.to_string() } else { link };
        let names = Vec::from_iter(meant.iter().map(|(_, name)| *name));
        let named = match names.first() {
            Some(Some(first)) if names.iter().all(|name| *name == Some(first)) => self.named(first),
            _ => Named("The other state".into(), None),
        };
        Some(if is_missing {
            let deleted =
                named.history().map(|command| format!(" `{command}` shows whether it was deleted."));
            format!(
                "{}, which {link} reads, does not exist. Apply its configuration, or check the settings of the data source.{}",
                named.0,
                deleted.unwrap_or_default()
            )
        } else {
            let output = output.map_or("an output that is used here".into(), |name| format!("output.{name}"));
            format!("{}, which {link} reads, lacks {output}. {}", named.0, named.way_on())
        })
    }

    /// An error for each dependency of a unit that lacks an output which the unit names.
    pub fn missing_dependencies(&self) -> Vec<ExplainedError> {
        let error = |link: &Link| {
            let Link::Dependency(dependency) = link else { return None };
            let (named, outputs) = self.of_dependency(dependency)?;
            let missing = dependency.uses().map(|(name, _)| name).filter(|name| !outputs.contains_key(*name));
            let missing = distinct(missing.map(|name| format!("output.{name}")));
            (!missing.is_empty()).then(|| ExplainedError {
                summary: "Terragrunt stops before the plan".into(),
                address: None,
                place: None,
                cause: ErrorCause::NotState,
                why: format!(
                    "{}, which {} reads, lacks {}. {}",
                    named.0,
                    link.name(),
                    some_of(missing),
                    named.way_on()
                ),
                commands: Vec::new(),
            })
        };
        self.options.links_of(self.handle, None).iter().filter_map(error).collect()
    }

    /// The outputs that a plan of `state` has read.
    pub fn outputs(&self, state: &State, plan: &PlanJson) -> Vec<UpstreamOutputs> {
        let (links, mut found) = (self.options.links_of(self.handle, Some(state)), Vec::new());
        let module = Directory::of(self.handle).map_or(".".into(), |directory| directory.module);
        for (address, values) in &plan.remote_states {
            let link = address.resource.in_configuration();
            let declared = links.iter().find(|each| without_keys(&each.name()) == link);
            let mut now = values["outputs"].as_object().cloned().unwrap_or_default();
            now.retain(|name, _| declared.is_none_or(|declared| declared.reads(name)));
            let stored =
                state.instances().map(|(_, entry)| entry).find(|entry| entry.address().instance == *address);
            let before = stored
                .and_then(|entry| Object::read(entry).ok())
                .map(|mut object| object.attributes["outputs"].take());
            let named = StateName::read_by(values, &module)
                .map_or(Named("another state".into(), None), |name| self.named(&name));
            found.push(UpstreamOutputs {
                link,
                history: named.history(),
                state: named.0,
                now,
                before: before.unwrap_or_default(),
            });
        }
        for link in &links {
            let Link::Dependency(dependency) = link else { continue };
            let Some((named, mut now)) = self.of_dependency(dependency) else { continue };
            now.retain(|name, _| dependency.reads(name));
            found.push(UpstreamOutputs {
                link: link.name(),
                history: named.history(),
                state: named.0,
                now,
                before: Value::Null,
            });
        }
        found
    }
}
