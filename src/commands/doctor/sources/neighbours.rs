//! The other states of a run.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;

use crate::address::InstanceAddress;
use crate::backend::{StateArg, StateHandle};
use crate::base::distinct;
use crate::commands::request::by_directory;
use crate::run::{RunOptions, StateRun};
use crate::state::{Excerpt, Instance, Sameness, State, Within, sameness};

/// The states of a run. They are read only if a plan creates something.
#[derive(Default)]
pub struct Neighbours {
    /// The location of each state, and the argument that names it.
    states: Mutex<Vec<(String, StateArg)>>,
    /// The positions of the states that have each address, and each id.
    index: OnceLock<HashMap<String, Vec<usize>>>,
}

/// Calls `look` with each managed entry of a state. One that cannot be read fails in its own turn.
fn each_entry(arg: &StateArg, options: &RunOptions, look: impl FnMut(Instance)) {
    let read = || -> Result<()> {
        let snapshot = options.read_state(&mut options.one_state(arg)?)?;
        let text = State::decode(&snapshot.bytes)?;
        State::parse(&text)?
            .instances()
            .map(|(_, entry)| entry)
            .filter(|entry| !entry.resource.is_data)
            .for_each(look);
        Ok(())
    };
    _ = read();
}

impl Neighbours {
    pub fn note(&self, states: &[StateRun]) {
        let handles =
            states.iter().filter_map(|state| state.handle.as_ref()).filter(|handle| !handle.is_stream());
        let mut known = self.states.lock().unwrap_or_else(PoisonError::into_inner);
        // A session that starts again has only the states that have changed.
        if known.is_empty() {
            known.extend(handles.map(|handle| (handle.location.clone(), by_directory(handle))));
        }
    }

    /// Calls `look` with each entry of each other state that has `key`, which is an address or an id.
    fn visit(
        &self,
        key: &str,
        own: &StateHandle,
        options: &RunOptions,
        mut look: impl FnMut(&str, Instance),
    ) {
        let states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
        if states.len() < 2 {
            return;
        }
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (position, (_, arg)) in states.iter().enumerate() {
                each_entry(arg, options, |entry| {
                    for key in [Some(entry.address().to_string()), entry.real_id().map(String::from)]
                        .into_iter()
                        .flatten()
                    {
                        index.entry(key).or_default().push(position);
                    }
                });
            }
            index
        });
        for (location, arg) in
            distinct(index.get(key).into_iter().flatten()).into_iter().map(|position| &states[*position])
        {
            if *location != own.location {
                each_entry(arg, options, |entry| look(location, entry));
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
