//! The one resolver of copies: our backups, Terraform's own files, and the backend's older versions.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::writes::made;
use super::{Entry, EntryStatus, ErroredFile, History};
use crate::backend::{Snapshot, StateHandle, Version, location_of};
use crate::base::{Limit, folder_of, journal_entry_at, name_of, quoted};
use crate::sys;

/// The prefix that turns the id of a backup into the id of the state that replaced it.
const WRITTEN: &str = "written:";

/// The copies of one state, newest first.
pub struct Copies<'a> {
    pub(super) handle: &'a StateHandle,
    pub(super) history: History,
    /// The state's journal, oldest first.
    pub entries: Vec<Entry>,
    /// The entries in its folder that are another state's, or may be.
    pub others: Vec<Entry>,
    pub(super) all: Vec<StateCopy>,
    /// The places that could not be searched, and the journal entries that could not be read.
    pub unsearched: Vec<String>,
    /// Why the `errored.tfstate` among the copies may be another state's.
    pub errored_doubt: Option<String>,
}

/// One copy of a state.
#[derive(Clone)]
pub struct StateCopy {
    /// The id that `restore --from` takes. The id of a file is its path.
    pub id: String,
    pub kind: CopyKind,
    /// The last moment at which it is known to have been the state.
    pub time: Option<Timestamp>,
}

/// Who made a [`StateCopy`].
#[derive(Clone, Copy, PartialEq)]
pub enum CopyKind {
    Backup,
    /// The state as one of our writes left it.
    Written,
    TerraformBackup,
    Errored,
    Version,
}

impl StateCopy {
    /// Whether `name` is spelled like the id of a version, of a backup or of what replaced one.
    pub fn is_id(name: &str) -> bool {
        let backup = name.strip_prefix(WRITTEN).unwrap_or(name);
        Version::is_id(name)
            || backup.parse::<u64>().is_ok()
            || journal_entry_at(&format!("/{backup}.json")).is_some()
    }
}

/// A copy that has been read.
pub struct FoundCopy {
    /// The copy's whole id, also if it was asked for by a number.
    pub id: String,
    pub bytes: Vec<u8>,
    /// Whether it must not be stored in the clear.
    pub is_encrypted: bool,
    /// For a backup or what replaced one, the entry of that write.
    pub entry: Option<Entry>,
}

/// `FILE.backup`, and the `FILE.TIME.backup` that the `state` commands leave.
pub(super) fn terraform_backups(file: &Path) -> Vec<StateCopy> {
    let copy = |path: PathBuf| {
        let name = name_of(&path);
        let stamp = name.strip_prefix(&name_of(file))?.strip_suffix("backup")?.strip_prefix('.')?;
        if !stamp.chars().all(|c| c.is_ascii_digit() || c == '.') || !path.is_file() {
            return None;
        }
        // A checkout or a copy gives a file a new time, and leaves its name.
        let named =
            stamp.trim_end_matches('.').parse().ok().and_then(|second| Timestamp::from_second(second).ok());
        let copy = file_copy(&sys::from_here(&path), CopyKind::TerraformBackup);
        Some(StateCopy { time: named.or(copy.time), ..copy })
    };
    let beside = folder_of(file).read_dir().into_iter().flatten().flatten();
    beside.filter_map(|entry| copy(entry.path())).collect()
}

pub(super) fn file_copy(path: &Path, kind: CopyKind) -> StateCopy {
    let time = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.try_into().ok());
    StateCopy { id: location_of(path), kind, time }
}

impl<'a> Copies<'a> {
    /// The copies that are our own backups. Any other copy is still found by its id.
    pub fn ours(handle: &'a StateHandle, history: History) -> Self {
        let (entries, others, all, unsearched) = Default::default();
        let mut copies = Copies { handle, history, entries, others, all, unsearched, errored_doubt: None };
        if let Err(error) = copies.add_backups() {
            copies.unsearched.push(format!("the backups cannot be listed: {error:#}"));
        }
        copies
    }

    /// Adds the copies that others have made. `serial` is that of the state now, where it is known.
    pub fn with_all(mut self, serial: Option<u64>) -> Self {
        self.all.extend(self.handle.file().map(terraform_backups).unwrap_or_default());
        if let Some(ErroredFile { path, doubt }) = ErroredFile::of(self.handle) {
            self.all.push(file_copy(&path, CopyKind::Errored));
            self.errored_doubt = doubt;
        }
        let copy = |Version { id, time, .. }| StateCopy { id, kind: CopyKind::Version, time };
        match self.handle.backend.versions(serial) {
            Ok(versions) => self.all.extend(versions.into_iter().map(copy)),
            Err(error) => {
                self.unsearched.push(format!("the backend's older versions cannot be listed: {error:#}"))
            }
        }
        self.all.sort_by_key(|copy| Reverse(copy.time));
        self
    }

    fn add_backups(&mut self) -> Result<()> {
        let (journal, files) = (self.history.journal()?, self.history.files()?);
        let kept = journal.entries.iter().rev().filter(|entry| files.contains(&entry.backup_name()));
        // What each earlier write left is the backup of the next, or was replaced by Terraform.
        let last = kept.clone().find(|entry| entry.status == EntryStatus::Written);
        let last = last.filter(|entry| files.contains(&entry.patch_name()));
        let copy = |entry: &Entry, prefix, kind| StateCopy {
            id: format!("{prefix}{}", entry.id),
            kind,
            time: Some(entry.time),
        };
        self.all.extend(last.map(|entry| copy(entry, WRITTEN, CopyKind::Written)));
        self.all.extend(kept.map(|entry| copy(entry, "", CopyKind::Backup)));
        (self.entries, self.others, self.unsearched) = (journal.entries, journal.others, journal.unreadable);
        Ok(())
    }

    /// Where the backups are, as the user would find them.
    pub fn location(&self) -> String {
        self.history.location()
    }

    /// The writes that were made, or may have been, oldest first.
    pub fn writes(&self, current_sha256: &str) -> Vec<&Entry> {
        made(&self.entries, current_sha256)
    }

    /// The entry of a backup, by its id or its number, and also by the id of what replaced it.
    pub fn entry(&self, id: &str) -> Option<&Entry> {
        let id = id.strip_prefix(WRITTEN).unwrap_or(id);
        let number = |id: &str| id.split('-').next()?.parse::<u64>().ok();
        let has_number = |entry: &Entry| id.parse().is_ok_and(|wanted| number(&entry.id) == Some(wanted));
        self.entries.iter().rfind(|entry| entry.id == id || has_number(entry))
    }

    /// Takes in the journal that has the backup with this whole id, if that is filed under another state. A state that was
    /// moved has left its history there. Gives the backup's entry if so.
    pub fn adopt(&mut self, id: &str) -> Result<Option<Entry>> {
        let id = id.strip_prefix(WRITTEN).unwrap_or(id);
        if self.entry(id).is_some() {
            return Ok(None);
        }
        let mut theirs = self.history.journal_with(id)?;
        let Some(wanted) = theirs.iter().find(|entry| entry.id == id).cloned() else { return Ok(None) };
        theirs
            .retain(|entry| entry.record.lineage == wanted.record.lineage && self.entry(&entry.id).is_none());
        self.entries.splice(..0, theirs);
        self.entries.sort_by_key(|entry| entry.time);
        Ok(Some(wanted))
    }

    /// A copy, decrypted. `None` for one that turns out not to exist.
    pub(super) fn read(&self, copy: &StateCopy) -> Result<Option<Snapshot>> {
        let stored = match copy.kind {
            CopyKind::Version => self.handle.backend.read_version(&copy.id)?,
            CopyKind::TerraformBackup | CopyKind::Errored => {
                Some(sys::read(Path::new(&copy.id), Limit::STATE)?)
            }
            CopyKind::Backup | CopyKind::Written => {
                let Some(entry) = self.entry(&copy.id) else { return Ok(None) };
                let backup = self.history.read_backup(entry)?;
                let is_backup = copy.kind == CopyKind::Backup;
                return Ok(Some(if is_backup {
                    backup
                } else {
                    self.history.read_written(entry, &backup.bytes)?.into()
                }));
            }
        };
        stored.map(|bytes| self.handle.decode(bytes.into())).transpose()
    }

    /// Whether a copy was encrypted, and the state's own settings have not turned that off since.
    pub(super) fn is_encrypted(&self, id: &str, content: &Snapshot) -> bool {
        (content.is_decrypted() || self.entry(id).is_some_and(|entry| entry.encrypted))
            && self.handle.own_settings_ask() != Some(false)
    }

    /// The copy with this id. A backup is also known by its number.
    pub fn resolve(&self, id: &str) -> Result<FoundCopy> {
        let kind = match self.all.iter().find(|copy| copy.id == id) {
            Some(copy) => copy.kind,
            None if Version::is_id(id) => CopyKind::Version,
            None if id.starts_with(WRITTEN) => CopyKind::Written,
            None => CopyKind::Backup,
        };
        let content = self.read(&StateCopy { id: id.into(), kind, time: None })?.with_context(|| {
            let unsearched = String::from_iter(self.unsearched.first().map(|problem| format!(". But {problem}")));
            format!(
                "{} is neither a file nor a copy of this state; `tfstate-fix history --all` lists those{unsearched}",
                quoted(id)
            )
        })?;
        let entry = self.entry(id).cloned();
        let id = match (&entry, kind) {
            (Some(entry), CopyKind::Backup) => entry.id.clone(),
            (Some(entry), CopyKind::Written) => written_id(entry),
            _ => id.into(),
        };
        Ok(FoundCopy { is_encrypted: self.is_encrypted(&id, &content), id, bytes: content.bytes, entry })
    }

    /// Whether a copy can be written through the state's present route. A pulled one goes back only through the CLI.
    pub fn is_usable(&self, id: &str) -> bool {
        self.entry(id).is_none_or(|entry| !entry.pulled) || self.handle.takes_pulled_copies()
    }

    /// Each copy with its bytes, which are read only as far as the result is. Versions that repeat one are left out.
    pub fn contents(&self) -> impl Iterator<Item = (&StateCopy, Result<Snapshot>)> {
        self.contents_of(self.all.iter())
    }

    pub(super) fn contents_of<'c>(
        &'c self,
        copies: impl Iterator<Item = &'c StateCopy>,
    ) -> impl Iterator<Item = (&'c StateCopy, Result<Snapshot>)> {
        let mut seen = HashSet::new();
        copies.filter_map(|copy| Some((copy, self.read(copy).transpose()?))).filter(move |(copy, bytes)| {
            copy.kind != CopyKind::Version
                || bytes.as_ref().map_or(true, |bytes| seen.insert(bytes.sha256().to_owned()))
        })
    }
}

/// The id of the state as the write of `entry` left it.
pub fn written_id(entry: &Entry) -> String {
    format!("{WRITTEN}{}", entry.id)
}
