//! The other states of a run.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::address::InstanceAddress;
use crate::backend::{StateArg, StateHandle, Workspaces};
use crate::base::distinct;
use crate::commands::request::by_directory;
use crate::run::RunOptions;
use crate::state::{Excerpt, Instance, Sameness, State, Within, sameness};

/// The states of a run. They are read only if a plan creates something.
#[derive(Default)]
pub struct Neighbours {
    /// The arguments that name the states, and whether the other workspaces of their directories count too.
    named: OnceLock<(Vec<(String, StateArg)>, bool)>,
    index: OnceLock<Index>,
    /// The entries that this run may yet put in a state, by their ids, each with the location of that state.
    claimed: Mutex<HashMap<String, Vec<(String, Excerpt)>>>,
}

/// What each state has.
#[derive(Default)]
struct Index {
    /// The location of each state, and the argument that names it.
    states: Vec<(String, StateArg)>,
    /// The positions of the states that have each address, and each id.
    holders: HashMap<String, Vec<usize>>,
    /// The text of each state in which something has been looked up, since its other entries are likely to follow.
    texts: Vec<OnceLock<Option<String>>>,
}

fn name(handle: &StateHandle) -> (String, StateArg) {
    (handle.location.clone(), by_directory(handle))
}

/// The text of a state. One that cannot be read fails in its own turn.
fn read(arg: &StateArg, options: &RunOptions) -> Option<String> {
    let snapshot = options.read_state(&mut options.one_state(arg).ok()?).ok()?;
    State::into_text(snapshot.bytes).ok()
}

/// Calls `look` with each managed entry of a state.
fn each_entry(text: Option<&str>, look: impl FnMut(Instance)) {
    let Some(state) = text.and_then(|text| State::parse(text).ok()) else { return };
    state.instances().map(|(_, entry)| entry).filter(|entry| !entry.resource.is_data).for_each(look);
}

impl Neighbours {
    /// An import looks `in_workspaces` too: in the wrong workspace, it would find the objects of the right one.
    pub fn note<'h>(&self, handles: impl Iterator<Item = &'h StateHandle>, in_workspaces: bool) {
        let handles = handles.filter(|handle| !handle.is_stream());
        // A session that starts again has only the states that have changed.
        self.named.get_or_init(|| (handles.map(name).collect(), in_workspaces));
    }

    fn read_index(&self, options: &RunOptions) -> Index {
        let (mut states, in_workspaces) = self.named.get().cloned().unwrap_or_default();
        let folders = distinct(states.iter().filter_map(|(_, arg)| arg.place.folder().map(Path::to_owned)));
        for folder in if in_workspaces { &folders[..] } else { &[] } {
            let Some((_, arg)) = states.iter().find(|(_, arg)| arg.place.folder() == Some(folder)) else {
                continue;
            };
            let whole = StateArg { workspace: None, may_be_new: false, ..arg.clone() };
            for handle in options.resolver.resolve(&whole, Workspaces::All).unwrap_or_default() {
                if states.iter().all(|(location, _)| *location != handle.location) {
                    states.push(name(&handle));
                }
            }
        }
        let mut holders = HashMap::<_, Vec<_>>::new();
        if states.len() > 1 {
            for (position, (_, arg)) in states.iter().enumerate() {
                each_entry(read(arg, options).as_deref(), |entry| {
                    for key in
                        [entry.address().to_string()].into_iter().chain(entry.real_id().map(String::from))
                    {
                        holders.entry(key).or_default().push(position);
                    }
                });
            }
        }
        Index { texts: vec![OnceLock::new(); states.len()], states, holders }
    }

    /// Calls `look` with each entry of each other state that has `key`, which is an address or an id.
    fn visit(
        &self,
        key: &str,
        own: &StateHandle,
        options: &RunOptions,
        mut look: impl FnMut(&str, Instance),
    ) {
        let Index { states, holders, texts } = self.index.get_or_init(|| self.read_index(options));
        for position in distinct(holders.get(key).into_iter().flatten()) {
            let (location, arg) = &states[*position];
            if *location != own.location {
                let text = texts[*position].get_or_init(|| read(arg, options));
                each_entry(text.as_deref(), |entry| look(location, entry));
            }
        }
    }

    /// The entries that other states have at an address, each with the location of its state.
    pub fn at(
        &self,
        address: &InstanceAddress,
        own: &StateHandle,
        options: &RunOptions,
    ) -> Vec<(String, Excerpt)> {
        let mut found = Vec::new();
        self.visit(&address.to_string(), own, options, |location, entry| {
            if entry.address() == address.clone().into() {
                found.extend(Excerpt::of(entry).map(|excerpt| (location.to_owned(), excerpt)));
            }
        });
        found
    }

    /// Notes that a state may get this entry, so that no other state of the run gets its object too.
    pub fn claim(&self, excerpt: &Excerpt, own: &StateHandle) {
        if let Some(id) = excerpt.id.clone() {
            let mut claimed = self.claimed.lock().unwrap_or_else(PoisonError::into_inner);
            claimed.entry(id).or_default().push((own.location.clone(), excerpt.clone()));
        }
    }

    /// The location of another state for which this run has found the object of `entry`.
    pub fn claimant_of(&self, entry: Instance, own: &StateHandle) -> Option<String> {
        let claimed = self.claimed.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |excerpt: &Excerpt| {
            excerpt.with(|_, other| Ok(sameness(entry, other, Within::TwoStates) == Sameness::Same))
        };
        let mut others =
            claimed.get(&*entry.real_id()?)?.iter().filter(|(location, _)| *location != own.location);
        others.find(|(_, excerpt)| is_same(excerpt).unwrap_or(false)).map(|(location, _)| location.clone())
    }

    /// The location of another state that manages the object of `entry`.
    pub fn owner_of(&self, entry: Instance, own: &StateHandle, options: &RunOptions) -> Option<String> {
        let mut owner = None;
        self.visit(&entry.real_id()?, own, options, |location, other| {
            if sameness(entry, other, Within::TwoStates) == Sameness::Same {
                owner = Some(location.to_owned());
            }
        });
        owner
    }
}
