//! The stage that accounts for every object, whichever command has proposed the write.
//!
//! A patch that does more than it declared is refused. One that would leave an object in no state or in two, or taint it,
//! without the user having asked for that, gets an objection.

mod custody;
mod declared;
mod elsewhere;
mod moves;

use anyhow::{Result, bail, ensure};
use declared::check_declared;
use moves::{check_arrivals, check_move_ends, check_sources_are_settled};

use super::{Group, Loaded};
use crate::model::Proposal;
use crate::state::{Movements, State};

/// One state of a run, before and after its patch.
struct Side<'a> {
    loaded: &'a Loaded<'a>,
    proposal: &'a Proposal,
    /// The state after its patch. `None` if it is missing or damaged, and stays so.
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
    let is_resumed = group.is_some_and(Group::is_resumed);
    // A patch of values alone moves no object, and a large state need not be read again for it.
    if !is_resumed && !proposals.iter().any(|proposal| proposal.patch.changes_objects) {
        return Ok(());
    }
    let objections = {
        let mut texts = Vec::new();
        for (loaded, Proposal { patch, .. }) in all.iter().zip(&*proposals) {
            texts.push(patch.changes_objects.then(|| patch.result(&loaded.snapshot.bytes)).transpose()?);
        }
        let results: Vec<_> = texts.iter().map(|text| parse(text.as_deref())).collect::<Result<_>>()?;
        let readable = proposals.iter().map(|proposal| proposal.rewind.as_ref()?.readable.as_deref());
        let readable: Vec<_> = readable.map(parse).collect::<Result<_>>()?;
        let mut sides = Vec::new();
        for (index, (loaded, proposal)) in all.iter().zip(&*proposals).enumerate() {
            let (now, result) = (loaded.state.get().ok(), results[index].as_ref());
            let before = now.or(readable[index].as_ref());
            let movements = result.map(|after| Movements::between(before, after)).unwrap_or_default();
            check_declared(proposal, &movements)?;
            sides.push(Side { loaded, proposal, after: result.or(now), movements });
        }
        match group {
            Some(group) if is_resumed => check_move_ends(&sides, group)?,
            _ => check_arrivals(&sides)?,
        }
        let objections = (0..sides.len()).map(|index| custody::objections(&sides, index, is_resumed));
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

/// Fails if what OpenTofu has encrypted would go into a state that is stored in the clear.
fn check_encryption(all: &[Loaded], proposals: &[Proposal]) -> Result<()> {
    const WAY_OUT: &str = "To have it encrypted there, name that state by a working directory whose `encryption` block has a method that encrypts";
    let both = || all.iter().map(|loaded| loaded.handle).zip(proposals);
    let in_clear = both().filter(|(handle, proposal)| !handle.is_encrypted && !proposal.patch.is_empty());
    for (handle, proposal) in in_clear {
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
