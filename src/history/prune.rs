//! Deleting old backups. Their journal entries stay.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::store::Journal;
use super::{Entry, EntryStatus, History, RunRecord};
use crate::base::some_of;

impl Entry {
    /// Whether its backup is in the clear, although its state was encrypted then, or `is_encrypted` now.
    pub fn is_exposed(&self, is_encrypted: bool) -> bool {
        (self.encrypted || is_encrypted) && !self.backup_encrypted
    }
}

impl History {
    /// The entries from before `limit` whose backups may go. `runs` are all the runs on record.
    ///
    /// If the state `is_encrypted`, a backup that is in the clear may go even if it is the newest.
    pub fn prunable(&self, limit: Timestamp, runs: &[RunRecord], is_encrypted: bool) -> Result<Vec<Entry>> {
        let (Journal { mut entries, presumed, .. }, files) = (self.journal()?, self.files()?);
        // Another lineage is another state, even if it was once in this place.
        let last = entries.iter().rfind(|entry| entry.status == EntryStatus::Written);
        let lineage = last.and_then(|entry| entry.record.lineage.clone());
        entries.retain(|entry| {
            entry.record.lineage == lineage
                && (!presumed.contains(&entry.id) || entry.is_exposed(is_encrypted))
                && [entry.backup_name(), entry.patch_name()].iter().any(|name| files.contains(name))
        });
        // The newest backup stays, with those of later writes that were not confirmed.
        let newest = entries.iter().rposition(|entry| entry.status == EntryStatus::Written).unwrap_or(0);
        let kept = entries.split_off(newest);
        entries.extend(kept.into_iter().filter(|entry| entry.is_exposed(is_encrypted)));
        let undone = runs.iter().filter(|run| run.finished).filter_map(|run| run.undoes.as_ref());
        let undone = HashSet::<_>::from_iter(undone);
        let open = runs.iter().filter(|run| !run.finished && !undone.contains(&run.id));
        let needed = HashSet::<_>::from_iter(open.flat_map(|run| run.undoes.iter().chain([&run.id])));
        let limit = self.unfinished_moves()?.iter().map(|each| each.time).fold(limit, Timestamp::min);
        entries.retain(|entry| {
            entry.time < limit && entry.record.audit.run.as_ref().is_none_or(|run| !needed.contains(run))
        });
        Ok(entries)
    }

    pub fn prune(&self, entries: &[Entry]) -> Result<()> {
        let names =
            Vec::from_iter(entries.iter().flat_map(|entry| [entry.backup_name(), entry.patch_name()]));
        for name in &names {
            self.storage.remove(name);
        }
        let files = self.files()?;
        let left = names.iter().filter(|name| files.contains(*name));
        let left = Vec::from_iter(left.map(|name| self.storage.describe(name)));
        ensure!(left.is_empty(), "these could not be deleted: {}", some_of(left));
        Ok(())
    }
}
