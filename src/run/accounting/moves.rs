//! The checks that make a move between states one thing: it arrives, it ends, and it does not cross another.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::Side;
use super::elsewhere::{Wanted, peers};
use crate::backend::{Identity, StateArg};
use crate::base::distinct;
use crate::history::Entry;
use crate::model::{Intent, Proposal};
use crate::redact::MaskedAddresses;
use crate::run::{Group, Loaded, MoveRecord};
use crate::state::{Sameness, Within};

/// Fails unless each instance that leaves for another state is there afterwards, or is dealt with there by a later action.
pub(super) fn check_arrivals(sides: &[Side]) -> Result<()> {
    let takes = |side: &&Side| side.proposal.patch.changes_objects && !side.proposal.transfer.from.is_empty();
    for Side { loaded, proposal, after, .. } in sides.iter().filter(takes) {
        let later =
            proposal.chosen().filter(|finding| !matches!(finding.intent, Some(Intent::Arrive { .. })));
        let stored = after.iter().flat_map(|state| state.instances());
        let mut present =
            HashSet::<_>::from_iter(stored.map(|(_, entry)| entry.address().instance.normalized()));
        present.extend(later.map(|finding| finding.address.instance.clone()));
        let resources = after.iter().flat_map(|state| &state.resources);
        let resources = HashSet::<_>::from_iter(resources.map(|resource| resource.address()));
        let location = &loaded.handle.location;
        for finding in sides.iter().flat_map(|side| side.proposal.chosen()) {
            if let Some(Intent::Move { to, state: Some(state) }) = &finding.intent
                && state == location
                && !present.contains(&to.clone().normalized())
                // A resource that has no instance moves too.
                && !(to.key == Default::default() && resources.contains(&to.resource))
            {
                bail!(
                    "{} would not arrive in {location}, so nothing was written. This is a fault in tfstate-fix",
                    finding.address
                );
            }
        }
    }
    Ok(())
}

/// Fails if a move would count as finished while an object that it brought is still in its source, under another address.
pub(super) fn check_move_ends(sides: &[Side], group: &Group) -> Result<()> {
    for MoveRecord { state: index, record } in group.moves.iter().filter(|each| each.record.is_stored()) {
        let Side { loaded, after: Some(after), .. } = &sides[*index] else { continue };
        let has_taken = |entry: &&Entry| {
            let transfer = entry.record.transfer.as_ref().filter(|transfer| !transfer.from.is_empty());
            entry.time >= record.time
                && transfer.is_some_and(|transfer| transfer.requests.contains(&record.request))
        };
        let entries = loaded.history()?.journal()?.entries;
        let patches = entries.iter().filter(has_taken).flat_map(|entry| &entry.record.patches);
        let addresses = MaskedAddresses::from_iter(patches.map(|patch| &patch.address));
        if addresses.is_empty() {
            continue;
        }
        let mut brought = Vec::from_iter(after.instances().map(|(_, entry)| entry));
        brought.retain(|entry| {
            entry.real_id().is_some() && addresses.contains(&entry.address().instance.to_string())
        });
        let others =
            group.moves.iter().filter(|each| each.state != *index && each.record.request == record.request);
        for source in others.map(|each| &sides[each.state]) {
            let Some(state) = source.after else { continue };
            let mut found = Wanted::new(&brought).in_state(state, Within::TwoStates).into_iter();
            if let Some((position, twin, _)) = found.find(|(.., answer)| *answer == Sameness::Same) {
                bail!(
                    "the move cannot be finished: the object of {} in {} is also at {} in {}. Keep the entry that is up to \
                     date, remove the other with `tfstate-fix rm`, and run this again",
                    brought[position].address(),
                    loaded.handle.location,
                    twin.address(),
                    source.loaded.handle.location
                );
            }
        }
    }
    Ok(())
}

/// Whether the record that a source has of this move is really of one to another folder. The checksum of a request does not
/// tell two destinations apart that lie side by side.
fn is_to_another_state(source: &MoveRecord, all: &[Loaded], group: &Group) -> bool {
    let (MoveRecord { state, record }, Loaded { handle, options, .. }) = (source, &all[source.state]);
    let lacks_record = |other: &&MoveRecord| {
        other.state != *state && other.record.request == record.request && !other.record.is_stored()
    };
    let lacking = group.moves.iter().filter(lacks_record);
    let destinations = Vec::from_iter(lacking.map(|other| &all[other.state].handle.identity));
    let is_destination = |peer: StateArg| {
        let peer = options.one_state(&StateArg { may_be_new: true, ..peer });
        peer.is_ok_and(|handle| destinations.contains(&&handle.identity))
    };
    record.is_stored()
        && destinations.iter().any(|identity| matches!(identity, Identity::File(_) | Identity::Workspace(..)))
        && !peers(handle, &[], std::slice::from_ref(record)).into_iter().any(is_destination)
}

/// Fails if a new move takes objects out of a state that is in another, unfinished one. They may be in that move's other
/// state too, and would then end up in two states of which neither has a record.
///
/// A move that is being finished is never held up, or two opposite ones would wait for each other for good.
pub(super) fn check_sources_are_settled(all: &[Loaded], proposals: &[Proposal], group: &Group) -> Result<()> {
    let unsettled = |index: usize| {
        let location = &all[index].handle.location;
        format!("{location} is part of another move that is unfinished. Finish that first")
    };
    let records = || group.moves.iter().map(|each| &each.record);
    let ours = HashSet::<_>::from_iter(records().map(|record| &record.request));
    let stored = records().filter(|record| record.is_stored());
    let begun = HashSet::<_>::from_iter(stored.map(|record| &record.request));
    let sources = || group.moves.iter().filter(|each| !proposals[each.state].transfer.to.is_empty());
    for source in sources() {
        ensure!(!is_to_another_state(source, all, group), "{}", unsettled(source.state));
    }
    let new = sources().filter(|each| !begun.contains(&each.record.request));
    for index in distinct(new.map(|each| each.state)) {
        let unfinished = all[index].history()?.unfinished_moves()?;
        ensure!(unfinished.iter().all(|other| ours.contains(&other.request)), "{}", unsettled(index));
    }
    Ok(())
}
