//! The states that read the outputs which a run changes: naming them, and giving their plans the new outputs.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::Pipeline;
use crate::backend::{StateHandle, StateName, Workspaces};
use crate::base::{distinct, some_of};
use crate::evidence::PlanJson;
use crate::redact::ChangeAction;
use crate::run::{ChangeSet, Directory, Link, StateRun};
use crate::state::State;
use crate::sys::real_path;
use crate::terraform::{GivenOutputs, Upstream};

/// A state of the run that will have other outputs, or that is new.
pub(super) struct Source {
    /// Its position in the run.
    pub index: usize,
    names: Vec<StateName>,
    /// The outputs that the run stores, changes or removes.
    changed: Vec<String>,
    /// The outputs that the run removes, or that the next apply will.
    leaving: Vec<String>,
}

/// A state whose directory reads a [`Source`], or may do so.
pub(super) struct Reader {
    pub state: ReaderState,
    /// Its name in messages.
    pub name: String,
    /// Each link of its directory, with the position of the source to which that leads.
    links: Vec<(Link, Option<usize>)>,
}

/// Where the state of a [`Reader`] is from.
pub(super) enum ReaderState {
    /// It has this position in the run.
    OfRun(usize),
    OfRepository(Box<StateHandle>),
}

/// The sources of a run, and their readers.
#[derive(Default)]
pub(super) struct Downstream {
    sources: Vec<Source>,
    pub readers: Vec<Reader>,
}

impl Source {
    fn of((index, state): (usize, &StateRun)) -> Option<Self> {
        let (proposal, mut changed, mut leaving) = (&state.proposal, Vec::new(), Vec::new());
        for finding in proposal.chosen() {
            let Some(name) = finding.output().map(str::to_owned) else { continue };
            leaving.retain(|other| *other != name);
            leaving.extend(
                finding
                    .changes
                    .iter()
                    .any(|change| change.action == ChangeAction::Remove)
                    .then(|| name.clone()),
            );
            changed.push(name);
        }
        leaving.extend(proposal.doomed_outputs.iter().cloned());
        let is_new = proposal.patch.serial_before.is_none() && !proposal.transfer.from.is_empty();
        (state.is_pending() && (is_new || !changed.is_empty() || !leaving.is_empty())).then_some(())?;
        Some(Source { index, names: StateName::all_of(state.handle.as_ref()?), changed, leaving })
    }

    fn outputs(&self) -> impl Iterator<Item = &str> {
        self.changed.iter().chain(&self.leaving).map(String::as_str)
    }
}

/// The text of a state that has only the outputs which this one will have.
fn new_outputs(state: &StateRun) -> Result<Value> {
    state.with_content(|_, patched| {
        let text = patched.joined();
        let patched = State::parse(&text)?;
        let mut blank: Value = serde_json::from_str(&State::blank(Some(&patched), "tfstate-fix"))?;
        blank["outputs"] = patched.member("outputs").map_or(Ok(json!({})), |outputs| outputs.decode())?;
        Ok(blank)
    })?
}

impl Downstream {
    /// The reader that is the state at this position of the run.
    pub fn reader_at(&self, index: usize) -> Option<&Reader> {
        self.readers.iter().find(|reader| matches!(reader.state, ReaderState::OfRun(at) if at == index))
    }

    /// The positions in the run of the states of which a reader uses an output that the run changes.
    pub fn sources_of(&self, reader: &Reader) -> Vec<usize> {
        let source = |(link, source): &(Link, Option<usize>)| {
            let source = &self.sources[(*source)?];
            source.changed.iter().any(|name| link.reads(name)).then_some(source.index)
        };
        distinct(reader.links.iter().filter_map(source))
    }

    /// The warnings for the state at `position` among the sources, which name those who read an output that leaves it.
    fn warnings(&self, position: usize) -> Vec<String> {
        let warning = |output: &String| {
            let readers = |is_meant: &dyn Fn(&Link, Option<usize>) -> bool| {
                let links = self
                    .readers
                    .iter()
                    .flat_map(|reader| reader.links.iter().map(move |link| (reader, link)));
                let reading =
                    links.filter(|(_, (link, source))| is_meant(link, *source) && link.reads(output));
                distinct(reading.map(|(reader, (link, _))| format!("{} ({})", reader.name, link.name())))
            };
            let sure = readers(&|_, source| source == Some(position));
            let unsure = readers(&|link, _| matches!(link, Link::Data(_, None)));
            let mut sentences = Vec::new();
            sentences.extend((!sure.is_empty()).then(|| format!("It is read by {}", sure.join(", "))));
            sentences.extend((!unsure.is_empty()).then(|| {
                format!(
                    "It may be read by {}, where only Terraform can tell which state is meant",
                    some_of(unsure)
                )
            }));
            let when =
                if self.sources[position].changed.contains(output) { "" } else { " with its next apply" };
            (!sentences.is_empty())
                .then(|| format!("output.{output} leaves this state{when}. {}", sentences.join(". ")))
        };
        distinct(&self.sources[position].leaving).into_iter().filter_map(warning).collect()
    }

    /// Fails if a plan that was to read the new outputs has read the stored ones of a source.
    pub fn check_were_read(&self, reader: &Reader, handle: &StateHandle, plan: &PlanJson) -> Result<()> {
        let Some(directory) = Directory::of(handle) else { return Ok(()) };
        for (address, arguments) in &plan.remote_states {
            let name = StateName::read_by(arguments, &directory.module);
            let is_declared = |link: &Link| matches!(link, Link::Data(data, _) if data.address.resource.in_configuration() == address.resource.in_configuration());
            let link = reader.links.iter().map(|(link, _)| link).find(|link| is_declared(link));
            let is_stale = |source: &Source| {
                name.as_ref().is_some_and(|name| source.names.contains(name))
                    && source.changed.iter().any(|output| link.is_none_or(|link| link.reads(output)))
            };
            if self.sources.iter().any(is_stale) {
                bail!(
                    "{} cannot be pointed at the new outputs, since only Terraform can work out which state it reads",
                    address.resource.in_configuration()
                );
            }
        }
        Ok(())
    }
}

impl Pipeline<'_> {
    /// Finds who reads the outputs that the run changes, and adds the warnings about those that leave.
    pub(super) fn downstream(&self, changes: &mut ChangeSet) -> Downstream {
        let sources = Vec::from_iter(changes.states.iter().enumerate().filter_map(Source::of));
        let has_proof =
            self.options.verify || changes.states.iter().any(|state| state.proposal.plan_check.is_some());
        if sources.iter().all(|source| source.leaving.is_empty()) && (sources.is_empty() || !has_proof) {
            return Downstream::default();
        }
        let reader = |handle: &StateHandle| {
            let lead = |link: Link| {
                let is_other = |source: &Source| changes.states[source.index].location != handle.location;
                let targets = self.options.targets_of(&link, handle);
                let source = sources.iter().position(|source| {
                    is_other(source) && targets.iter().any(|name| source.names.contains(name))
                });
                (link, source)
            };
            let links = Vec::from_iter(self.options.links_of(handle, None).into_iter().map(lead));
            let may_read =
                links.iter().any(|(link, source)| source.is_some() || matches!(link, Link::Data(_, None)));
            may_read.then(|| {
                (
                    Directory::of(handle)
                        .map_or(handle.location.clone(), |found| found.name_with_workspace()),
                    links,
                )
            })
        };
        let mut readers = Vec::new();
        for (index, state) in changes.states.iter().enumerate() {
            let found = state.handle.as_ref().and_then(reader);
            readers.extend(found.map(|(name, links)| Reader {
                state: ReaderState::OfRun(index),
                name,
                links,
            }));
        }
        let (others, problems) = self.others(&changes.states, &sources);
        for mut handle in others {
            let found = reader(&handle);
            // This settles whether it is encrypted. An error comes again if the state is planned.
            if has_proof && found.is_some() {
                _ = self.options.read_state(&mut handle);
            }
            readers.extend(found.map(|(name, links)| Reader {
                state: ReaderState::OfRepository(handle.into()),
                name,
                links,
            }));
        }
        let downstream = Downstream { sources, readers };
        for (position, source) in downstream.sources.iter().enumerate() {
            changes.states[source.index].warn(downstream.warnings(position));
        }
        changes.warnings.extend(problems);
        downstream
    }

    /// The states of the repository that may read a source and are not in the run, and what could not be looked at.
    fn others(&self, states: &[StateRun], sources: &[Source]) -> (Vec<StateHandle>, Vec<String>) {
        let handles =
            Vec::from_iter(sources.iter().filter_map(|source| states[source.index].handle.as_ref()));
        let outputs = Vec::from_iter(sources.iter().flat_map(Source::outputs));
        let (directories, mut problems) = self.options.possible_readers(&handles, &outputs);
        let place = |handle: &StateHandle| {
            Some((real_path(&Directory::of(handle)?.workdir.folder).ok()?, handle.identity.clone()))
        };
        let mut known = Vec::from_iter(states.iter().filter_map(|state| place(state.handle.as_ref()?)));
        let mut found = Vec::new();
        for arg in directories {
            match self.options.resolver.resolve(&arg, Workspaces::All) {
                Ok(mut all) => {
                    all.retain(|handle| place(handle).is_none_or(|place| !known.contains(&place)));
                    known.extend(all.iter().filter_map(place));
                    found.append(&mut all);
                }
                Err(error) => problems.push(format!(
                    "{} may read an output that this changes, and could not be looked at: {error:#}",
                    arg.location()
                )),
            }
        }
        (found, problems)
    }

    /// What the plans of a reader are to get in place of the stored outputs.
    pub(super) fn upstream(
        &self,
        downstream: &Downstream,
        (reader, handle): (&Reader, &StateHandle),
        states: &[StateRun],
    ) -> Result<Upstream> {
        let (mut upstream, mut written) = (Upstream::default(), Vec::new());
        for (link, source) in &reader.links {
            let state = source.map(|source| &states[downstream.sources[source].index]);
            match (link, state) {
                (Link::Data(data, _), None) => upstream.remote_states.push(((**data).clone(), None)),
                (Link::Data(data, _), Some(state)) => {
                    if !written.contains(source) {
                        written.push(*source);
                        upstream.states.push(as_stored(state)?);
                    }
                    upstream
                        .remote_states
                        .push(((**data).clone(), written.iter().position(|known| known == source)));
                }
                (Link::Dependency(dependency), Some(state)) => {
                    let module =
                        self.options.dependency_state(dependency, handle).and_then(|unit| unit.module_folder);
                    let (module, outputs) =
                        (module.unwrap_or(dependency.folder.clone()), new_outputs(state)?["outputs"].take());
                    upstream.dependencies.push(GivenOutputs::new(&dependency.folder, &module, outputs)?);
                }
                (Link::Dependency(_), None) => {}
            }
        }
        Ok(upstream)
    }
}

/// The new outputs of a state, encrypted as that is. So a reader needs the same key as it will for the real one.
fn as_stored(state: &StateRun) -> Result<String> {
    let (handle, text) = (state.handle()?, new_outputs(state)?.to_string());
    if !handle.is_encrypted {
        return Ok(text);
    }
    ensure!(
        !handle.codec.needs_cli(),
        "only OpenTofu can encrypt {}, so no plan can read its new outputs",
        state.location
    );
    handle.codec.seal(text.as_bytes())
}
