//! Storing the record of an unfinished move beside each state's journal, from before its first write until after its last.

use anyhow::{Context, Result};

use super::{History, UnfinishedMove};
use crate::backend::{Snapshot, StateHandle};
use crate::json::stored;

const PREFIX: &str = "unfinished-";

/// The error for a record that is there, and cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("a move may be unfinished, but {0} cannot be read")]
pub struct UnreadableMove(String);

impl UnfinishedMove {
    /// The warning for whoever finds this record in `history`.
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
            let record = self.storage.read_record(name, stored::read_known_parts);
            let record = record.with_context(|| UnreadableMove(self.storage.describe(name)))?;
            Ok(UnfinishedMove { name: name.clone(), ..record })
        };
        names.iter().map(read).collect()
    }

    pub fn start_move(&self, started: &UnfinishedMove, handle: &StateHandle, old: &Snapshot) -> Result<()> {
        let record = UnfinishedMove { before_sha256: old.sha256().into(), ..started.clone() };
        let name = move_name(&self.folders[0].name, &started.request);
        self.storage.write_record(&name, &record, &handle.backend.provenance().encryption)
    }

    pub fn end_move(&self, record: &UnfinishedMove) {
        let new_name = move_name(&self.folders[0].name, &record.request);
        self.storage.remove(if record.name.is_empty() { &new_name } else { &record.name });
    }
}
