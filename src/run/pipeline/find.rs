//! The first stage: from the arguments of a run to its states.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};

use super::Pipeline;
use crate::backend::{StateArg, StateHandle, Workspaces};
use crate::run::{Batch, Job, Stage, StateRun};
use crate::sys::real_path;

impl Job for &StateArg {}

impl Pipeline<'_> {
    /// Adds the one state that `arg` names to `states`, unless it is there already, and gives its position.
    pub fn find_one(&self, arg: &StateArg, states: &mut Vec<StateRun>) -> Result<usize> {
        let resolve = |arg: &StateArg| {
            let mut handles =
                self.options.resolver.resolve(arg, Workspaces::One).with_context(|| arg.location())?;
            let handle = handles.pop().filter(|handle| !handle.is_listed && !handle.is_stream());
            handle.with_context(|| {
                format!("{} must be one state: a file, a working directory or a URL", arg.location())
            })
        };
        // It need not exist if it is there already, as the destination of an earlier move.
        let handle = resolve(&StateArg { may_be_new: true, ..arg.clone() })?;
        let is_same = |known: &StateRun| known.handle.iter().any(|known| known.identity == handle.identity);
        if let Some(index) = states.iter().position(is_same) {
            return Ok(index);
        }
        states.push(resolve(arg)?.into());
        refuse_shared_locks(states);
        self.check_destination(states)?;
        Ok(states.len() - 1)
    }

    /// The states that `args` name. An argument that names none gives one that has failed.
    pub fn find(&self, args: &[StateArg], workspaces: Workspaces) -> Result<Vec<StateRun>> {
        self.checked(without_repeats(self.resolve_each(args, |_| workspaces).into_iter().flatten()))
    }

    /// The states of each argument, in the order of `args`.
    pub(super) fn resolve_each(
        &self,
        args: &[StateArg],
        workspaces: impl Fn(&StateArg) -> Workspaces + Sync,
    ) -> Vec<Vec<StateRun>> {
        let resolve = |arg: &StateArg| match self.options.resolver.resolve(arg, workspaces(arg)) {
            Ok(handles) => (Vec::from_iter(handles.into_iter().map(StateRun::from)), false),
            Err(error) => (vec![failed(arg.location(), &error)], false),
        };
        let mut batch = Batch { failures_left: usize::MAX, ..self.options.batch };
        let results = batch.run(&self.ui.progress("Finding", args.len()), args.iter().collect(), resolve);
        results.into_iter().map(Result::unwrap_or_default).collect()
    }

    /// The states of a run, after the checks that look at all of them together.
    pub(super) fn checked(&self, mut states: Vec<StateRun>) -> Result<Vec<StateRun>> {
        refuse_shared_locks(&mut states);
        self.check_destination(&states)?;
        Ok(states)
    }
}

pub(super) fn failed(location: String, error: &anyhow::Error) -> StateRun {
    StateRun { location, stage: Stage::Failed(format!("{error:#}")), ..StateRun::default() }
}

/// A state that is named twice is patched once. Its own entry wins over a prefix, since that has its settings.
pub(super) fn without_repeats(all: impl Iterator<Item = StateRun>) -> Vec<StateRun> {
    let (mut states, mut positions) = (Vec::<StateRun>::new(), HashMap::new());
    for state in all {
        let identity = state.handle.as_ref().map(|handle| handle.identity.clone());
        let index =
            identity.map_or(states.len(), |identity| *positions.entry(identity).or_insert(states.len()));
        let Some(known) = states.get_mut(index) else {
            states.push(state);
            continue;
        };
        let Some((first, second)) = known.handle.as_ref().zip(state.handle.as_ref()) else { continue };
        if is_shared_by_environments(first, second) {
            let error = anyhow!(
                "this is also the state of {}; give each environment its own backend settings",
                second.location
            );
            *known = failed(first.location.clone(), &error);
        } else if first.is_listed && !second.is_listed {
            *known = state;
        } else if first.is_listed == second.is_listed
            && first.backend.lock_mode() != second.backend.lock_mode()
        {
            *known = failed(state.location, &anyhow!("it is named twice, with different lock modes"));
        }
    }
    states
}

/// Whether the settings give one state to two environments, each of which would plan to destroy the other's objects.
fn is_shared_by_environments(first: &StateHandle, second: &StateHandle) -> bool {
    let environment = |handle: &StateHandle| {
        let workdir = handle.workdir.as_ref()?;
        Some((real_path(&workdir.folder).ok(), workdir.environment_name()?.to_owned()))
    };
    environment(first).zip(environment(second)).is_some_and(|(first, second)| first != second)
}

/// One `lock_address` for several http states would lock only one of them.
fn refuse_shared_locks(states: &mut [StateRun]) {
    let address = |state: &StateRun| state.handle.as_ref()?.lock_address.clone();
    let mut users: HashMap<String, usize> = HashMap::new();
    for address in states.iter().filter_map(address) {
        *users.entry(address).or_default() += 1;
    }
    for state in states.iter_mut().filter(|state| address(state).is_some_and(|address| users[&address] > 1)) {
        let error = anyhow!(
            "another state of this run has the same lock_address; give each its own, with --states-from"
        );
        *state = failed(state.location.clone(), &error);
    }
}
