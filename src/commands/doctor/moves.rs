//! Objects that one working directory destroys, and that another one creates.

use std::sync::Arc;

use crate::backend::StateHandle;
use crate::commands::Request;
use crate::commands::refactor::{MV, between};
use crate::commands::request::by_directory;
use crate::evidence::{PlanJson, ResourceChange, alike};
use crate::run::{RunOptions, StateRun};

/// Gives each object that one working directory destroys, and that just one other creates, the command that moves it.
pub fn suggest_moves(states: &mut [StateRun], options: &RunOptions) {
    let plan = |(position, state): (usize, &StateRun)| {
        Some((position, state.proposal.details::<Arc<PlanJson>>()?.clone()))
    };
    let plans = Vec::from_iter(states.iter().enumerate().filter_map(plan));
    let changes = |wanted: fn(&ResourceChange) -> bool| -> (Vec<usize>, Vec<&ResourceChange>) {
        let all =
            plans.iter().flat_map(|(position, plan)| plan.changes.iter().map(|planned| (*position, planned)));
        all.filter(|(_, planned)| wanted(planned) && !planned.change.replaces()).unzip()
    };
    let ((sources, gone), (destinations, new)) =
        (changes(ResourceChange::may_have_left), changes(ResourceChange::may_have_arrived));
    let environment = |position: usize| states[position].handle.as_ref()?.arg.environment.as_ref();
    let mut pairs = alike(&gone, &new);
    // An object stays in its environment when it moves to another directory.
    pairs.retain(|(old, other)| {
        environment(sources[*old]).zip(environment(destinations[*other])).is_none_or(|(from, to)| from == to)
    });
    let (mut of_gone, mut of_new) = (vec![0; gone.len()], vec![0; new.len()]);
    for (old, other) in &pairs {
        (of_gone[*old], of_new[*other]) = (of_gone[*old] + 1, of_new[*other] + 1);
    }
    for (old, other) in pairs.into_iter().filter(|(old, other)| of_gone[*old] == 1 && of_new[*other] == 1) {
        let (source, destination) = (&states[sources[old]], &states[destinations[other]]);
        let Some((from, to)) = source.handle.as_ref().zip(destination.handle.as_ref()) else { continue };
        let folder = |handle: &StateHandle| {
            handle.workdir.as_ref().and_then(|workdir| crate::sys::real_path(&workdir.folder).ok())
        };
        let addresses = [gone[old], new[other]].map(|planned| planned.address.instance.to_string());
        let is_shown =
            |address: &String| source.secrets.and(&destination.secrets).mask_keys(address) == *address;
        // The workspaces of one directory are separate environments.
        if folder(from) == folder(to) || !addresses.iter().all(is_shown) {
            continue;
        }
        let workspace =
            |handle: &StateHandle| handle.workdir.as_ref().map(|workdir| workdir.workspace.clone());
        let mut to_state = by_directory(to);
        if workspace(from) != workspace(to) {
            to_state.workspace = workspace(to);
        }
        let request = between(Request::new(MV, &addresses), &by_directory(from), Some(&to_state));
        let command = request.with_run_flags(from, options).line();
        let next = format!(
            "{} creates {} with the same known values. If that is this object, move it:",
            to.location, addresses[1]
        );
        let losses = states[sources[old]].proposal.checkup.iter_mut().flat_map(|checkup| &mut checkup.losses);
        if let Some(loss) = losses.into_iter().find(|loss| loss.address == gone[old].address) {
            (loss.next, loss.commands) = (next, vec![command]);
        }
    }
}
