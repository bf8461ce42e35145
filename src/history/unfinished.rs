//! The record of a move between states that has been started and not finished, in format 1.
//!
//! It lies beside the journal of each of the two states, from before the first write until after the last.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::History;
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
    /// That of the state beside which this lies, when the move began.
    pub before_sha256: String,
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
        }
    }

    fn parse(text: &str) -> Result<Self> {
        match stored::format_version(text)? {
            1 => stored::read_known_parts(text),
            other => Err(stored::unknown_version(other)),
        }
    }

    /// What to tell whoever comes across it in `history`.
    pub fn warning(&self, history: &History) -> String {
        let UnfinishedMove { time, who, directory, command, from, to, .. } = self;
        format!(
            "a move from {from} to {to} is unfinished, so some resources may be in both. {who} started it \
             at {time}. Do not apply either configuration until it is finished. To finish it, run \
             `{command}` in {directory}. If you have sorted it out in another way, delete {}",
            history.storage.describe(&history.move_name(&self.request))
        )
    }
}

impl History {
    fn move_name(&self, request: &str) -> String {
        let name = String::from_iter(request.chars().filter(char::is_ascii_alphanumeric).take(12));
        format!("{}/{PREFIX}{name}.json", self.folder)
    }

    pub fn unfinished_moves(&self) -> Result<Vec<UnfinishedMove>> {
        let names = self.storage.list(Some(&self.folder))?;
        let own = names.iter().filter(|name| {
            name.rsplit('/').next().is_some_and(|file| file.starts_with(PREFIX) && file.ends_with(".json"))
        });
        let read = |name: &String| UnfinishedMove::parse(&decode(&self.storage.read(name, Limit::RECORD)?)?);
        own.map(|name| read(name).with_context(|| UnreadableMove(self.storage.describe(name)))).collect()
    }

    pub fn start_move(&self, started: &UnfinishedMove, handle: &StateHandle, old: &Snapshot) -> Result<()> {
        let text = serde_json::to_string_pretty(&UnfinishedMove {
            before_sha256: old.sha256().into(),
            ..started.clone()
        })? + "\n";
        self.storage.write(
            &self.move_name(&started.request),
            text.as_bytes(),
            &handle.backend.provenance().encryption,
        )
    }

    pub fn end_move(&self, request: &str) {
        self.storage.remove(&self.move_name(request));
    }
}
