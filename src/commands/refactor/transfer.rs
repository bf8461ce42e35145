//! What a move between states needs beyond its actions: a blank destination, the order of the writes, and its records.

use std::path::Path;

use anyhow::{Result, anyhow};
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;

use super::ActionProposer;
use super::logic::Reversal;
use super::move_command::{move_line, with_shared_flags};
use super::past::{Past, move_checksum};
use crate::history::{Entry, EntryStatus, UnfinishedMove};
use crate::model::Proposal;
use crate::run::{Group, Loaded, MoveRecord};
use crate::state::{State, StateError};

/// The text of a blank state for each destination that does not exist yet.
pub fn blanks(
    all: &mut [Loaded],
    located: &dyn Fn(usize, anyhow::Error) -> anyhow::Error,
) -> Result<Vec<Option<String>>> {
    let (model, mut blanks) = (all.iter().find_map(|loaded| loaded.state.get().ok()), Vec::new());
    for (index, loaded) in all.iter_mut().enumerate() {
        let is_new = loaded.handle.may_be_new && loaded.snapshot.bytes.is_empty();
        // A killed Terraform leaves an empty file too, and what it had must not be taken for nothing.
        let has_backup = |file: &Path| {
            file.exists()
                && file.with_added_extension("backup").metadata().is_ok_and(|backup| backup.len() > 0)
        };
        let was_written = || {
            let journal = loaded.history().and_then(|history| history.journal());
            let shows_content =
                |entry: &Entry| entry.status == EntryStatus::Written || entry.record.before_serial.is_some();
            journal.is_ok_and(|journal| journal.entries.iter().any(shows_content))
        };
        if is_new
            && loaded.handle.file().is_some_and(|file| has_backup(file) || (file.exists() && was_written()))
        {
            return Err(located(index, StateError::Empty.into()));
        }
        blanks.push(is_new.then(|| State::blank(model, &uuid::Uuid::new_v4().to_string())));
        loaded.warnings.extend(is_new.then(|| "this state does not exist yet, and will be created".into()));
    }
    Ok(blanks)
}

/// Orders the writes, and notes in each proposal what part it has in a move.
pub fn group(
    proposer: &ActionProposer,
    all: &mut [Loaded],
    past: &Past,
    reversals: &[Reversal],
    proposals: &mut [Proposal],
) -> Result<Group> {
    let moves = moves(proposer, all, past, proposals)?;
    let location = |index: usize| all[index].handle.location.clone();
    // From each destination to its sources.
    let mut graph = DiGraphMap::<usize, ()>::from_iter(
        reversals.iter().filter_map(|back| Some((back.state, back.to_state?))),
    );
    for (to, from, ()) in graph.all_edges() {
        proposals[to].transfer.from.push(location(from));
        proposals[from].transfer.to.push(location(to));
    }
    let way_back = Vec::from_iter(
        reversals.iter().rev().map(|back| move_line(&back.request, all, back.state, back.to_state)),
    );
    // A change of type drops attributes, which only `undo` brings back.
    let is_reversible = !proposer.request.has("retype");
    for proposal in
        proposals.iter_mut().filter(|proposal| is_reversible && !proposal.transfer.from.is_empty())
    {
        proposal.transfer.way_back.clone_from(&way_back);
    }
    for index in 0..all.len() {
        graph.add_node(index);
    }
    let order = toposort(&graph, None).map_err(|cycle| {
        anyhow!(
            "resources would move both out of {} and back into it. No order of the writes is then safe from \
             a crash, so run these files one at a time",
            location(cycle.node_id())
        )
    })?;
    for (index, loaded) in all.iter_mut().enumerate() {
        let of_state = moves.iter().filter(|each| each.state == index);
        let Some(latest) = of_state.max_by_key(|each| each.record.is_stored()) else { continue };
        if latest.record.is_stored() {
            loaded.warnings.push(format!(
                "this finishes the move that {} started at {}",
                latest.record.who, latest.record.time
            ));
        }
        if !loaded.handle.backend.holds_lock() {
            loaded.warnings.push(
                "no lock can be held on this state throughout the move. If someone writes it meanwhile, the \
                 move stops, and loses nothing"
                    .into(),
            );
        }
    }
    let resumes = moves.iter().find_map(|each| past.first_run(&each.record));
    Ok(Group { order, moves, resumes })
}

/// The record of each move, once for its source and once for its destination.
fn moves(
    proposer: &ActionProposer,
    all: &[Loaded],
    past: &Past,
    proposals: &mut [Proposal],
) -> Result<Vec<MoveRecord>> {
    let mut moves = Vec::new();
    for part in &proposer.parts {
        for (from, to) in part.routes.iter().filter_map(|(from, to)| Some((*from, (*to)?))) {
            let again = match part.file {
                Some(_) => with_shared_flags(proposer.request.clone(), all, from).line(),
                None => move_line(&proposer.request, all, from, Some(to)),
            };
            let [source, destination] = [from, to].map(|index| all[index].handle);
            let request = move_checksum(&proposer.request, part, source, destination);
            let earlier =
                past.record(from, &request).or(past.record(to, &request)).map(UnfinishedMove::unstored);

            let [source, destination] = [source, destination].map(|handle| handle.location.clone());
            let record =
                earlier.unwrap_or_else(|| UnfinishedMove::new(request.clone(), again, source, destination));
            for state in [from, to] {
                proposals[state].transfer.requests.push(request.clone());
                let record = past.record(state, &request).unwrap_or(&record).clone();
                moves.push(MoveRecord { state, record });
            }
        }
    }
    Ok(moves)
}
