//! The way from the bytes of a state to those that replace them.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use super::{Draft, State, Work};
use crate::json::{Splice, pieces, splice};

/// A checked new version of a state. It holds only what differs, so that a large state is not in memory twice.
#[derive(Default)]
pub struct Patch {
    /// A text that takes the place of the state as a whole.
    replacement: Option<String>,
    /// The edits, in layers. Each layer applies to the result of the one before.
    layers: Vec<Vec<Splice>>,
    /// Whether an object may come, go, move or be tainted. False if only values change.
    pub changes_objects: bool,
    /// The lineage of the result.
    pub lineage: Option<String>,
    /// The serial of the state that is replaced. `None` if that cannot be read.
    pub serial_before: Option<u64>,
    pub serial_after: u64,
}

impl Patch {
    /// A patch that puts the state `text`, under a new serial, in place of whatever is there.
    pub fn replacing(serial_before: Option<u64>, mut text: String, serial: u64) -> Result<Self> {
        // Changed in place, since the text may be large.
        let splice = State::parse(&text)?.serial_splice(serial);
        text.reserve_exact(splice.text.len());
        text.replace_range(splice.span, &splice.text);
        let lineage = {
            let result = State::parse(&text)?;
            ensure!(result.serial == serial, "the restored state failed its check");
            result.lineage.map(Cow::into_owned)
        };
        Ok(Patch {
            replacement: Some(text),
            layers: Vec::new(),
            changes_objects: true,
            lineage,
            serial_before,
            serial_after: serial,
        })
    }

    /// Makes this a patch that creates a state, where it was made for the [`State::blank`] text.
    pub fn start_from(&mut self, blank: String) {
        self.serial_before = None;
        self.replacement = (!self.is_empty()).then_some(blank);
    }

    pub fn is_empty(&self) -> bool {
        self.layers.is_empty() && self.replacement.is_none()
    }

    /// Adds edits on whose result more will be made, and gives the text of that result.
    pub fn push(&mut self, state: &State, draft: &Draft) -> Result<String> {
        Work::Restructure.check(state)?;
        self.changes_objects |= draft.changes_objects();
        splice(state.text, self.layers.push_mut(draft.checked_splices(state, state.serial)?))
    }

    /// Adds the last edits and the next serial, unless nothing changes at all.
    pub fn finish(&mut self, state: &State, draft: &Draft) -> Result<()> {
        self.lineage = state.lineage.as_deref().map(str::to_owned);
        (self.serial_before, self.serial_after) = (Some(state.serial), state.serial);
        if self.is_empty() && draft.is_empty() {
            return Ok(());
        }
        self.serial_after = state.next_serial()?;
        Work::Patch.check(state)?;
        self.changes_objects |= draft.changes_objects();
        self.layers.push(draft.checked_splices(state, self.serial_after)?);
        Ok(())
    }

    /// Adds a patch that was made for `text`, the result of this one, and gives the new result. The serial is still
    /// raised only once.
    pub fn extend(&mut self, text: &str, next: Patch) -> Result<String> {
        let result = next.apply(text.as_bytes(), |pieces| pieces.concat())?;
        if self.is_empty() {
            *self = next;
            return Ok(result);
        }
        Work::Restructure.check_size(result.len())?;
        self.changes_objects |= next.changes_objects;
        self.layers.extend(next.layers);
        splice(&result, self.layers.push_mut(vec![State::parse(&result)?.serial_splice(self.serial_after)]))
    }

    /// The whole new text. `bytes` must be the state for which this patch was made.
    pub fn result(&self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        match &self.replacement {
            Some(text) if self.layers.is_empty() => Ok(text.into()),
            _ => self.apply(bytes, |pieces| pieces.concat().into()),
        }
    }

    /// Calls `use_pieces` with the new text in pieces. `bytes` must be the state for which this patch was made.
    pub fn apply<R>(&self, bytes: &[u8], use_pieces: impl FnOnce(Vec<&str>) -> R) -> Result<R> {
        let mut text = match &self.replacement {
            Some(text) => Cow::Borrowed(text.as_str()),
            None => State::decode(bytes)?.text,
        };
        let (last, earlier) = self.layers.split_last().unzip();
        for layer in earlier.unwrap_or_default() {
            text = splice(&text, layer)?.into();
        }
        Ok(use_pieces(pieces(&text, last.map_or(&[], Vec::as_slice))?))
    }
}
