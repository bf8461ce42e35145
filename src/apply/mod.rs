//! Writing a state with a way back: backup, journal, commit and restore.

mod compare;
mod journal;
mod restore;
mod store;

use std::time::Duration;

use anyhow::{Context, Result};

pub use journal::{Entry, EntryStatus, Operation, Record};
pub use restore::Restore;
pub use store::{FOLDER, Store};

use crate::backend::{BackendError, Commit, Snapshot, Source};
use crate::report::Backup;

/// One write of one state.
pub struct Write<'a> {
    pub source: &'a Source,
    pub snapshot: &'a Snapshot,
    pub text: &'a str,
    pub record: Record,
}

impl Write<'_> {
    /// Nothing is written unless the backup and its journal entry are on disk.
    pub fn commit(
        &self,
        store: &Store,
        lock_timeout: Duration,
        on_wait: &dyn Fn(&str),
        warnings: &mut Vec<String>,
    ) -> Result<Backup> {
        let mut begun = None;
        let mut back_up = || {
            begun = Some(store.begin(self).context("cannot make a backup, so nothing was written")?);
            Ok(())
        };
        let mut commit = Commit { lock_timeout, back_up: &mut back_up, on_wait, warnings };
        let result = self.source.backend.commit(self.snapshot, self.text.as_bytes(), &mut commit);
        if let (Err(error), Some(entry)) = (&result, &begun)
            && !matches!(error.downcast_ref(), Some(BackendError::Unconfirmed))
        {
            store.abandon(&entry.id);
        }
        result?;
        let mut entry = begun.context("the backend wrote without a backup")?;
        if let Err(error) = store.finish(&mut entry) {
            warnings.push(format!("the state is written, but the journal could not record that: {error:#}"));
        }
        Ok(store.describe(&entry.id, &self.source.location))
    }
}
