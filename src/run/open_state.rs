//! A state as the load stage gives it to every proposer.

use std::cell::OnceCell;

use crate::base::Decoded;
use crate::state::{Remains, State, StateError};

/// The parsed state, or its damage. It is made once for each state of a run.
pub struct OpenState<'a> {
    bytes: &'a [u8],
    /// The encoding that the file's byte-order mark names, if it has one.
    pub byte_order_mark: Option<&'static str>,
    parsed: Result<State<'a>, StateError>,
    remains: OnceCell<Remains>,
}

impl<'a> OpenState<'a> {
    /// `text` is what [`State::decode`] made of `bytes`.
    pub fn new(bytes: &'a [u8], text: &'a Result<Decoded<'a>, StateError>) -> Self {
        let parsed = text.as_ref().map_err(Clone::clone).and_then(|text| State::parse(text));
        let byte_order_mark = text.as_ref().ok().and_then(|text| text.byte_order_mark);
        OpenState { bytes, byte_order_mark, parsed, remains: OnceCell::new() }
    }

    pub fn get(&self) -> Result<&State<'a>, StateError> {
        self.parsed.as_ref().map_err(Clone::clone)
    }

    /// What can still be read, if the state is damaged. Otherwise nothing.
    pub fn remains(&self) -> &Remains {
        self.remains
            .get_or_init(|| if self.parsed.is_ok() { Remains::default() } else { Remains::of(self.bytes) })
    }

    /// Whether it can be read, and [`State::is_blank`].
    pub fn is_blank(&self) -> bool {
        self.parsed.as_ref().is_ok_and(State::is_blank)
    }

    pub fn serial(&self) -> Option<u64> {
        self.parsed.as_ref().map_or_else(|_| self.remains().serial, |state| Some(state.serial))
    }

    /// The lineage that its copies must have. `None` if the state does not tell.
    pub fn lineage(&self) -> Option<&str> {
        match &self.parsed {
            Ok(_) if self.is_blank() => None,
            Ok(state) => state.lineage.as_deref(),
            Err(_) => self.remains().lineage.as_deref(),
        }
    }
}
