//! The objections to a write that would leave an object in no state or in two, or taint it.
//!
//! A command that names its objects has the user's word for each. These are for the writes that do not: every way back, and
//! the rest of a move that was cut short, since the states may have changed meanwhile.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::elsewhere::{Wanted, peers, peers_in, visit_peers};
use super::{Side, parse};
use crate::address::{InstanceAddress, ObjectAddress};
use crate::base::{count, distinct, some_of};
use crate::history::{Entry, standing};
use crate::model::{Objection, ObjectionKind, Rewind, RewindSource};
use crate::redact::MaskedAddresses;
use crate::run::RunOptions;
use crate::state::{Instance, Movements, Sameness, Within, sameness};

/// What the journal of a state says about its moves.
#[derive(Default)]
struct Moves {
    entries: Vec<Entry>,
    /// The types of the objects that have come or gone by a move.
    types: HashSet<String>,
    has_unfinished: bool,
    /// Why the journal may lack something.
    gap: Option<String>,
}

/// Where some objects of one state are found in others.
#[derive(Default)]
struct Whereabouts {
    /// The positions of the objects that leave, and that another state surely has.
    kept: HashSet<usize>,
    /// For each object that arrives, a state that has it, or may have.
    doubled: BTreeMap<usize, String>,
    /// The states that could not be searched.
    unread: Vec<String>,
}

fn types_in(entry: &Entry) -> impl Iterator<Item = String> {
    let patches = entry.record.patches.iter();
    patches.filter_map(|patch| Some(InstanceAddress::parse(&patch.address)?.resource.type_name))
}

fn addresses<'a>(entries: impl IntoIterator<Item = &'a Instance<'a>>) -> String {
    some_of(entries.into_iter().map(|entry| entry.address().to_string()))
}

/// `entries` without those at these positions.
fn without<'a>(entries: &[Instance<'a>], positions: &HashSet<usize>) -> Vec<Instance<'a>> {
    let kept = entries.iter().enumerate().filter(|(position, _)| !positions.contains(position));
    kept.map(|(_, entry)| *entry).collect()
}

/// The states of the run but the one at `index`.
fn others<'s, 'a>(sides: &'s [Side<'a>], index: usize) -> impl Iterator<Item = &'s Side<'a>> {
    sides[..index].iter().chain(&sides[index + 1..])
}

/// The objections to the write of the state at `index`.
pub(super) fn objections(sides: &[Side], index: usize, is_resumed: bool) -> Result<Vec<Objection>> {
    let Side { proposal, after: Some(after), movements, .. } = &sides[index] else { return Ok(Vec::new()) };
    let Some(rewind) = &proposal.rewind else {
        return Ok(if is_resumed { to_resumed_move(sides, index) } else { Vec::new() });
    };
    // What a damaged state had is known from its remains and from its newest copy.
    let newest = parse(rewind.newest.as_deref())?;
    let since_newest = newest.as_ref().map(|newest| Movements::between(Some(newest), after));
    let all = Vec::from_iter([movements].into_iter().chain(&since_newest));
    let mut seen = HashSet::new();
    let gone = all.iter().flat_map(|movements| &movements.gone).filter(|entry| seen.insert(entry.address()));
    // The newest copy may be of a write that was never made, so that an object in it is elsewhere.
    let (gone, added) = (Vec::from_iter(gone.copied()), &movements.added);
    let added_elsewhere = others(sides, index).flat_map(|side| &side.movements.added).copied();
    let gone_elsewhere = others(sides, index).flat_map(|side| &side.movements.gone).copied();
    let gone = without(&gone, &Wanted::new(&gone).continued_by(added_elsewhere));
    let added = without(added, &Wanted::new(added).continued_by(gone_elsewhere));
    let mut found = Vec::new();
    if !gone.is_empty() || !added.is_empty() {
        let (moves, whereabouts) = search(sides, index, &gone, &added, false);
        let in_no_state = without(&gone, &whereabouts.kept);
        found.extend(forgets(rewind, &in_no_state, &moves, sides[index].loaded.options));
        found.extend(two_states(rewind, &added, &moves, &whereabouts));
    }
    if !rewind.is_named {
        found.extend(same_id(&all));
    }
    if !rewind.is_named || rewind.is_stale {
        let returning = since_newest.as_ref().map_or(&added, |movements| &movements.added);
        let returning = returning.iter().copied().filter(|entry| entry.is_tainted());
        let tainted = all.iter().flat_map(|movements| movements.tainted()).chain(returning);
        let tainted = distinct(tainted.map(|entry| entry.address().to_string()));
        if !tainted.is_empty() {
            let reason =
                format!("this taints {}, so the next apply would destroy and create that", some_of(tainted));
            found.push(Objection::new(ObjectionKind::Taints, reason));
        }
    }
    Ok(found)
}

/// Looks for `gone` and `added` in the other states of the run, and in all peers if a move can have taken them there.
fn search(
    sides: &[Side],
    index: usize,
    gone: &[Instance],
    added: &[Instance],
    is_resumed: bool,
) -> (Moves, Whereabouts) {
    let (loaded, mut moves, mut whereabouts) =
        (sides[index].loaded, Moves::default(), Whereabouts::default());
    let mut waiting = Vec::new();
    match loaded.history().and_then(|history| Ok((history.journal()?, history.unfinished_moves()?))) {
        Ok((mut journal, unfinished)) => {
            waiting = peers(loaded.handle, &journal.entries, &unfinished);
            let is_of_move =
                |entry: &&Entry| entry.record.transfer.is_some() || !entry.record.peers.is_empty();
            moves.types = journal.entries.iter().filter(is_of_move).flat_map(types_in).collect();
            (moves.has_unfinished, moves.gap, moves.entries) =
                (!unfinished.is_empty(), journal.unreadable.pop(), journal.entries);
        }
        Err(error) => moves.gap = Some(format!("{error:#}")),
    }
    let [leaving, arriving] = [gone, added].map(Wanted::new);
    let mut look = |location: &str, state: &crate::state::State| {
        let alike = leaving.in_state(state, Within::TwoStates);
        let kept = alike.into_iter().filter(|(.., answer)| *answer == Sameness::Same);
        whereabouts.kept.extend(kept.map(|(position, ..)| position));
        for (position, ..) in arriving.in_state(state, Within::TwoStates) {
            whereabouts.doubled.insert(position, location.into());
        }
    };
    for side in others(sides, index) {
        side.after.inspect(|state| look(&side.loaded.handle.location, state));
    }
    let was_moved = |entry: &Instance| moves.types.contains(&*entry.resource.type_name);
    if is_resumed || moves.has_unfinished || gone.iter().chain(added).any(was_moved) {
        for Side { loaded, .. } in others(sides, index) {
            let peers = loaded.history().and_then(|history| peers_in(loaded.handle, &history));
            waiting.extend(peers.unwrap_or_default());
        }
        let known = sides.iter().map(|side| side.loaded.handle.identity.clone()).collect();
        whereabouts.unread = visit_peers(loaded.options, waiting, known, look);
    }
    (moves, whereabouts)
}

impl Moves {
    /// The entries of the writes that came after the copy.
    fn after<'m>(&'m self, rewind: &'m Rewind) -> impl DoubleEndedIterator<Item = &'m Entry> {
        let ids = HashSet::<_>::from_iter(&rewind.later_writes);
        self.entries.iter().filter(move |entry| ids.contains(&entry.id))
    }
}

/// The objection to forgetting `gone`, which no other state is known to have.
fn forgets(rewind: &Rewind, gone: &[Instance], moves: &Moves, options: &RunOptions) -> Option<Objection> {
    // A way back can bring an object that a move had taken, and so have its only entry.
    let may_bring = |Entry { record, .. }: &&Entry| {
        record.transfer.is_some() || record.is_way_back() || !options.knows(&record.operation)
    };
    let mut brought = HashSet::<_>::from_iter(moves.after(rewind).filter(may_bring).flat_map(types_in));
    brought.retain(|kind| moves.types.contains(kind));
    let was_moved = |entry: &&Instance| brought.contains(&*entry.resource.type_name);
    // What a repair of storage has rescued may have no other record any more.
    let whole_state = ObjectAddress::default().to_string();
    let is_repair = |entry: &Entry| entry.record.patches.iter().any(|patch| patch.address == whole_state);
    let undoes_repair = rewind.source != RewindSource::Repair && moves.after(rewind).any(is_repair);
    let is_named = rewind.is_named && moves.gap.is_none() && !undoes_repair;
    let lost = Vec::from_iter(gone.iter().filter(|entry| !is_named || was_moved(entry)));
    lost.first()?;
    let mut reason = format!(
        "Terraform would forget {}, which would then be in no state: {}. The real objects would stay",
        count(lost.len(), "object"),
        addresses(lost.iter().copied())
    );
    let standing = HashSet::<_>::from_iter(standing(&moves.entries).into_iter().map(|entry| &entry.id));
    let transfers = moves.after(rewind).rev().filter(|entry| standing.contains(&entry.id));
    let transfers = transfers.flat_map(|entry| &entry.record.transfer);
    let taken = Vec::from_iter(transfers.filter(|transfer| !transfer.from.is_empty()));
    let mut better_way = None;
    if !taken.is_empty() && lost.iter().any(was_moved) {
        let sources = distinct(taken.iter().flat_map(|transfer| &transfer.from));
        reason += &format!(". Resources were moved here from {}", some_of(sources));
        let ways = distinct(taken.iter().filter_map(|transfer| transfer.way_back_in_words()));
        // For an undo, the way back is that same undo.
        if rewind.source != RewindSource::Undo && (1..=3).contains(&ways.len()) {
            better_way = Some(format!("To move them back, run {}", ways.join(", and then ")));
        }
    }
    Some(Objection { better_way, ..Objection::new(ObjectionKind::Forgets, reason) })
}

/// The objection to bringing back `added`, where another state has such an object or a move has taken it away.
fn two_states(
    rewind: &Rewind,
    added: &[Instance],
    moves: &Moves,
    whereabouts: &Whereabouts,
) -> Option<Objection> {
    const HARM: &str = "Both configurations would then manage one object, and either could destroy it";
    let objection =
        |reason: String| Some(Objection::new(ObjectionKind::TwoStates, format!("{reason}. {HARM}")));
    if !whereabouts.doubled.is_empty() {
        return objection(format!(
            "{} would come back, and there is an entry with the same id in {}",
            addresses(whereabouts.doubled.keys().map(|position| &added[*position])),
            some_of(distinct(whereabouts.doubled.values()))
        ));
    }
    let gave =
        |entry: &&Entry| entry.record.transfer.as_ref().is_some_and(|transfer| !transfer.to.is_empty());
    let moved = Vec::from_iter(moves.after(rewind).filter(gave));
    let patches = moved.iter().flat_map(|entry| &entry.record.patches);
    let named = MaskedAddresses::from_iter(patches.map(|patch| &patch.address));
    let types = HashSet::<_>::from_iter(moved.iter().flat_map(|entry| types_in(entry)));
    let is_unsearched = !whereabouts.unread.is_empty();
    let suspects = Vec::from_iter(added.iter().filter(|entry| {
        // A deposed object is there to be destroyed, so one that has gone has not moved.
        (entry.deposed().is_none() && named.contains(&entry.address().instance.to_string()))
            || (is_unsearched && (moves.has_unfinished || types.contains(&*entry.resource.type_name)))
    }));
    if !suspects.is_empty() {
        let destinations =
            moved.iter().flat_map(|entry| &entry.record.transfer).flat_map(|transfer| &transfer.to);
        let finding = if is_unsearched {
            format!("{} cannot be read", some_of(&whereabouts.unread))
        } else {
            "It has left since, and may be in a third state".into()
        };
        return objection(format!(
            "{} would come back, and may have been moved to {}. {finding}",
            addresses(suspects),
            some_of(distinct(destinations.chain(&whereabouts.unread)))
        ));
    }
    let (gap, _) = moves.gap.as_ref().zip(added.first())?;
    objection(format!(
        "{} would come back, and may have been moved to another state. The journal cannot tell: {gap}",
        addresses(added)
    ))
}

/// The objection to taking an entry for another at a new address, where the two may be different objects.
fn same_id(all: &[&Movements]) -> Option<Objection> {
    let is_doubtful = |[before, after]: &&[Instance; 2]| {
        before.address() != after.address()
            && sameness(*before, *after, Within::OneState) == Sameness::Unknown
    };
    let pairs = all.iter().flat_map(|movements| &movements.kept).filter(is_doubtful);
    let pairs =
        distinct(pairs.map(|[before, after]| format!("{} and {}", before.address(), after.address())));
    pairs.first()?;
    let reason = format!(
        "these entries have the same id, and may still be different objects: {}. If they are, Terraform would forget the first",
        some_of(pairs)
    );
    Some(Objection::new(ObjectionKind::SameId, reason))
}

/// The objections to bringing an object again that the earlier run may have brought, and that has gone on since.
fn to_resumed_move(sides: &[Side], index: usize) -> Vec<Objection> {
    const WAY_OUT: &str =
        "Keep the entry that is up to date, remove the other with `tfstate-fix rm`, and run this again";
    let Side { movements, after, proposal, .. } = &sides[index];
    let added = Vec::from_iter(movements.added.iter().copied().filter(|entry| entry.real_id().is_some()));
    let Some(after) = after else { return Vec::new() };
    if added.is_empty() || proposal.transfer.from.is_empty() {
        return Vec::new();
    }
    let offsets = HashSet::<_>::from_iter(added.iter().map(|entry| entry.offset()));
    let mut doubled = Vec::new();
    for (position, twin, _) in Wanted::new(&added).in_state(after, Within::OneState) {
        if !offsets.contains(&twin.offset()) {
            doubled.push(format!("{} as {}", added[position].address(), twin.address()));
        }
    }
    let (_, whereabouts) = search(sides, index, &[], &added, true);
    for (position, state) in whereabouts.doubled {
        doubled.push(format!("{} in {state}", added[position].address()));
    }
    if doubled.is_empty() {
        return Vec::new();
    }
    let reason =
        format!("the move would bring objects that are recorded already: {}. {WAY_OUT}", some_of(doubled));
    vec![Objection::new(ObjectionKind::TwoStates, reason)]
}
