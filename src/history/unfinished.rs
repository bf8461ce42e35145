//! The record of a move between states that has been started and not finished, in format 1.
//!
//! It lies beside the journal of each of the two states, from before the first write until after the last.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::store::History;
use super::stored_state::StoredState;
use crate::backend::{Snapshot, StateHandle};
use crate::base::{Limit, decode, portable_text};
use crate::json::stored;
use crate::sys;

const PREFIX: &str = "unfinished-";

/// A move between states that may have been cut short.
#[derive(Clone, Serialize, Deserialize)]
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
    /// The checksum that the state which has this record had when the move began.
    pub before_sha256: String,
    /// The id of the run that began the move.
    #[serde(rename = "run_id", default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The other states of the move. Their paths start at the directory of the state that has this record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<StoredState>,
    /// The name under which it was read.
    #[serde(skip)]
    name: String,
}

/// The error for a record that is there, and cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("a move may be unfinished, but {0} cannot be read")]
pub struct UnreadableMove(String);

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
            before_sha256: String::new(),
            run: None,
            peers: Vec::new(),
            name: String::new(),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        match stored::format_version(text)? {
            1 => stored::read_known_parts(text),
            other => Err(stored::unknown_version(other)),
        }
    }

    /// The same record, for another state of the move, which does not have it yet.
    pub fn unstored(&self) -> Self {
        UnfinishedMove { name: String::new(), ..self.clone() }
    }

    /// Whether it was read from a history, and is not yet to be written.
    pub fn is_stored(&self) -> bool {
        !self.name.is_empty()
    }

    /// What to tell whoever comes across it in `history`.
    pub fn warning(&self, history: &History) -> String {
        let UnfinishedMove { time, who, directory, command, from, to, .. } = self;
        format!(
            "a move from {from} to {to} is unfinished, so some resources may be in both. {who} started it \
             at {time}. Do not apply either configuration until it is finished. To finish it, run \
             `{command}` in {directory}. If you have sorted it out in another way, delete {}",
            history.storage.describe(&self.name)
        )
    }
}

fn move_name(folder: &str, request: &str) -> String {
    let name = String::from_iter(request.chars().filter(char::is_ascii_alphanumeric).take(12));
    format!("{folder}/{PREFIX}{name}.json")
}

impl History {
    pub fn unfinished_moves(&self) -> Result<Vec<UnfinishedMove>> {
        let mut names = Vec::from_iter(self.files()?);
        names.retain(|name| {
            name.rsplit('/').next().is_some_and(|file| file.starts_with(PREFIX) && file.ends_with(".json"))
        });
        names.sort();
        let read = |name: &String| {
            let record = UnfinishedMove::parse(&decode(&self.storage.read(name, Limit::RECORD)?)?)?;
            anyhow::Ok(UnfinishedMove { name: name.clone(), ..record })
        };
        names
            .iter()
            .map(|name| read(name).with_context(|| UnreadableMove(self.storage.describe(name))))
            .collect()
    }

    pub fn start_move(&self, started: &UnfinishedMove, handle: &StateHandle, old: &Snapshot) -> Result<()> {
        let text = serde_json::to_string_pretty(&UnfinishedMove {
            before_sha256: old.sha256().into(),
            ..started.clone()
        })? + "\n";
        self.storage.write(
            &move_name(&self.folders[0], &started.request),
            text.as_bytes(),
            &handle.backend.provenance().encryption,
        )
    }

    pub fn end_move(&self, record: &UnfinishedMove) {
        let own = move_name(&self.folders[0], &record.request);
        self.storage.remove(if record.name.is_empty() { &own } else { &record.name });
    }
}
