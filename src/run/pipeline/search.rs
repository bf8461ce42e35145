//! Finding the states below directories, for `--recursive` and for a session.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::Pipeline;
use super::find::{failed, without_repeats};
use super::originals::{Candidate, Role, roles};
use crate::backend::{Place, Reach, StateArg, StateResolver, Workspaces, location_of, loose_copies_below};
use crate::base::some_of;
use crate::run::{Goal, StateRun};

/// The arguments that name the states below a folder, each with the settings of `arg`. If that names an environment, they
/// are only the states of that one.
fn args_below(
    resolver: &StateResolver,
    folder: &Path,
    arg: &StateArg,
    depth: usize,
) -> Result<Vec<StateArg>> {
    let mut below = resolver.args_below(folder, depth);
    if let Some(name) = &arg.environment {
        // A directory whose settings cannot be read may have the environment.
        below.retain(|found| found.environment == arg.environment || resolver.has_unsound_settings(found));
        ensure!(!below.is_empty(), "no directory below {} has the environment {name}", folder.display());
    }
    ensure!(!below.is_empty(), "there is no state and no backend below {}", folder.display());
    let found = below.into_iter().map(|StateArg { place, environment, .. }| {
        let workspace = place.folder().and(arg.workspace.clone());
        StateArg { place, environment, workspace, ..arg.clone() }
    });
    Ok(found.collect())
}

impl Pipeline<'_> {
    /// Like [`Pipeline::find`], where a folder among `args` stands for every state up to `depth` folders below it.
    pub fn search(&self, args: &[StateArg], workspaces: Workspaces, depth: usize) -> Result<Vec<StateRun>> {
        let (mut all, mut roots) = (Vec::new(), Vec::new());
        for arg in args {
            let root = arg.place.folder();
            all.extend(root.map_or(Ok(vec![arg.clone()]), |root| {
                args_below(&self.options.resolver, root, arg, depth)
            })?);
            roots.resize(all.len(), root);
        }
        let resolved = self.resolve_with_workspaces(&all, workspaces)?;
        let mut candidates = Vec::new();
        for (states, root) in resolved.into_iter().zip(roots) {
            candidates.extend(states.into_iter().map(|state| Candidate { state, root }));
        }
        let states = self.without_copies(candidates)?;
        self.checked(without_repeats(states.into_iter()))
    }

    /// Adds the files below the folders among `args` that may be copies of states, unless `states` has them already.
    pub fn add_loose_copies(&self, args: &[StateArg], states: &mut Vec<StateRun>) {
        let mut files = Vec::new();
        for found in args.iter().filter_map(|arg| arg.place.folder()).flat_map(loose_copies_below) {
            match found {
                Ok(file) => files.push(StateArg { place: Place::Path(file), ..StateArg::default() }),
                Err((folder, error)) => states.push(failed(location_of(&folder), &error.into())),
            }
        }
        let handles = states.iter().flat_map(|state| &state.handle);
        let mut known = HashSet::<_>::from_iter(handles.map(|handle| handle.identity.clone()));
        let found = self.resolve_each(&files, |_| Workspaces::One).into_iter().flatten();
        states.extend(
            found.filter(|state| state.handle.iter().all(|handle| known.insert(handle.identity.clone()))),
        );
    }

    /// The states of each argument. A directory gives all its workspaces, unless the flags choose. A write must be
    /// told to take them all, so it fails if a directory has any besides its current one.
    fn resolve_with_workspaces(
        &self,
        args: &[StateArg],
        workspaces: Workspaces,
    ) -> Result<Vec<Vec<StateRun>>> {
        let is_open = |arg: &StateArg| {
            workspaces == Workspaces::One && arg.workspace.is_none() && arg.place.folder().is_some()
        };
        let resolved = self.resolve_each(args, |arg| if is_open(arg) { Workspaces::All } else { workspaces });
        if !matches!(self.goal, Goal::Write { .. }) {
            return Ok(resolved);
        }
        let mut others = Vec::new();
        for (arg, states) in args.iter().zip(&resolved).filter(|(arg, _)| is_open(arg)) {
            let current = self.options.resolver.resolve(arg, Workspaces::One).unwrap_or_default();
            let handles = states.iter().flat_map(|state| &state.handle);
            let left_out =
                handles.filter(|handle| !current.iter().any(|selected| selected.identity == handle.identity));
            let names =
                Vec::from_iter(left_out.filter_map(|handle| Some(&handle.workdir.as_ref()?.workspace)));
            if !names.is_empty() {
                others.push(format!("{} ({})", arg.location(), some_of(names)));
            }
        }
        if !others.is_empty() {
            bail!(
                "nothing was written, because these directories have workspaces besides their current one: {}. Give \
                 --all-workspaces to take them all, or --workspace NAME to take one",
                some_of(others)
            );
        }
        Ok(resolved)
    }

    fn without_copies(&self, candidates: Vec<Candidate>) -> Result<Vec<StateRun>> {
        let roles = roles(&candidates, self.options.batch, self.ui);
        let (mut states, mut copies) = (Vec::new(), Vec::new());
        for (Candidate { state, .. }, role) in candidates.into_iter().zip(roles) {
            match role {
                Role::Repeat => {}
                Role::Copy if self.options.resolver.access.reach == Reach::Backups => states.push(state),
                Role::Copy => copies.push(state.location),
                Role::Doubtful(reason) if !matches!(self.goal, Goal::Show) => {
                    let error = anyhow!(
                        "{reason}, so it may be a copy, and a search writes no copy. If it is a state in its own \
                         right, name it as an argument, with --state or in --states-from"
                    );
                    states.push(failed(state.location, &error));
                }
                Role::Original | Role::Doubtful(_) => states.push(state),
            }
        }
        if !copies.is_empty() {
            let message = format!(
                "the search leaves out these copies of states: {}. To take one, name it",
                some_of(copies)
            );
            ensure!(!states.is_empty(), message);
            self.ui.warn(&message);
        }
        Ok(states)
    }
}
