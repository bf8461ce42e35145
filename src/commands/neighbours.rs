//! The other states of a run.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;

use crate::address::InstanceAddress;
use crate::backend::{StateArg, StateHandle, Workspaces, or_empty};
use crate::base::{distinct, some_of};
use crate::commands::request::by_directory;
use crate::run::RunOptions;
use crate::state::{Excerpt, Instance, Sameness, State, Within, digest_of, sameness};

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
    /// The positions of the states that have each address and each id, by its digest.
    holders: HashMap<u64, Vec<usize>>,
    /// What could not be read, as a report names it.
    unread: Mutex<Vec<String>>,
    /// The text of each state in which something has been looked up, since its other entries are likely to follow.
    texts: Vec<OnceLock<Option<String>>>,
}

fn name(handle: &StateHandle) -> (String, StateArg) {
    (handle.location.clone(), by_directory(handle))
}

/// The text of a state. `None` if it does not exist yet.
fn read(arg: &StateArg, options: &RunOptions) -> Result<Option<String>> {
    let mut handle = options.one_state(&StateArg { may_be_new: true, ..arg.clone() })?;
    let bytes = or_empty(options.read_state(&mut handle))?.bytes;
    Ok((!bytes.is_empty()).then(|| State::into_text(bytes)).transpose()?)
}

/// Calls `look` with each managed entry of a state.
fn each_entry(text: Option<&str>, look: impl FnMut(Instance)) -> Result<()> {
    let Some(state) = text.map(State::parse).transpose()? else { return Ok(()) };
    state.instances().map(|(_, entry)| entry).filter(|entry| !entry.resource.is_data).for_each(look);
    Ok(())
}

impl Neighbours {
    /// An import looks `in_workspaces` too: in the wrong workspace or environment, it would find the objects of the right one.
    pub fn note<'h>(&self, handles: impl Iterator<Item = &'h StateHandle>, in_workspaces: bool) {
        let handles = handles.filter(|handle| !handle.is_stream());
        // A session that starts again has only the states that have changed.
        self.named.get_or_init(|| (handles.map(name).collect(), in_workspaces));
    }

    fn read_index(&self, options: &RunOptions) -> Index {
        let (mut states, in_workspaces) = self.named.get().cloned().unwrap_or_default();
        let (mut holders, mut unread) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        let directories = states.iter().filter(|(_, arg)| in_workspaces && arg.place.folder().is_some());
        let each = directories
            .flat_map(|(_, arg)| [arg.clone()].into_iter().chain(options.resolver.each_environment(arg)));
        let whole = |arg| StateArg { workspace: None, may_be_new: true, ..arg };
        let mut seen = HashSet::new();
        for directory in Vec::from_iter(each.map(whole)) {
            if !seen.insert(directory.words()) {
                continue;
            }
            let Ok(handles) = options.resolver.resolve(&directory, Workspaces::All) else {
                unread.push(format!("the workspaces of {}", directory.location()));
                continue;
            };
            for handle in handles {
                if states.iter().all(|(location, _)| *location != handle.location) {
                    states.push(name(&handle));
                }
            }
        }
        for (position, (location, arg)) in states.iter().enumerate() {
            let note = |entry: Instance| {
                for key in [digest_of(entry.address().to_string())].into_iter().chain(entry.id_digest()) {
                    holders.entry(key).or_default().push(position);
                }
            };
            if states.len() > 1
                && read(arg, options).and_then(|text| each_entry(text.as_deref(), note)).is_err()
            {
                unread.push(location.clone());
            }
        }
        Index { texts: vec![OnceLock::new(); states.len()], states, holders, unread: unread.into() }
    }

    /// Calls `look` with each entry of each other state that has `key`, which is the digest of an address or of an id.
    fn visit(&self, key: u64, own: &StateHandle, options: &RunOptions, mut look: impl FnMut(&str, Instance)) {
        let Index { states, holders, texts, unread } = self.index.get_or_init(|| self.read_index(options));
        for position in distinct(holders.get(&key).into_iter().flatten()) {
            let (location, arg) = &states[*position];
            if *location != own.location {
                let text = texts[*position].get_or_init(|| read(arg, options).ok().flatten());
                if text.is_none() || each_entry(text.as_deref(), |entry| look(location, entry)).is_err() {
                    unread.lock().unwrap_or_else(PoisonError::into_inner).push(location.clone());
                }
            }
        }
    }

    /// What is not checked because other states could not be read, if any has been looked in.
    pub fn unchecked(&self, own: &StateHandle) -> Option<String> {
        let unread = self.index.get()?.unread.lock().unwrap_or_else(PoisonError::into_inner);
        let unread = distinct(unread.iter().filter(|location| **location != own.location));
        (!unread.is_empty()).then(|| {
            format!(
                "whether another state manages these objects, since {} could not be read",
                some_of(unread)
            )
        })
    }

    /// The entries that other states have at an address, each with the location of its state.
    pub fn at(
        &self,
        address: &InstanceAddress,
        own: &StateHandle,
        options: &RunOptions,
    ) -> Vec<(String, Excerpt)> {
        let mut found = Vec::new();
        self.visit(digest_of(address.to_string()), own, options, |location, entry| {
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
        self.visit(entry.id_digest()?, own, options, |location, other| {
            if sameness(entry, other, Within::TwoStates) == Sameness::Same {
                owner = Some(location.to_owned());
            }
        });
        owner
    }
}
