//! The other states whose outputs a directory reads.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::address::{InstanceAddress, ResourceAddress, without_keys};
use crate::backend::{StateArg, StateHandle, StateName, or_empty};
use crate::base::{distinct, shell_line, some_of};
use crate::commands::doctor::logic::UpstreamOutputs;
use crate::evidence::{PlanJson, REMOTE_STATE, RemoteState};
use crate::model::{ErrorCause, ExplainedError};
use crate::run::{Directory, Link, RunOptions};
use crate::state::{Object, Resource, State};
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

    /// What to do about a state that is missing, or lacks an output.
    fn way_on(&self) -> String {
        let history = self
            .history()
            .map(|command| format!(" Otherwise, `{command}` shows whether a write has removed it."));
        format!(
            "If you are splitting a state, finish that with `tfstate-fix mv --to-state` or `run`, and apply nothing before. If \
             that configuration is only new, apply it.{}",
            history.unwrap_or_default()
        )
    }
}

/// The outputs that a data source has read in the last apply. Null if the state has no entry for it.
fn stored_outputs(state: &State, address: &InstanceAddress) -> Value {
    let stored = state.instances().map(|(_, entry)| entry).find(|entry| entry.address().instance == *address);
    stored
        .and_then(|entry| Object::read(entry).ok())
        .map_or(Value::Null, |mut object| object.attributes["outputs"].take())
}

impl Upstreams<'_> {
    fn named(&self, name: &StateName) -> Named {
        Named::new(&name.location, self.options.owner_of(name, self.handle).as_ref())
    }

    /// The values of the outputs of a state. There are none if it does not exist.
    fn read_outputs(&self, handle: &mut StateHandle) -> Option<Map<String, Value>> {
        self.with_state(handle, |state| {
            let all = state.iter().flat_map(|state| state.outputs().0);
            all.map(|output| Some((output.name().into(), output.value.member("value").decode().ok()?)))
                .collect()
        })?
    }

    /// Calls `look` with a state, or with `None` if it does not exist.
    fn with_state<T>(&self, handle: &mut StateHandle, look: impl FnOnce(Option<&State>) -> T) -> Option<T> {
        let text = State::into_text(or_empty(self.options.read_state(handle)).ok()?.bytes).ok()?;
        let state = if text.trim().is_empty() { None } else { Some(State::parse(&text).ok()?) };
        Some(look(state.as_ref()))
    }

    fn of_dependency(&self, dependency: &Dependency) -> Option<(Named, Map<String, Value>)> {
        let mut unit = self.options.dependency_state(dependency, self.handle)?;
        Some((Named::new(&unit.location, Some(&unit)), self.read_outputs(&mut unit)?))
    }

    /// The state to which a link leads, if a directory of the repository has it.
    fn owner(&self, link: &Link) -> Option<StateHandle> {
        match link {
            Link::Data(_, name) => self.options.owner_of(name.as_ref()?, self.handle),
            Link::Dependency(dependency) => self.options.dependency_state(dependency, self.handle),
        }
    }

    /// For each resource of `state` that a directory upstream declares and does not have yet, the state of that directory.
    pub fn heirs(&self, state: &State) -> HashMap<ResourceAddress, StateArg> {
        let mut heirs = HashMap::new();
        for mut owner in
            self.options.links_of(self.handle, Some(state)).iter().filter_map(|link| self.owner(link))
        {
            let Some(directory) = Directory::of(&owner) else { continue };
            let held = |other: Option<&State>| {
                HashSet::<_>::from_iter(
                    other.iter().flat_map(|other| &other.resources).map(Resource::address),
                )
            };
            let Some(held) = self.with_state(&mut owner, held) else { continue };
            let declared = state
                .resources
                .iter()
                .filter(|resource| directory.configuration.declares(resource) == Some(true));
            let awaited = declared.map(Resource::address).filter(|address| !held.contains(address));
            heirs.extend(awaited.map(|address| {
                (
                    address,
                    StateArg { workspace: Some(directory.workdir.workspace.clone()), ..directory.arg() },
                )
            }));
        }
        heirs
    }

    /// The link that passes all outputs on, and whose state has had the attribute that an error misses and lacks it now.
    fn passing_on(&self, error: &PlanError, state: &State) -> Option<String> {
        let output = error.missing_attribute()?;
        self.options.links_of(self.handle, Some(state)).iter().find_map(|link| {
            let Link::Data(data, Some(name)) = link else { return None };
            stored_outputs(state, &data.address).get(output).filter(|_| data.reads(output))?;
            let mut owner = self.owner(link)?;
            let named = Named::new(&name.location, Some(&owner));
            let why = format!(
                "{}, which {} reads, lacks output.{output}. {}",
                named.0,
                link.name(),
                named.way_on()
            );
            (!self.read_outputs(&mut owner)?.contains_key(output)).then_some(why)
        })
    }

    /// The explanation of an error that comes from another state, which is missing or lacks an output.
    pub fn explain(&self, error: &PlanError, state: &State) -> Option<String> {
        self.by_its_words(error, state).or_else(|| self.passing_on(error, state))
    }

    fn by_its_words(&self, error: &PlanError, state: &State) -> Option<String> {
        let at_data =
            error.address.as_ref().filter(|at| at.resource.is_data && at.resource.type_name == REMOTE_STATE);
        let is_missing = at_data.is_some() && error.is_missing_upstream();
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
        let fault = match output {
            _ if is_missing => "does not exist".into(),
            Some(name) => format!("lacks output.{name}"),
            None => "lacks an output that is used here".into(),
        };
        Some(format!("{}, which {link} reads, {fault}. {}", named.0, named.way_on()))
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
            let is_read = |name: &str| declared.is_none_or(|declared| declared.reads(name));
            now.retain(|name, _| is_read(name));
            // The plan shows a default as if it were an output.
            now.retain(|name, value| values["defaults"].get(name) != Some(value));
            let mut before = stored_outputs(state, address);
            before.as_object_mut().into_iter().for_each(|all| all.retain(|name, _| is_read(name)));
            // Outputs that are as they were explain nothing, and naming their state takes a search.
            if before.as_object() == Some(&now) {
                continue;
            }
            let named = StateName::read_by(values, &module)
                .map_or(Named("another state".into(), None), |name| self.named(&name));
            found.push(UpstreamOutputs {
                link,
                history: named.history(),
                state: named.0,
                now,
                before,
                stand_ins: values["defaults"].clone(),
            });
        }
        for link in &links {
            let Link::Dependency(dependency) = link else { continue };
            let Some((named, mut now)) = self.of_dependency(dependency) else { continue };
            let mut stand_ins = dependency.mock_outputs.as_object().cloned().unwrap_or_default();
            now.retain(|name, _| dependency.reads(name));
            stand_ins.retain(|name, _| dependency.reads(name));
            found.push(UpstreamOutputs {
                link: link.name(),
                history: named.history(),
                state: named.0,
                now,
                before: Value::Null,
                stand_ins: stand_ins.into(),
            });
        }
        found
    }
}
