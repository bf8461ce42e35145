//! The backup and the journal entry of one write, from before the write to its end.

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::journal::FORMAT_VERSION;
use super::store::numbered;
use super::{Entry, EntryStatus, History, JournalTransfer, Record};
use crate::backend::{BackupReceipt, Content, Restamped, Snapshot, StateHandle};
use crate::base::{join, sha256};
use crate::sys::{self, command_line};

/// A write whose backup and journal entry are stored. Dropping it keeps both, and records an end that is not known.
pub struct PendingWrite<'a> {
    history: &'a History,
    handle: &'a StateHandle,
    entry: Entry,
    pub receipt: BackupReceipt,
}

/// A backup, as the user finds it again.
pub struct Backup {
    pub id: String,
    pub location: String,
    /// The command that undoes the write, if there is one.
    pub undo: Option<String>,
    /// Whether there was no state before the write.
    pub is_empty: bool,
}

/// The id of a write or a run. `last` is the highest number so far.
pub(super) fn next_id(last: Option<u64>, time: Timestamp) -> String {
    let number = last.map_or(1, |last| last.saturating_add(1));
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!("{number:04}-{}-{}", time.to_string().replace(['-', ':'], ""), &random[..6])
}

impl History {
    /// Stores the backup of `old`, and then the entry for replacing it with `new`.
    pub fn back_up<'a>(
        &'a self,
        handle: &'a StateHandle,
        old: &Snapshot,
        new: &Content,
        record: Record,
    ) -> Result<PendingWrite<'a>> {
        let provenance = handle.backend.provenance();
        self.check(&provenance)?;
        let time = sys::now();
        let files = self.files().with_context(|| self.location())?;
        let mut entry = Entry {
            folder: self.folders[0].name.clone(),
            format_version: FORMAT_VERSION,
            id: next_id(numbered(&files).last().map(|((number, _), _)| *number), time),
            time,
            who: sys::who(),
            tool_version: env!("CARGO_PKG_VERSION").into(),
            status: EntryStatus::Started,
            state: handle.location.clone(),
            owner: Some(self.folders[0].owner.mark()),
            encrypted: handle.is_encrypted,
            backup_encrypted: handle.is_encrypted || old.is_decrypted(),
            pulled: provenance.is_pulled,
            refused: false,
            before_sha256: String::new(),
            after_sha256: String::new(),
            record,
        };
        let back_up = || {
            // What was not stored encrypted may still hold secrets: it was pulled, is damaged, or is being encrypted now.
            let needs_sealing = entry.backup_encrypted && !old.is_decrypted() && !old.bytes.is_empty();
            let sealed = needs_sealing.then(|| self.codec.seal(&old.bytes)).transpose()?;
            let bytes = sealed.as_ref().map_or(&old.as_stored().bytes[..], String::as_bytes);
            self.storage.write(&entry.backup_name(), bytes, &provenance.encryption)?;
            self.store_patch(&entry, old, new, &provenance.encryption)
        };
        let (checksums, stored) = join(|| (old.sha256().into(), new.sha256()), back_up);
        (entry.before_sha256, entry.after_sha256) = checksums;
        let write = PendingWrite { history: self, handle, entry, receipt: BackupReceipt::issue() };
        if let Err(error) = stored.and_then(|()| write.save()) {
            write.abandon();
            return Err(error.context(self.location()));
        }
        Ok(write)
    }
}

impl PendingWrite<'_> {
    fn save(&self) -> Result<()> {
        let encryption = self.handle.backend.provenance().encryption;
        self.history.storage.write_record(&self.entry.name(), &self.entry, &encryption)
    }

    /// Removes the backup and the entry of a write that was never sent.
    pub fn abandon(self) {
        self.history.storage.remove(&self.entry.name());
        self.history.storage.remove(&self.entry.backup_name());
        self.history.storage.remove(&self.entry.patch_name());
    }

    pub fn mark_refused(mut self) {
        self.entry.refused = true;
        // Without the mark, the entry says only that the write was not confirmed, which is true too.
        _ = self.save();
    }

    /// Records that the state was written and read back, and gives its serial.
    pub fn mark_written(&mut self, restamped: Option<Restamped>) -> (u64, Result<()>) {
        let entry = &mut self.entry;
        entry.status = EntryStatus::Written;
        if let Some(Restamped { serial, lineage, sha256 }) = restamped {
            (entry.record.after_serial, entry.record.lineage, entry.after_sha256) = (serial, lineage, sha256);
        }
        (entry.record.after_serial, self.save())
    }

    pub fn backup(&self) -> Backup {
        let id = &self.entry.id;
        let backup = ["--backup".into(), id.clone()];
        let words =
            [&["restore".into()], &self.handle.arg.words()[..], &backup, &self.history.flags].concat();
        // What was not a state cannot be restored as one.
        let restore = self.entry.record.before_serial.map(|_| command_line(&words));
        // Restoring one side of a move would leave its resources in both states, or in neither.
        let undo = self.entry.record.transfer.as_ref().map_or(restore, JournalTransfer::undo);
        let location = self.history.backup_location(&self.entry);
        Backup { id: id.clone(), location, undo, is_empty: self.entry.before_sha256 == sha256(b"") }
    }
}
