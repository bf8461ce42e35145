//! Writing a state with a way back: backup, journal, commit and restore.

mod compare;
mod damaged;
mod history;
mod journal;
mod restore;
mod storage;

use anyhow::{Context, Result};

pub use history::{BackupPlace, History};
pub use journal::{Entry, EntryStatus, Operation, Patched, Record};
pub use restore::Restore;

use crate::backend::{Aftermath, Commit, Content, Restamped, Snapshot, StateHandle, Wait};
use crate::report::Written;

/// One write of one state.
pub struct Write<'a> {
    pub source: &'a StateHandle,
    pub snapshot: &'a Snapshot,
    pub content: &'a Content<'a>,
    pub record: Record,
}

impl Write<'_> {
    /// Nothing is written unless the backup and its journal entry are stored.
    pub fn commit(&self, history: &History, wait: Wait, aftermath: &mut Aftermath) -> Result<Written> {
        let mut begun = None;
        let mut back_up = || {
            begun = Some(history.begin(self).context("cannot make a backup, so nothing was written")?);
            Ok(())
        };
        let backend = &self.source.backend;
        let result = backend.commit(
            self.snapshot,
            self.content,
            &mut Commit { wait, back_up: &mut back_up, aftermath },
        );
        if let Some(entry) = begun.as_ref().filter(|_| result.is_err() && !aftermath.is_sent) {
            history.abandon(&entry.id);
        }
        if let Some(entry) = begun.as_mut().filter(|_| aftermath.is_refused) {
            entry.refused = true;
            // Without the mark, the entry says only that the write was not confirmed, which is true too.
            _ = history.save(entry, &backend.provenance());
        }
        result?;
        let mut entry = begun.context("the backend wrote without a backup")?;
        entry.status = EntryStatus::Written;
        if let Some(Restamped { serial, lineage, sha256 }) = aftermath.stored.take() {
            (entry.record.after_serial, entry.record.lineage, entry.after_sha256) = (serial, lineage, sha256);
        }
        if let Err(error) = history.save(&entry, &backend.provenance()) {
            aftermath
                .warnings
                .push(format!("the state is written, but the journal could not record that: {error:#}"));
        }
        Ok(Written {
            serial: entry.record.after_serial,
            output: None,
            backup: Some(history.describe(&entry, self.source)),
        })
    }
}
