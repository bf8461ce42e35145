//! A copy of a state, named by its id, as `list` and `show` look at it.

use std::path::Path;

use anyhow::{Context, Result};

use super::LaterSecrets;
use crate::backend::{StateArg, StateHandle};
use crate::history::{Copies, StateCopy, hidden_by};
use crate::redact::KnownSecrets;
use crate::run::{NamedCopy, RunOptions};
use crate::state::State;

/// Whether an argument is the id of a copy. A file of that name comes first.
pub fn is_copy_id(argument: &Path) -> bool {
    !NamedCopy::is_place(argument) && StateCopy::is_id(&argument.to_string_lossy())
}

impl LaterSecrets {
    /// What the present state, if it can be read, and the journal of `copies` show.
    pub(super) fn of(present: Option<&State>, copies: &Copies) -> Self {
        let known = present.map(KnownSecrets::of).unwrap_or_default();
        LaterSecrets { known, hidden: hidden_by(copies.entries.iter().chain(&copies.others)).into() }
    }
}

/// A handle that reads the copy of `owner` with this id.
pub fn open_copy(options: &RunOptions, owner: &StateArg, id: &str) -> Result<(StateHandle, LaterSecrets)> {
    let mut owner = options.one_state(owner)?;
    // The state may be lost, which is when its copies matter most.
    let present = options.read_state(&mut owner).unwrap_or_default();
    let text = State::decode(&present.bytes).ok();
    let state = text.as_ref().and_then(|text| State::parse(text).ok());
    let lineage = state.as_ref().filter(|state| !state.is_blank()).and_then(|state| state.lineage.as_deref());
    let mut copies = Copies::ours(&owner, options.history(&owner)?.of_lineage(lineage));
    copies.adopt(id)?;
    let found = copies.resolve(id).with_context(|| owner.location.clone())?;
    let later = LaterSecrets::of(state.as_ref(), &copies);
    Ok((owner.of_copy(&found.id, found.bytes), later))
}
