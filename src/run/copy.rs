//! A state that is named as a file, a URL or the id of a copy, and that is only read.

use std::path::Path;

use anyhow::{Context, Result};

use super::RunOptions;
use crate::backend::{Place, Snapshot, StateArg, StateHandle, Wait, Workspaces};
use crate::history::Copies;
use crate::state::State;

/// The text of a whole state, and what it is called.
pub struct NamedCopy {
    pub name: String,
    pub text: String,
}

impl NamedCopy {
    /// Whether `name` names a state by itself, and not as the id of a copy.
    pub fn is_place(name: &Path) -> bool {
        !matches!(Place::parse(name), Place::Path(path) if !path.exists())
    }

    pub fn of(name: String, bytes: &[u8]) -> Result<Self> {
        let whole = || {
            State::decode(bytes).and_then(|text| State::parse(&text).map(drop).map(|()| text.into_owned()))
        };
        let text = whole().map_err(|error| {
            let hint = if error.is_damage() {
                ". `tfstate-fix doctor` finds the best way back for a damaged state"
            } else {
                ""
            };
            anyhow::anyhow!("{name}: {error}{hint}")
        })?;
        Ok(NamedCopy { name, text })
    }

    pub fn with_id(id: &str, copies: &Copies) -> Result<Self> {
        NamedCopy::of(copies.full_id(id), &copies.read_by_id(id)?)
    }
}

impl RunOptions {
    /// The one state that `arg` names.
    pub fn one_state(&self, arg: &StateArg) -> Result<StateHandle> {
        let mut handles =
            self.resolver.resolve(arg, Workspaces::One).with_context(|| arg.place.location())?;
        handles.pop().filter(|handle| !handle.is_listed).context("this command takes one state, not a prefix")
    }

    pub fn read_state(&self, handle: &mut StateHandle) -> Result<Snapshot> {
        handle
            .read(Wait { timeout: self.lock_timeout, on_start: &|_| () })
            .with_context(|| handle.location.clone())
    }

    pub fn copies<'h>(&self, handle: &'h StateHandle, serial: Option<u64>) -> Result<Copies<'h>> {
        Ok(Copies::of(handle, self.history(handle)?, serial))
    }
}
