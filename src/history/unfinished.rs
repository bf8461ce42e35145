//! The record of a move between states that has been started and not finished, in format 1.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StoredState;
use crate::base::portable_text;
use crate::sys;

/// A move between states that may have been cut short.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UnfinishedMove {
    pub format_version: u64,
    /// A checksum of what was asked for and of the two states, by which the same move is known again.
    pub request: String,
    pub time: Timestamp,
    pub who: String,
    /// The directory in which `command` was run.
    pub directory: String,
    pub command: String,
    pub from: String,
    pub to: String,
    /// The checksum of this record's state when the move began.
    pub before_sha256: String,
    /// The id of the run that began the move.
    #[serde(rename = "run_id", default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The other states of the move. Their paths start at the directory of the state that has this record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<StoredState>,
    /// The name of the file from which the record was read.
    #[serde(skip)]
    pub(super) name: String,
}

impl UnfinishedMove {
    pub fn new(request: String, command: String, from: String, to: String) -> Self {
        let directory = portable_text(&std::env::current_dir().unwrap_or_default());
        UnfinishedMove {
            format_version: 1,
            request,
            time: sys::now(),
            who: sys::who(),
            directory,
            command,
            from,
            to,
            ..UnfinishedMove::default()
        }
    }

    /// The same record, for another state of the move, which does not have it yet.
    pub fn unstored(&self) -> Self {
        UnfinishedMove { name: String::new(), ..self.clone() }
    }

    /// Whether the record was read from a history, and not made by this run.
    pub fn is_stored(&self) -> bool {
        !self.name.is_empty()
    }
}
