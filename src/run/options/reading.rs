//! A state that is named as a file, a URL or the id of a copy, and that is only read.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::RunOptions;
use crate::backend::{Place, Snapshot, StateArg, StateHandle, Wait, Workspaces};
use crate::encryption::{Codec, NoKey};
use crate::history::{Copies, FoundCopy, History};
use crate::run::open_state::OpenState;
use crate::state::{State, StateError, Work};

/// The text of a whole state, and what it is called.
pub struct NamedCopy {
    pub name: String,
    pub text: String,
}

/// The error for a state, or a copy of one, that is read outside the pipeline and is no state.
pub fn unreadable(name: &str, error: &StateError) -> anyhow::Error {
    let hint = if error.is_damage() {
        ". `tfstate-fix doctor` finds the best way back for a damaged state"
    } else {
        ""
    };
    anyhow::anyhow!("{name}: {error}{hint}")
}

impl NamedCopy {
    /// Whether `name` names a state by itself, and not as the id of a copy.
    pub fn is_place(name: &Path) -> bool {
        !matches!(StateArg::to(name).place, Place::Path(path) if !path.exists())
    }

    pub fn of(name: String, bytes: Vec<u8>) -> Result<Self> {
        Work::Compare.check_size(bytes.len()).with_context(|| name.clone())?;
        let text = State::into_text(bytes).map_err(|error| unreadable(&name, &error))?;
        let state = State::parse(&text).map_err(|error| unreadable(&name, &error))?;
        Work::Compare.check(&state).with_context(|| name.clone())?;
        Ok(NamedCopy { name, text })
    }

    pub fn with_id(id: &str, copies: &Copies) -> Result<Self> {
        let FoundCopy { id, bytes, .. } = copies.resolve(id)?;
        NamedCopy::of(id, bytes)
    }
}

impl RunOptions {
    /// The one state that `arg` names.
    pub fn one_state(&self, arg: &StateArg) -> Result<StateHandle> {
        let mut handles = self.resolver.resolve(arg, Workspaces::One).with_context(|| arg.location())?;
        handles.pop().filter(|handle| !handle.is_listed).context("this command takes one state, not a prefix")
    }

    pub fn read_state(&self, handle: &mut StateHandle) -> Result<Snapshot> {
        let wait = Wait { timeout: self.lock_timeout, on_start: &|_| () };
        handle.read(wait).with_context(|| handle.location.clone())
    }

    /// Reads a copy of a state. One that lies elsewhere has the key of that state, whose codec `of_state` gives.
    pub fn read_copy(
        &self,
        copy: &mut StateHandle,
        of_state: impl FnOnce() -> Option<Arc<Codec>>,
    ) -> Result<Snapshot> {
        let read = self.read_state(copy);
        let lacks_key = read.as_ref().is_err_and(|error| error.is::<NoKey>()) && !copy.is_stream();
        match lacks_key.then(of_state).flatten().filter(|codec| codec.settings().has_keys()) {
            Some(codec) => {
                copy.codec = codec;
                copy.read_again().with_context(|| copy.location.clone())
            }
            None => read,
        }
    }

    /// The history of a state that no proposer has loaded, and the state's serial where it was read.
    ///
    /// The state is read if `needs_serial`, or if its lineage must tell its entries from another state's. It may be lost.
    pub fn history_by_reading(
        &self,
        handle: &mut StateHandle,
        needs_serial: bool,
    ) -> Result<(History, Option<u64>)> {
        let history = self.history(handle)?;
        if !needs_serial && !history.needs_lineage() {
            return Ok((history, None));
        }
        let snapshot = self.read_state(handle).unwrap_or_default();
        let text = State::decode(&snapshot.bytes);
        let state = OpenState::new(&snapshot.bytes, &text);
        Ok((history.of_lineage(state.lineage()), state.serial()))
    }
}
