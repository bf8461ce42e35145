//! One state's backups and journal entries.
//!
//! Each state has a folder of its own, and each write one backup and one entry in it. No file is ever
//! shared or appended to, so runs on different states need no lock here, and a bucket serves as well as a disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::storage::{BackupStorage, InBucket, OnDisk};
use super::{Entry, Patched};
use crate::backend::{
    BackupBucket, Config, Identity, Place, Provenance, StateHandle, StateResolver, without_credentials,
};
use crate::base::{BACKUP_FOLDER, Limit, decode, journal_entry_at, name_of, portable, quoted, sha256};
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::sys;

/// Where the flags and the settings file put backups.
pub struct BackupPlace {
    /// `None` for the folder beside each state.
    pub dir: Option<Place>,
    /// The flag or the setting that gave `dir`.
    pub named_by: String,
    /// For a bucket, the settings that differ from the state's own.
    pub config: Config,
    /// Any run finds `dir` again in the settings above the state, so printed commands need no flag for it.
    pub is_found_above_state: bool,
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

/// The storage that a [`BackupPlace`] names.
pub(super) struct OpenPlace {
    pub storage: Arc<dyn BackupStorage>,
    /// The folder from which paths are counted.
    pub origin: PathBuf,
    /// The flags that lead here again, with the same state.
    pub flags: Vec<String>,
    /// The settings of a bucket that came from the state.
    pub inherited: Config,
}

impl BackupPlace {
    /// Without `--backup-dir`, the folder is in `home`.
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
                return Ok(OpenPlace { storage, origin: std::env::current_dir()?, flags, inherited });
            }
            Some(Place::Path(folder)) => (resolve(folder)?, !folder.exists()),
            Some(Place::Standard) => {
                bail!("--backup-dir takes a directory or a URL; for a directory named -, write ./-")
            }
            None => (resolve(home)?.join(BACKUP_FOLDER), true),
        };
        let storage = Arc::new(OnDisk { is_ours, root: root.clone() });
        Ok(OpenPlace { storage, origin: root, flags, inherited: Config::default() })
    }
}

impl History {
    pub fn of(handle: &StateHandle, place: &BackupPlace, resolver: &StateResolver) -> Result<Self> {
        let OpenPlace { storage, origin, flags, .. } = place.open(&handle.home, Some(handle), resolver)?;
        // Paths are relative, so that a project keeps its history when it is moved or checked out elsewhere.
        let route = |path: &Path| {
            portable(&pathdiff::diff_paths(path, &origin).unwrap_or_else(|| path.to_owned()))
                .into_os_string()
                .into_encoded_bytes()
        };
        let (name, identity) = match handle.directory_identity.as_ref().unwrap_or(&handle.identity) {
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

    pub(super) fn files(&self) -> Result<HashSet<String>> {
        Ok(self.storage.list(Some(&self.folder))?.into_iter().collect())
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
        let secrets = entry.record.patches.iter().any(is_unmasked).then(of_backup).flatten();
        let (is_known, secrets) = (secrets.is_some(), secrets.unwrap_or_default());
        for patch in &mut entry.record.patches {
            // Once the backup is deleted, any key may be a secret.
            let masked = match patch.address.split_once("[\"") {
                Some((start, _)) if !is_known => format!("{start}[…]"),
                _ => secrets.mask_keys(&patch.address),
            };
            patch.address = patch.masked_address.take().unwrap_or(masked);
            patch.paths = patch.paths.iter().map(|path| secrets.mask_keys(path)).collect();
        }
    }

    /// The ids of those entries whose backups are gone.
    pub fn deleted<'e>(&self, entries: &'e [Entry]) -> Result<Vec<&'e str>> {
        let files = self.files()?;
        Ok(entries
            .iter()
            .map(|entry| entry.id.as_str())
            .filter(|id| !files.contains(&self.backup_name(id)))
            .collect())
    }

    pub fn backup_location(&self, id: &str) -> String {
        self.storage.describe(&self.backup_name(id))
    }

    pub fn read_backup(&self, entry: &Entry) -> Result<Vec<u8>> {
        let name = self.backup_name(&entry.id);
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

/// An absolute path without links, for a folder that may not exist yet.
fn resolve(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    Ok(sys::real_path(existing)?.join(folder.strip_prefix(existing)?).components().collect())
}
