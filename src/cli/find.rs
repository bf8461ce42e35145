//! From the arguments of a run to its states.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::args::ExamineArgs;
use super::batch::{Batch, Job};
use crate::backend::{
    StateArg, StateHandle, StateResolver, Workspaces, location_of, read_list, states_below,
};
use crate::base::{Limit, decode};
use crate::report::StateReport;
use crate::sys;

/// A state that an argument names, or the report on an argument that names none.
pub type Found = Result<StateHandle, Box<StateReport>>;

impl Job for Found {
    fn size(&self) -> u64 {
        self.as_ref().ok().and_then(|source| source.size).unwrap_or(0)
    }
}

impl Job for &StateArg {}

/// The STATE arguments and the lines of `--states-from`, with `--recursive` and `--workspace` worked in.
pub fn references(args: &ExamineArgs) -> Result<Vec<StateArg>> {
    let mut named: Vec<StateArg> = args.states.iter().map(StateArg::to).collect();
    for path in &args.common.states_from {
        let bytes = if path == Path::new("-") {
            Limit::SOURCE.read_from(std::io::stdin(), 0)?
        } else {
            sys::read(path, Limit::SOURCE)?
        };
        let name = path.to_string_lossy();
        named.extend(read_list(&name, &decode(&bytes).context(name.to_string())?)?);
    }
    if named.is_empty() {
        named.push(StateArg::to("."));
    }
    let mut references = Vec::new();
    for reference in named {
        let workspace = reference.workspace.clone().or(args.common.workspace.clone());
        if !args.common.recursive || !reference.argument.is_dir() {
            references.push(StateArg { workspace, ..reference });
            continue;
        }
        let below = states_below(&reference.argument, usize::MAX);
        ensure!(!below.is_empty(), "there is no state and no backend below {}", reference.argument.display());
        let each = |argument: std::path::PathBuf| StateArg {
            workspace: workspace.clone().filter(|_| argument.is_dir()),
            argument,
            ..reference.clone()
        };
        references.extend(below.into_iter().map(each));
    }
    Ok(references)
}

pub fn find_states(
    resolver: &StateResolver,
    references: &[StateArg],
    workspaces: Workspaces,
    jobs: usize,
) -> Vec<Found> {
    let discover = |reference: &StateArg| {
        let failed =
            |error| vec![Err(Box::new(StateReport::failed(&location_of(&reference.argument), &error)))];
        (
            resolver
                .discover(reference, workspaces)
                .map_or_else(failed, |sources| sources.into_iter().map(Ok).collect()),
            false,
        )
    };
    let results =
        Batch { jobs, failures_left: usize::MAX }.run("Finding", references.iter().collect(), discover);
    let mut found = without_repeats(results.into_iter().flatten().flatten());
    refuse_shared_locks(&mut found);
    found
}

/// A state that is named twice is patched once. Its own entry wins over a prefix, since that has its settings.
fn without_repeats(all: impl Iterator<Item = Found>) -> Vec<Found> {
    let (mut found, mut places): (Vec<Found>, _) = (Vec::new(), HashMap::new());
    for item in all {
        let place = item
            .as_ref()
            .map_or(found.len(), |source| *places.entry(source.identity.clone()).or_insert(found.len()));
        match (found.get(place), item) {
            (None, item) => found.push(item),
            (Some(Ok(first)), Ok(second)) if first.is_listed && !second.is_listed => {
                found[place] = Ok(second)
            }
            (Some(Ok(first)), Ok(second))
                if first.is_listed == second.is_listed
                    && first.backend.lock_mode() != second.backend.lock_mode() =>
            {
                found[place] = Err(Box::new(StateReport::failed(
                    &second.location,
                    &anyhow!("it is named twice, with different lock modes"),
                )));
            }
            _ => {}
        }
    }
    found
}

/// One `lock_address` for several http states would lock only one of them.
fn refuse_shared_locks(found: &mut [Found]) {
    let address = |found: &Found| found.as_ref().ok()?.backend.lock_address();
    let mut users: HashMap<String, usize> = HashMap::new();
    found.iter().filter_map(address).for_each(|address| *users.entry(address).or_default() += 1);
    for item in found.iter_mut().filter(|item| address(item).is_some_and(|address| users[&address] > 1)) {
        let location = item.as_ref().map_or(String::new(), |source| source.location.clone());
        let error = anyhow!(
            "another state of this run has the same lock_address; give each its own, with --states-from"
        );
        *item = Err(Box::new(StateReport::failed(&location, &error)));
    }
}
