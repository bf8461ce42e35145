//! One state's backups and journal entries.
//!
//! Each state has a folder, and each write one backup and one entry in it. No file is ever
//! shared or appended to, so runs on different states need no lock here, and a bucket serves as well as a disk.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::owner::{Owner, Shelf};
use super::place::OpenPlace;
use super::storage::BackupStorage;
use super::storages::{Storages, name_in};
use super::{BackupPlace, Entry, older};
use crate::backend::{Provenance, Snapshot, StateHandle, StateResolver};
use crate::base::{Limit, journal_entry_at};
use crate::encryption::Codec;

/// The backups and the journal of one state.
#[derive(Clone)]
pub struct History {
    pub(super) storage: Arc<dyn BackupStorage>,
    /// The state's folders in the storage. New files go into the first.
    pub(super) folders: Vec<Folder>,
    pub(super) codec: Arc<Codec>,
    /// The flags that lead here again.
    pub flags: Vec<String>,
}

/// A folder in which a state has entries, and who the state is there.
#[derive(Clone)]
pub(super) struct Folder {
    pub name: String,
    pub owner: Owner,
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

impl History {
    pub fn of(handle: &StateHandle, place: &BackupPlace, resolver: &StateResolver) -> Result<Self> {
        let mut places = Vec::new();
        if place.is_user_folder_for(handle) {
            places.push(OpenPlace::of_user()?);
        } else {
            places.push(place.open(&handle.home, Some(handle), resolver)?);
        }
        for home in older::homes(place, handle) {
            let former = place.open(home, Some(handle), resolver)?;
            if former.origin.is_dir() && places.iter().all(|known| known.origin != former.origin) {
                places.push(former);
            }
        }
        let mut folders = Vec::<Folder>::new();
        for (position, OpenPlace { shelf, origin, .. }) in places.iter().enumerate() {
            let own = (&handle.identity, handle.native_location.as_ref().unwrap_or(&handle.location));
            let former = handle.directory_identity.as_ref().map(|identity| (identity, &handle.location));
            for (identity, location) in [own].into_iter().chain(former) {
                let owner = Owner { identity: identity.clone(), shelf: *shelf, lineage: None };
                for name in [owner.folder(location, origin)?, older::folder(&owner, location, origin)?] {
                    let name = name_in(position, &name);
                    if folders.iter().all(|known| known.name != name) {
                        folders.push(Folder { name, owner: owner.clone() });
                    }
                }
            }
        }
        let flags = places[0].flags.clone();
        let storage = Arc::new(Storages(places.into_iter().map(|place| place.storage).collect()));
        Ok(History { storage, folders, codec: handle.codec.clone(), flags })
    }

    /// The history of a state that is known to have this lineage. Without it, entries that other checkouts made are not found.
    pub fn of_lineage(mut self, lineage: Option<&str>) -> Self {
        for folder in &mut self.folders {
            folder.owner.lineage = lineage.map(Into::into);
        }
        self
    }

    pub fn is_in_bucket(&self) -> bool {
        self.folders[0].owner.shelf == Shelf::Bucket
    }

    /// Whether the state must be read to tell its entries from those of another.
    pub fn needs_lineage(&self) -> bool {
        self.folders.iter().any(|folder| !folder.owner.is_alone())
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
            files.extend(self.storage.list(Some(&folder.name))?);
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
        let all = in_order_of_writing(all);
        let mut standings = vec![(false, false); all.len()];
        for owner in self.folders.iter().map(|folder| &folder.owner) {
            let is_its = |entry: &Entry| {
                self.folders.iter().any(|folder| folder.name == entry.folder && folder.owner == *owner)
            };
            let (positions, entries): (Vec<_>, Vec<_>) =
                all.iter().enumerate().filter(|(_, entry)| is_its(entry)).unzip();
            let is_presumed = older::presumed_of(owner, &entries);
            for (position, is_proven) in positions.into_iter().zip(owner.owns(&entries)) {
                standings[position] = (is_proven, is_presumed(&all[position]));
            }
        }
        for (standing, entry) in standings.into_iter().zip(all) {
            match standing {
                (true, _) => journal.entries.push(entry),
                (false, true) => {
                    journal.presumed.insert(entry.id.clone());
                    journal.entries.push(entry);
                }
                (false, false) => journal.others.push(entry),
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
        older::mask_addresses(entry, |entry| Ok(self.read_backup(entry)?.bytes));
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

    pub fn read_backup(&self, entry: &Entry) -> Result<Snapshot> {
        let name = entry.backup_name();
        let bytes = self.storage.read(&name, Limit::STATE).map_err(|error| match self.files() {
            Ok(files) if !files.contains(&name) => {
                anyhow!("backup {} has been deleted from {}", entry.id, self.location())
            }
            _ => error,
        })?;
        let backup = if entry.backup_encrypted && !bytes.is_empty() {
            let plain = self.codec.open(&bytes).with_context(|| format!("backup {}", entry.id))?;
            Snapshot::decrypted(plain, bytes.into())
        } else {
            bytes.into()
        };
        ensure!(
            backup.sha256() == entry.before_sha256,
            "backup {} is damaged: its SHA-256 is not the one in the journal",
            entry.id
        );
        Ok(backup)
    }
}

/// The journal entries among `files`, in order, each with its number and its id.
pub(super) fn numbered(files: &HashSet<String>) -> Vec<((u64, &str), &String)> {
    let mut all = Vec::from_iter(files.iter().filter_map(|name| Some((journal_entry_at(name)?, name))));
    all.sort();
    all
}

/// Entries that are in the order of their numbers, in the order in which they were written.
///
/// A state that was once named in two ways has two rows of numbers, which only their times can put together. Within one
/// row the numbers hold, since the clocks of those who write may differ.
fn in_order_of_writing(entries: Vec<Entry>) -> Vec<Entry> {
    let mut latest = HashMap::new();
    let mut timed = Vec::from_iter(entries.into_iter().map(|entry| {
        let time = latest.entry(entry.folder.clone()).or_insert(entry.time);
        *time = entry.time.max(*time);
        (*time, entry)
    }));
    let number = |entry: &Entry| entry.id.split('-').next().map(str::to_owned);
    if timed
        .windows(2)
        .any(|pair| pair[0].1.folder != pair[1].1.folder && number(&pair[0].1) == number(&pair[1].1))
    {
        timed.sort_by_key(|(time, _)| *time);
    }
    timed.into_iter().map(|(_, entry)| entry).collect()
}
