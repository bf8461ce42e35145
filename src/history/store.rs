//! One state's backups and journal entries.
//!
//! Each state has a folder, and each write one backup and one entry in it. No file is ever
//! shared or appended to, so runs on different states need no lock here, and a bucket serves as well as a disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::owner::{Owner, Shelf};
use super::storage::{BackupStorage, InBucket, OnDisk};
use super::{Entry, older};
use crate::backend::{
    BackupBucket, Config, Place, Provenance, StateHandle, StateResolver, without_credentials,
};
use crate::base::{BACKUP_FOLDER, Limit, distinct, journal_entry_at, sha256};
use crate::sys;

/// Where the flags and the settings file put backups.
pub struct BackupPlace {
    /// The directory or bucket, or `None` for the folder beside each state.
    pub dir: Option<Place>,
    /// The flag or the setting that gave `dir`.
    pub named_by: String,
    /// For a bucket, the settings that differ from the state's own.
    pub config: Config,
    /// Whether any run finds `dir` again in the settings above the state, so printed commands need no flag for it.
    pub is_found_above_state: bool,
}

/// The backups and the journal of one state.
#[derive(Clone)]
pub struct History {
    pub(super) storage: Arc<dyn BackupStorage>,
    /// The state's folders in the storage. New files go into the first.
    pub(super) folders: Vec<String>,
    pub(super) owner: Owner,
    /// The flags that lead here again.
    pub flags: Vec<String>,
}

/// A state's entries, oldest first.
#[derive(Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    /// The entries in its folder that are another state's, or may be.
    pub others: Vec<Entry>,
    /// The ids of the `entries` that nothing proves to be this state's.
    pub(super) presumed: HashSet<String>,
    pub unreadable: Vec<String>,
}

/// The storage that a [`BackupPlace`] names.
pub(super) struct OpenPlace {
    pub storage: Arc<dyn BackupStorage>,
    pub shelf: Shelf,
    /// The folder from which paths are counted.
    pub origin: PathBuf,
    /// The flags that lead here again, with the same state.
    pub flags: Vec<String>,
    /// The settings of a bucket that came from the state.
    pub inherited: Config,
}

impl BackupPlace {
    /// Opens the storage. Without `--backup-dir`, its folder is in `home`.
    pub(super) fn open(
        &self,
        home: &Path,
        handle: Option<&StateHandle>,
        resolver: &StateResolver,
    ) -> Result<OpenPlace> {
        let named = if self.is_found_above_state { None } else { self.dir.as_ref() };
        let flags = Vec::from_iter(named.map(|dir| format!("--backup-dir={}", dir.location())));
        let (root, is_ours) = match &self.dir {
            Some(Place::Url(url)) => {
                let about =
                    format!("the bucket for backups, {}, from {}", without_credentials(url), self.named_by);
                let BackupBucket { bucket, kind, prefix, inherited } =
                    resolver.backup_bucket(url, handle, &self.config).with_context(|| about.clone())?;
                let storage =
                    Arc::new(InBucket { bucket, kind, prefix, url: without_credentials(url), about });
                let flags = [flags, self.config.as_flags("--backup-config")].concat();
                let origin = std::env::current_dir()?;
                return Ok(OpenPlace { storage, shelf: Shelf::Bucket, origin, flags, inherited });
            }
            Some(Place::Path(folder)) => (resolve(folder)?, !folder.exists()),
            Some(Place::Standard) => {
                bail!("--backup-dir takes a directory or a URL; for a directory named -, write ./-")
            }
            None => (resolve(home)?.join(BACKUP_FOLDER), true),
        };
        let storage = Arc::new(OnDisk { is_ours, root: root.clone() });
        let shelf = if self.dir.is_some() { Shelf::Directory } else { Shelf::Beside };
        Ok(OpenPlace { storage, shelf, origin: root, flags, inherited: Config::default() })
    }
}

impl History {
    pub fn of(handle: &StateHandle, place: &BackupPlace, resolver: &StateResolver) -> Result<Self> {
        let OpenPlace { storage, shelf, origin, flags, .. } =
            place.open(&handle.home, Some(handle), resolver)?;
        let owner = Owner::of(handle, shelf);
        let folders =
            [owner.folder(&handle.location, &origin)?, older::folder(&owner, &handle.location, &origin)?];
        Ok(History { storage, folders: distinct(folders), owner, flags })
    }

    /// The history of a state that is known to have this lineage. Without it, entries that other checkouts made are not found.
    pub fn of_lineage(mut self, lineage: Option<&str>) -> Self {
        self.owner.lineage = lineage.map(Into::into);
        self
    }

    pub fn is_in_bucket(&self) -> bool {
        self.owner.shelf == Shelf::Bucket
    }

    /// Whether the state must be read to tell its entries from those of another.
    pub fn needs_lineage(&self) -> bool {
        !self.owner.is_alone()
    }

    pub fn location(&self) -> String {
        self.storage.describe("")
    }

    pub fn check(&self, provenance: &Provenance) -> Result<Option<&'static str>> {
        self.storage.check(provenance)
    }

    pub(super) fn files(&self) -> Result<HashSet<String>> {
        let mut files = HashSet::new();
        for folder in &self.folders {
            files.extend(self.storage.list(Some(folder))?);
        }
        Ok(files)
    }

    /// The entry that lies under this name.
    fn entry(&self, name: &str, id: &str) -> Result<Entry> {
        let entry = self.storage.read_record(name, Entry::parse);
        let entry = entry.with_context(|| format!("cannot read {}", self.storage.describe(name)))?;
        let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
        Ok(Entry { id: id.into(), folder: folder.into(), ..entry })
    }

    pub fn journal(&self) -> Result<Journal> {
        let (files, mut journal, mut all) = (self.files()?, Journal::default(), Vec::new());
        for ((_, id), name) in numbered(&files) {
            match self.entry(name, id) {
                Ok(entry) => all.push(entry),
                Err(error) => journal.unreadable.push(format!("{error:#}")),
            }
        }
        let is_presumed = older::presumed_of(&self.owner, &all);
        for (is_proven, entry) in self.owner.owns(&all).into_iter().zip(all) {
            if is_proven {
                journal.entries.push(entry);
            } else if is_presumed(&entry) {
                journal.presumed.insert(entry.id.clone());
                journal.entries.push(entry);
            } else {
                journal.others.push(entry);
            }
        }
        Ok(journal)
    }

    /// The entries of whichever folder has the backup with this whole id.
    pub(super) fn journal_with(&self, id: &str) -> Result<Vec<Entry>> {
        if journal_entry_at(&format!("/{id}.json")).is_none() {
            return Ok(Vec::new());
        }
        let files = HashSet::from_iter(self.storage.list(None)?);
        let all = numbered(&files);
        let Some((_, wanted)) = all.iter().find(|((_, found), _)| *found == id) else {
            return Ok(Vec::new());
        };
        let beside = all.iter().filter(|(_, name)| Path::new(name).parent() == Path::new(wanted).parent());
        beside.map(|((_, id), name)| self.entry(name, id)).collect()
    }

    /// Puts the addresses that may be shown in place of the true ones.
    pub fn mask_keys(&self, entry: &mut Entry) {
        older::mask_addresses(entry, |entry| self.read_backup(entry));
        for patch in &mut entry.record.patches {
            patch.address = patch.masked_address.take().unwrap_or_default();
        }
    }

    /// The ids of those entries whose backups are gone.
    pub fn deleted<'e>(&self, entries: &'e [Entry]) -> Result<Vec<&'e str>> {
        let files = self.files()?;
        let gone = entries.iter().filter(|entry| !files.contains(&entry.backup_name()));
        Ok(gone.map(|entry| entry.id.as_str()).collect())
    }

    pub fn backup_location(&self, entry: &Entry) -> String {
        self.storage.describe(&entry.backup_name())
    }

    pub fn read_backup(&self, entry: &Entry) -> Result<Vec<u8>> {
        let name = entry.backup_name();
        let bytes = self.storage.read(&name, Limit::STATE).map_err(|error| match self.files() {
            Ok(files) if !files.contains(&name) => {
                anyhow!("backup {} has been deleted from {}", entry.id, self.location())
            }
            _ => error,
        })?;
        ensure!(
            sha256(&bytes) == entry.before_sha256,
            "backup {} is damaged: its SHA-256 is not the one in the journal",
            entry.id
        );
        Ok(bytes)
    }
}

/// The journal entries among `files`, in order, each with its number and its id.
pub(super) fn numbered(files: &HashSet<String>) -> Vec<((u64, &str), &String)> {
    let mut all = Vec::from_iter(files.iter().filter_map(|name| Some((journal_entry_at(name)?, name))));
    all.sort();
    all
}

/// An absolute path without links, for a folder that may not exist yet.
fn resolve(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    Ok(sys::real_path(existing)?.join(folder.strip_prefix(existing)?).components().collect())
}
