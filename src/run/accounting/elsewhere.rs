//! Looking for objects in other states: those of the run, and those with which a state has ever been in a move.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use crate::backend::{Identity, StateArg, StateHandle};
use crate::history::{Entry, History, UnfinishedMove, older};
use crate::run::RunOptions;
use crate::state::{Instance, Sameness, State, Within, sameness};

/// Entries that are looked for, arranged so that a search takes one pass over a state.
pub struct Wanted<'w, 'a> {
    entries: &'w [Instance<'a>],
    by_key: HashMap<Cow<'a, str>, Vec<usize>>,
}

/// What two entries have in common if they may be one object: the id, or else all attributes.
fn key(entry: Instance<'_>) -> Cow<'_, str> {
    let attributes = || entry.attributes().and_then(|node| node.decode::<Value>().ok()).unwrap_or_default();
    entry.real_id().unwrap_or_else(|| attributes().to_string().into())
}

impl<'w, 'a> Wanted<'w, 'a> {
    pub fn new(entries: &'w [Instance<'a>]) -> Self {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (position, entry) in entries.iter().enumerate() {
            by_key.entry(key(*entry)).or_default().push(position);
        }
        Wanted { entries, by_key }
    }

    /// Calls `found` with the position of each wanted entry that has the key of one of `others`, and with that one.
    fn each_alike<'o>(
        &self,
        others: impl Iterator<Item = Instance<'o>>,
        mut found: impl FnMut(usize, Instance<'o>),
    ) {
        // Among more entries with one key than this, the search takes the first few of each side for all.
        const MOST_ALIKE: usize = 64;
        let mut seen = HashMap::<_, usize>::new();
        for other in others.filter(|other| !other.resource.is_data && !self.entries.is_empty()) {
            let Some(positions) = self.by_key.get(&*key(other)) else { continue };
            let times = seen.entry(positions[0]).or_default();
            *times += 1;
            if *times <= MOST_ALIKE || positions.len() <= MOST_ALIKE {
                for position in positions {
                    found(*position, other);
                }
            }
        }
    }

    /// The wanted entries that one of `others` continues. Such a one may have been given another type on the way.
    pub fn continued_by<'o>(&self, others: impl Iterator<Item = Instance<'o>>) -> HashSet<usize> {
        let mut found = HashSet::new();
        self.each_alike(others, |position, other| {
            let entry = self.entries[position];
            let is_retyped = entry.resource.type_name != other.resource.type_name;
            if is_retyped || sameness(entry, other, Within::TwoStates) != Sameness::Different {
                found.insert(position);
            }
        });
        found
    }

    /// The entries of `state` that may be wanted objects, each with the position of that object and the answer.
    pub fn in_state<'o>(&self, state: &'o State, within: Within) -> Vec<(usize, Instance<'o>, Sameness)> {
        let types = HashSet::<_>::from_iter(self.entries.iter().map(|entry| &entry.resource.type_name));
        let resources = state.resources.iter().filter(|resource| types.contains(&resource.type_name));
        let mut found = Vec::new();
        let others = resources.flat_map(|resource| resource.instances());
        self.each_alike(others, |position, other| match sameness(self.entries[position], other, within) {
            Sameness::Different => {}
            answer => found.push((position, other, answer)),
        });
        found
    }
}

/// The states with which a state is in a move, or has been.
pub fn peers(handle: &StateHandle, entries: &[Entry], unfinished: &[UnfinishedMove]) -> Vec<StateArg> {
    let finished = entries.iter().flat_map(|entry| &entry.record.peers);
    let stored = finished.chain(unfinished.iter().flat_map(|record| &record.peers));
    stored.map(|peer| peer.arg(&handle.home)).chain(older::peers(entries, unfinished)).collect()
}

/// The peers that a history names.
pub fn peers_in(handle: &StateHandle, history: &History) -> Result<Vec<StateArg>> {
    Ok(peers(handle, &history.journal()?.entries, &history.unfinished_moves()?))
}

/// Reads each of `waiting`, and each of their peers in turn, apart from those that are `known`. Gives the states that could
/// not be read.
pub fn visit_peers(
    options: &RunOptions,
    mut waiting: Vec<StateArg>,
    mut known: HashSet<Identity>,
    mut look: impl FnMut(&str, &State),
) -> Vec<String> {
    let (mut unread, mut named) = (Vec::new(), HashSet::new());
    while let Some(arg) = waiting.pop() {
        if !named.insert(arg.words()) {
            continue;
        }
        let mut visit = || -> Result<()> {
            let mut handle = options.one_state(&arg)?;
            if handle.is_stream() || !known.insert(handle.identity.clone()) {
                return Ok(());
            }
            let snapshot = options.read_state(&mut handle)?;
            let text = State::decode(&snapshot.bytes)?;
            let state = State::parse(&text)?;
            look(&handle.location, &state);
            waiting
                .extend(peers_in(&handle, &options.history(&handle)?.of_lineage(state.lineage.as_deref()))?);
            Ok(())
        };
        if visit().is_err() {
            unread.push(arg.location());
        }
    }
    unread
}
