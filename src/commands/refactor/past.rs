//! What earlier runs have done of a run's actions.

use anyhow::{Context, Result};
use serde_json::json;

use super::Part;
use super::logic::Arrival;
use crate::backend::{Identity, StateHandle};
use crate::base::{folder_of, name_of, portable_text, sha256};
use crate::commands::Request;
use crate::history::{Entry, UnfinishedMove, older, standing};
use crate::model::ActionFileId;
use crate::run::Loaded;

/// What the journals of a run's states say about its actions.
#[derive(Default)]
pub struct Past {
    /// For each state, the writes that still stand. They are read only if the run has a use for them.
    writes: Vec<Vec<Entry>>,
    /// For each state, the name and the checksum of each file that has run on it, even if that was taken back.
    files: Vec<Vec<(String, String)>>,
    /// For each state, whether its journal outlives the checkout.
    is_lasting: Vec<bool>,
    /// For each state, the records of its unfinished moves.
    pub records: Vec<Vec<UnfinishedMove>>,
}

impl Past {
    pub fn read(parts: &[Part], all: &[Loaded]) -> Result<Self> {
        let (mut past, is_of_files) = (Past::default(), parts.iter().any(|part| part.file.is_some()));
        let is_joint = parts.iter().any(|part| !part.routes.is_empty());
        for loaded @ Loaded { handle, snapshot, .. } in all {
            let read = || -> Result<_> {
                let history = loaded.history()?;
                let records = history.unfinished_moves()?;
                let has_use = is_of_files || !records.is_empty();
                let writes = if has_use { history.writes(snapshot.sha256())? } else { Vec::new() };
                Ok((writes, records, history.is_in_bucket()))
            };
            let is_needed = (is_joint || is_of_files) && !handle.is_stream();
            let known = is_needed
                .then(read)
                .transpose()
                .with_context(|| format!("cannot tell what has been done to {} before", handle.location))?;
            let (writes, records, is_lasting) = known.unwrap_or_default();
            past.writes.push(standing(&writes).into_iter().cloned().collect());
            let files = writes.into_iter().flat_map(|entry| entry.record.files);
            past.files.push(files.map(|file| (file.name, file.sha256)).collect());
            past.is_lasting.push(is_lasting);
            past.records.push(records);
        }
        Ok(past)
    }

    /// The write with which a file was carried out on a state.
    pub fn run_of(&self, file: &ActionFileId, state: usize) -> Option<&Entry> {
        let has_file = |entry: &&Entry| {
            let mut files = entry.record.files.iter();
            files.any(|ran| ran.sha256 == file.sha256 && ran.addresses_sha256 == file.addresses_sha256)
        };
        self.writes[state].iter().find(has_file)
    }

    /// Whether the journal of a state would show it if this file were in effect there.
    pub fn can_tell(&self, file: &ActionFileId, state: usize) -> bool {
        let (name, known) = (name_of(&file.path), &self.files[state]);
        // A file that has been edited, if only in a comment, is not known by its checksum.
        let is_edited = known.iter().any(|(ran, sha256)| *ran == name && *sha256 != file.sha256);
        !is_edited && (self.is_lasting[state] || known.iter().any(|(_, sha256)| *sha256 == file.sha256))
    }

    /// The id of the run that began the move of a stored record.
    pub fn first_run(&self, record: &UnfinishedMove) -> Option<String> {
        let of_journal = || older::first_run(record, self.writes.iter().flatten());
        if record.is_stored() { record.run.clone().or_else(of_journal) } else { None }
    }

    pub fn record(&self, state: usize, request: &str) -> Option<&UnfinishedMove> {
        self.records[state].iter().find(|record| record.request == request)
    }

    pub fn arrival(&self, mv: &Request, part: &Part, all: &[Loaded], from: usize, to: usize) -> Arrival {
        let request = move_checksum(mv, part, all[from].handle, all[to].handle);
        let is_of_move = |entry: &&Entry| {
            entry.record.transfer.as_ref().is_some_and(|transfer| transfer.requests.contains(&request))
        };
        let written = self.writes[to].iter().rfind(is_of_move);
        // A file runs once, whereas the same `mv` may be meant anew.
        let is_resumed = if part.file.is_some() {
            written.is_some()
        } else {
            self.record(from, &request).or(self.record(to, &request)).is_some()
        };
        if !is_resumed {
            return Arrival::New;
        }
        let is_as_then = |record: &UnfinishedMove| {
            record.before_sha256 == all[from].snapshot.sha256()
                && written.is_some_and(|entry| entry.time >= record.time)
        };
        let trusts_id = self.record(from, &request).is_some_and(is_as_then);
        Arrival::Resumed { trusts_id, may_be_renamed: part.file.is_some() || trusts_id }
    }
}

/// The checksum by which a move between two states is known again, also in another checkout.
pub fn move_checksum(mv: &Request, part: &Part, from: &StateHandle, to: &StateHandle) -> String {
    let place = |handle: &StateHandle| match &handle.identity {
        Identity::File(file) => (Some(folder_of(file).to_owned()), name_of(file)),
        Identity::Workspace(folder, name) => (Some(folder.clone()), name.clone()),
        Identity::Url(_) | Identity::Stream(_) => (None, handle.location.clone()),
    };
    let ((from_folder, from), (to_folder, to)) = (place(from), place(to));
    let way = from_folder.zip(to_folder).and_then(|(from, to)| pathdiff::diff_paths(from, to));
    let way = way.map(|way| portable_text(&way));
    let what = match &part.file {
        Some(file) => json!([file.sha256, file.addresses_sha256]),
        None => json!(mv.words()),
    };
    sha256(json!([what, from, to, way]).to_string().as_bytes())
}
