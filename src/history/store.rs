//! One state's backups and journal entries.
//!
//! Each state has a folder of its own, and each write one backup and one entry in it. No file is ever
//! shared or appended to, so runs on different states need no lock here, and a bucket serves as well as a disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::storage::{BackupStorage, InBucket, OnDisk};
use super::{Entry, Patched};
use crate::backend::{Config, Identity, Place, Provenance, StateHandle, StateResolver, without_credentials};
use crate::base::{BACKUP_FOLDER, Limit, decode, journal_entry_at, name_of, quoted, sha256};
use crate::redact::KnownSecrets;
use crate::state::State;

/// Where the flags and the settings file put backups.
pub struct BackupPlace {
    /// `None` for the folder beside each state.
    pub dir: Option<Place>,
    /// For a bucket, the settings that differ from the state's own.
    pub config: Config,
}

/// The backups and the journal of one state.
#[derive(Clone)]
pub struct History {
    pub(super) storage: Arc<dyn BackupStorage>,
    pub(super) folder: String,
    /// The flags that lead here again.
    pub flags: Vec<String>,
}

/// A state's entries, oldest first.
#[derive(Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    pub unreadable: Vec<String>,
}

impl History {
    pub fn of(handle: &StateHandle, place: &BackupPlace, resolver: &StateResolver) -> Result<Self> {
        let mut flags =
            Vec::from_iter(place.dir.as_ref().map(|dir| format!("--backup-dir={}", dir.location())));
        let on_disk = |root: PathBuf, is_ours| (Arc::new(OnDisk { is_ours, root: root.clone() }) as _, root);
        let (storage, origin): (Arc<dyn BackupStorage>, _) = match &place.dir {
            Some(Place::Url(url)) => {
                let (bucket, kind, prefix) =
                    resolver.backup_bucket(url, handle, &place.config).context("--backup-dir")?;
                flags.extend(place.config.as_flags("--backup-config"));
                (
                    Arc::new(InBucket { bucket, kind, prefix, url: without_credentials(url) }),
                    std::env::current_dir()?,
                )
            }
            Some(Place::Path(folder)) => on_disk(resolve(folder)?, !folder.exists()),
            Some(Place::Standard) => {
                bail!("--backup-dir takes a directory or a URL; for a directory named -, write ./-")
            }
            None => on_disk(resolve(&handle.home)?.join(BACKUP_FOLDER), true),
        };
        // Paths are relative, so that a project keeps its history when it is moved or checked out elsewhere.
        let route = |path: &Path| {
            pathdiff::diff_paths(path, &origin)
                .unwrap_or_else(|| path.to_owned())
                .into_os_string()
                .into_encoded_bytes()
        };
        let (name, identity) = match &handle.identity {
            Identity::File(file) => (name_of(file), route(file)),
            Identity::Url(url) => (
                name_of(Path::new(&handle.location))
                    .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-"),
                url.clone().into_bytes(),
            ),
            Identity::Workspace(folder, name) => {
                (name.clone(), [route(folder), format!("\0{name}").into_bytes()].concat())
            }
            Identity::Stream(_) => bail!("a state from a pipe has no backups"),
        };
        let name: String = name.trim_start_matches('.').chars().take(40).collect();
        Ok(History { storage, folder: format!("{name}-{}", &sha256(&identity)[..12]), flags })
    }

    pub fn location(&self) -> String {
        self.storage.describe("")
    }

    pub fn check(&self, provenance: &Provenance) -> Result<Option<&'static str>> {
        self.storage.check(provenance)
    }

    pub(super) fn backup_name(&self, id: &str) -> String {
        format!("{}/{id}.tfstate.backup", self.folder)
    }

    pub(super) fn entry_name(&self, id: &str) -> String {
        format!("{}/{id}.json", self.folder)
    }

    pub(super) fn ids(&self) -> Result<Vec<(u64, String)>> {
        let names = self.storage.list(Some(&self.folder))?;
        let mut ids: Vec<_> = names
            .iter()
            .filter_map(|name| journal_entry_at(name))
            .map(|(number, id)| (number, id.to_owned()))
            .collect();
        ids.sort();
        Ok(ids)
    }

    fn entry(&self, id: &str) -> Result<Entry> {
        let name = self.entry_name(id);
        let read = || Entry::parse(&decode(&self.storage.read(&name, Limit::RECORD)?)?);
        Ok(Entry {
            id: id.to_owned(),
            ..read().with_context(|| format!("cannot read {}", self.storage.describe(&name)))?
        })
    }

    pub fn journal(&self) -> Result<Journal> {
        let mut journal = Journal::default();
        for (_, id) in self.ids()? {
            match self.entry(&id) {
                Ok(entry) => journal.entries.push(entry),
                Err(error) => journal.unreadable.push(format!("{error:#}")),
            }
        }
        Ok(journal)
    }

    /// The whole id of a backup, and the store of another state if that is where it lies.
    ///
    /// `wanted` is an id, or a number in this state's history. Another folder is where a moved state left it.
    pub fn find(&self, wanted: &str) -> Result<(String, Option<History>)> {
        let is_wanted = |(number, id): &(u64, String)| id == wanted || wanted.parse() == Ok(*number);
        if let Some((_, id)) = self.ids()?.into_iter().find(is_wanted) {
            return Ok((id, None));
        }
        let all = self.storage.list(None)?;
        let found = all
            .iter()
            .filter(|name| journal_entry_at(name).is_some_and(|(_, id)| id == wanted))
            .find_map(|name| name.rsplit_once('/'));
        let missing = || {
            format!(
                "there is no backup {} in {}; `tfstate-fix history` lists them",
                quoted(wanted),
                self.location()
            )
        };
        Ok((
            wanted.to_owned(),
            Some(History { folder: found.with_context(missing)?.0.to_owned(), ..self.clone() }),
        ))
    }

    /// Puts the addresses that may be shown in place of the true ones.
    pub fn mask_keys(&self, entry: &mut Entry) {
        // The first release did not record them, so its backup has to tell which keys are secret.
        let is_unmasked = |patch: &Patched| patch.masked_address.is_none() && patch.address.contains("[\"");
        let of_backup = || {
            let bytes = self.read_backup(entry).ok()?;
            Some(KnownSecrets::of(&State::parse(&State::decode(&bytes).ok()?).ok()?))
        };
        let secrets =
            entry.record.patches.iter().any(is_unmasked).then(of_backup).flatten().unwrap_or_default();
        for patch in &mut entry.record.patches {
            patch.address = patch.masked_address.take().unwrap_or_else(|| secrets.mask_keys(&patch.address));
            patch.paths = patch.paths.iter().map(|path| secrets.mask_keys(path)).collect();
        }
    }

    pub fn backup_location(&self, id: &str) -> String {
        self.storage.describe(&self.backup_name(id))
    }

    pub fn read_backup(&self, entry: &Entry) -> Result<Vec<u8>> {
        let bytes = self.storage.read(&self.backup_name(&entry.id), Limit::STATE)?;
        ensure!(
            sha256(&bytes) == entry.before_sha256,
            "backup {} is damaged: its SHA-256 is not the one in the journal",
            entry.id
        );
        Ok(bytes)
    }
}

/// An absolute path without links, for a folder that may not exist yet.
fn resolve(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    Ok(existing.canonicalize()?.join(folder.strip_prefix(existing)?).components().collect())
}
