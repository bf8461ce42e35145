//! The stage that accounts for every object, whichever command has planned the write.
//!
//! A patch that does more than it declared is refused. One that would leave an object in no state or in two, or taint it,
//! without the user having asked for that, gets an objection.

mod custody;
mod elsewhere;

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::{Group, Loaded};
use crate::base::distinct;
use crate::history::UnfinishedMove;
use crate::model::Intent;
use crate::plan::{Movements, Proposal, check_declared};
use crate::state::State;

/// One state of a run, before and after its patch.
struct Side<'a> {
    loaded: &'a Loaded<'a>,
    proposal: &'a Proposal,
    /// `None` if the state is missing or damaged, and stays so.
    after: Option<&'a State<'a>>,
    movements: Movements<'a>,
}

fn parse(text: Option<&str>) -> Result<Option<State<'_>>> {
    Ok(text.map(State::parse).transpose()?)
}

/// Checks the proposals for states that are written together, or for one alone, and adds objections to them.
pub(super) fn account(all: &[Loaded], proposals: &mut [Proposal], group: Option<&Group>) -> Result<()> {
    check_encryption(all, proposals)?;
    group.map_or(Ok(()), |group| check_sources_are_settled(all, proposals, group))?;
    // A patch of values alone moves no object, and a large state need not be read again for it.
    if !proposals.iter().any(|proposal| proposal.patch.changes_objects) {
        return Ok(());
    }
    let objections = {
        let mut texts = Vec::new();
        for (loaded, Proposal { patch, .. }) in all.iter().zip(&*proposals) {
            texts.push(patch.changes_objects.then(|| patch.result(&loaded.snapshot.bytes)).transpose()?);
        }
        let results: Vec<_> = texts.iter().map(|text| parse(text.as_deref())).collect::<Result<_>>()?;
        let readable =
            proposals.iter().map(|own| parse(own.rewind.as_ref().and_then(|own| own.readable.as_deref())));
        let readable: Vec<_> = readable.collect::<Result<_>>()?;
        let mut sides = Vec::new();
        for (place, (loaded, proposal)) in all.iter().zip(&*proposals).enumerate() {
            let (now, result) = (loaded.state.get().ok(), results[place].as_ref());
            let before = now.or(readable[place].as_ref());
            let movements = result.map(|after| Movements::between(before, after)).unwrap_or_default();
            check_declared(proposal, &movements)?;
            sides.push(Side { loaded, proposal, after: result.or(now), movements });
        }
        let is_resumed = group.is_some_and(Group::is_resumed);
        // An earlier run may have brought an instance, and a later action have moved it on.
        if !is_resumed {
            check_arrivals(&sides)?;
        }
        let objections = (0..sides.len()).map(|place| custody::objections(&sides, place, is_resumed));
        objections.collect::<Result<Vec<_>>>()?
    };
    for (proposal, objections) in proposals.iter_mut().zip(objections) {
        proposal.objections.extend(objections);
        if let Some(rewind) = &mut proposal.rewind {
            (rewind.readable, rewind.newest) = (None, None);
        }
    }
    Ok(())
}

/// Fails unless each instance that leaves for another state is there afterwards, or is dealt with there by a later action.
fn check_arrivals(sides: &[Side]) -> Result<()> {
    for destination in sides
        .iter()
        .filter(|side| side.proposal.patch.changes_objects && !side.proposal.transfer.from.is_empty())
    {
        let own = destination
            .proposal
            .planned()
            .filter(|finding| !matches!(finding.intent, Some(Intent::Arrive { .. })));
        let stored = destination.after.iter().flat_map(|state| state.instances());
        let mut present =
            HashSet::<_>::from_iter(stored.map(|(_, entry)| entry.address().instance.normalized()));
        present.extend(own.map(|finding| finding.address.instance.clone()));
        let resources = HashSet::<_>::from_iter(
            destination.after.iter().flat_map(|state| &state.resources).map(|own| own.address()),
        );
        let location = &destination.loaded.handle.location;
        for finding in sides.iter().flat_map(|side| side.proposal.planned()) {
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

/// Fails if a new move takes objects out of a state that is in another, unfinished one. They may be in that move's other
/// state too, and would then end up in two states of which neither has a record.
///
/// A move that is being finished is never held up, or two opposite ones would wait for each other for good.
fn check_sources_are_settled(all: &[Loaded], proposals: &[Proposal], group: &Group) -> Result<()> {
    let requests = |is_wanted: fn(&UnfinishedMove) -> bool| {
        HashSet::<_>::from_iter(
            group.moves.iter().map(|own| &own.record).filter(|own| is_wanted(own)).map(|own| &own.request),
        )
    };
    let (own, begun) = (requests(|_| true), requests(UnfinishedMove::is_stored));
    let new = group.moves.iter().filter(|each| !begun.contains(&each.record.request));
    for place in distinct(new.map(|each| each.state))
        .into_iter()
        .filter(|place| !proposals[*place].transfer.to.is_empty())
    {
        ensure!(
            all[place].history()?.unfinished_moves()?.iter().all(|other| own.contains(&other.request)),
            "{} is part of another move that is unfinished. Finish that first",
            all[place].handle.location
        );
    }
    Ok(())
}

/// Fails if what OpenTofu has encrypted would go into a state that is stored in the clear.
fn check_encryption(all: &[Loaded], proposals: &[Proposal]) -> Result<()> {
    const WAY_OUT: &str =
        "Name that state by its working directory, and give the directory an `encryption` block";
    let both = || all.iter().map(|loaded| loaded.handle).zip(proposals);
    for (handle, proposal) in both().filter(|(handle, own)| !handle.is_encrypted && !own.patch.is_empty()) {
        if let Some(rewind) = &proposal.rewind {
            ensure!(
                !rewind.is_encrypted,
                "{} was encrypted by OpenTofu, and would be stored in the clear in {}. {WAY_OUT}",
                rewind.copy,
                handle.location
            );
            continue;
        }
        let mut sources = both().filter(|(source, _)| proposal.transfer.from.contains(&source.location));
        if let Some((source, _)) = sources.find(|(source, _)| source.is_encrypted) {
            bail!(
                "{} is encrypted by OpenTofu, and what moves from there would be stored in the clear in {}. {WAY_OUT}",
                source.location,
                handle.location
            );
        }
    }
    Ok(())
}
