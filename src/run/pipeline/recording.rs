//! The record of a run, from its first backup to its end.

use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::Pipeline;
use crate::backend::{Encryption, without_credentials};
use crate::history::{Audit, Record, RunRecord, Runs};
use crate::model::Operation;
use crate::run::change_set::RecordedRun;
use crate::run::{ChangeSet, StateRun};
use crate::sys::{self, git};

/// What the writes of one run share.
pub struct Recording {
    operation: Operation,
    audit: Audit,
    run: Result<(Runs, RunRecord)>,
    encryption: Encryption,
    /// The result of storing the record, once that has been tried.
    saved: OnceLock<Result<()>>,
}

impl Recording {
    /// Stores the run's record, the first time that it is called. A write goes ahead without one.
    pub fn save_once(&self) {
        if let Ok((runs, record)) = &self.run {
            self.saved.get_or_init(|| runs.save(record, &self.encryption));
        }
    }

    /// The command that undoes the whole run, if the run has a record.
    pub fn undo_command(&self) -> Option<String> {
        self.run.as_ref().ok().map(|(runs, run)| runs.undo_command(run))
    }

    /// The journal's record of one write.
    pub fn record_of(&self, state: &StateRun) -> Record {
        let mut record = Record::of(self.operation, &state.proposal, &state.secrets, self.audit.clone());
        record.peers.clone_from(&state.peers);
        record.audit.reason = record.audit.reason.map(|reason| state.secrets.scrub(&reason));
        if let Some(transfer) = &mut record.transfer
            && !transfer.from.is_empty()
            && transfer.way_back.is_empty()
        {
            transfer.way_back.extend(self.undo_command());
        }
        record
    }
}

impl Pipeline<'_> {
    /// Makes the record of the run, and stores nothing yet.
    pub(super) fn start_recording(&self, changes: &ChangeSet) -> Recording {
        let states = match &changes.group {
            Some(group) => Vec::from_iter(group.order.iter().map(|index| &changes.states[*index])),
            None => Vec::from_iter(changes.states.iter().filter(|state| state.is_pending())),
        };
        let (handles, options) =
            (Vec::from_iter(states.iter().flat_map(|state| &state.handle)), self.options);
        let first = handles.first().copied();
        let start = || {
            let runs = Runs::of(&options.backups, first, &options.resolver)?;
            let mut record = match &changes.run {
                Some(earlier) => earlier.record.clone(),
                None => {
                    let is_remote = handles.iter().any(|handle| handle.file().is_none());
                    runs.start(
                        changes.operation.name,
                        changes.undoes.as_deref(),
                        changes.group.is_some(),
                        is_remote,
                    )?
                }
            };
            record.finished = false;
            runs.add_states(&mut record, handles.iter().map(|handle| &handle.arg));
            Ok((runs, record))
        };
        let run: Result<_> = start();
        let audit = Audit {
            run: run.as_ref().ok().map(|(_, record): &(Runs, RunRecord)| record.id.clone()),
            resumes: None,
            reason: options.reason.clone(),
            git_commit: first.and_then(|handle| git::commit(&handle.home)),
            ci_url: sys::ci_job_url()
                .map(|url| without_credentials(&url) + url.find('?').map_or("", |at| &url[at..])),
        };
        let encryption = first.map(|handle| handle.backend.provenance().encryption).unwrap_or_default();
        Recording { operation: changes.operation, audit, run, encryption, saved: OnceLock::new() }
    }

    pub(super) fn end_recording(&self, changes: &mut ChangeSet, recording: Recording) {
        let Recording { run, encryption, saved, .. } = recording;
        let written = changes.states.iter().filter(|state| state.is_written()).count();
        let has_written = written > 0;
        let end = || {
            let (runs, mut record) = run?;
            let is_stored = saved.into_inner().transpose()?.is_some();
            let has_entry = |state: &StateRun| {
                let journal = state.handle().and_then(|handle| self.options.history(handle)?.journal());
                journal.map_or(true, |journal| {
                    journal.entries.iter().any(|entry| entry.record.audit.run.as_ref() == Some(&record.id))
                })
            };
            let is_used = has_written
                || ((is_stored || changes.undoes.is_some()) && changes.states.iter().any(has_entry));
            if !is_used {
                is_stored.then(|| runs.remove(&record));
                return Ok(None);
            }
            record.written = record.written.max(written);
            record.finished = !changes.has_errors() || (changes.undoes.is_none() && changes.group.is_none());
            runs.save(&record, &encryption)?;
            let undo = runs.undo_command(&record);
            self.options.backups.note_run(&undo);
            Ok::<_, anyhow::Error>(Some(RecordedRun { undo, record }))
        };
        match end()
            .context("the run could not be recorded, so `undo` may not find it. `restore` undoes each state")
        {
            Ok(run) => changes.run = run,
            Err(error) => changes.warnings.extend(has_written.then(|| format!("{error:#}"))),
        }
    }
}
