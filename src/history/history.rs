//! One state's backups and journal entries.
//!
//! Each state has a folder of its own, and each write one backup and one entry in it. No file is ever
//! shared or appended to, so runs on different states need no lock here, and a bucket serves as well as a disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::journal::FORMAT_VERSION;
use super::storage::{BackupStorage, InBucket, OnDisk};
use super::{Entry, EntryStatus, Write};
use crate::backend::{Config, Identity, Provenance, StateHandle, StateResolver, is_url, location_of};
use crate::base::{
    BACKUP_FOLDER, Limit, decode, join, journal_entry_at, name_of, quoted, sha256, shell_line,
};
use crate::report::Backup;
use crate::sys;

/// Where the flags and the team's settings put backups.
pub struct BackupPlace<'a> {
    pub dir: Option<&'a Path>,
    /// For a bucket, the settings that differ from the state's own.
    pub config: Config,
    pub resolver: &'a StateResolver,
}

#[derive(Clone)]
pub struct History {
    storage: Arc<dyn BackupStorage>,
    folder: String,
    /// The flags that lead here again.
    flags: Vec<String>,
}

/// A state's entries, oldest first.
#[derive(Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    pub unreadable: Vec<String>,
}

impl History {
    pub fn of(source: &StateHandle, place: &BackupPlace) -> Result<Self> {
        let mut flags = Vec::from_iter(place.dir.map(|dir| format!("--backup-dir={}", location_of(dir))));
        let (storage, origin): (Arc<dyn BackupStorage>, _) = match place.dir.filter(|dir| is_url(dir)) {
            Some(url) => {
                let (bucket, kind, prefix) =
                    place.resolver.backup_bucket(url, source, &place.config).context("--backup-dir")?;
                flags.extend(place.config.as_flags("--backup-config"));
                (Arc::new(InBucket { bucket, kind, prefix, url: location_of(url) }), std::env::current_dir()?)
            }
            None => {
                let root = resolve(place.dir.unwrap_or(&source.home))?;
                let root = if place.dir.is_some() { root } else { root.join(BACKUP_FOLDER) };
                (
                    Arc::new(OnDisk { is_ours: place.dir.is_none() || !root.exists(), root: root.clone() }),
                    root,
                )
            }
        };
        // Paths are relative, so that a project keeps its history when it is moved or checked out elsewhere.
        let route = |path: &Path| {
            pathdiff::diff_paths(path, &origin)
                .unwrap_or_else(|| path.to_owned())
                .into_os_string()
                .into_encoded_bytes()
        };
        let (name, identity) = match &source.identity {
            Identity::File(file) => (name_of(file), route(file)),
            Identity::Url(url) => (
                name_of(Path::new(&source.location))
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

    fn backup_name(&self, id: &str) -> String {
        format!("{}/{id}.tfstate.backup", self.folder)
    }

    fn entry_name(&self, id: &str) -> String {
        format!("{}/{id}.json", self.folder)
    }

    fn ids(&self) -> Result<Vec<(u64, String)>> {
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

    /// Stores the backup, then the entry.
    pub(super) fn begin(&self, write: &Write) -> Result<Entry> {
        let provenance = write.source.backend.provenance();
        self.check(&provenance)?;
        let number =
            self.ids().with_context(|| self.location())?.last().map_or(1, |(last, _)| last.saturating_add(1));
        let time = sys::now();
        let random = uuid::Uuid::new_v4().simple().to_string();
        let id = format!("{number:04}-{}-{}", time.to_string().replace(['-', ':'], ""), &random[..6]);
        let back_up =
            || self.storage.write(&self.backup_name(&id), &write.snapshot.bytes, &provenance.encryption);
        let (after_sha256, backup) = join(|| write.content.sha256(), back_up);
        let entry = Entry {
            format_version: FORMAT_VERSION,
            id,
            time,
            who: sys::who(),
            tool_version: env!("CARGO_PKG_VERSION").into(),
            status: EntryStatus::Started,
            state: write.source.location.clone(),
            pulled: provenance.is_pulled,
            refused: false,
            before_sha256: write.snapshot.sha256().into(),
            after_sha256,
            record: write.record.clone(),
        };
        backup
            .and_then(|()| self.save(&entry, &provenance))
            .inspect_err(|_| self.abandon(&entry.id))
            .with_context(|| self.location())?;
        Ok(entry)
    }

    pub(super) fn save(&self, entry: &Entry, provenance: &Provenance) -> Result<()> {
        self.storage.write(
            &self.entry_name(&entry.id),
            (serde_json::to_string_pretty(entry)? + "\n").as_bytes(),
            &provenance.encryption,
        )
    }

    /// For a write that was never sent.
    pub(super) fn abandon(&self, id: &str) {
        self.storage.remove(&self.entry_name(id));
        self.storage.remove(&self.backup_name(id));
    }

    pub(super) fn describe(&self, entry: &Entry, source: &StateHandle) -> Backup {
        let command =
            ["tfstate-fix".to_owned(), "restore".into()].into_iter().chain(source.reference.words());
        let words: Vec<_> =
            command.chain(["--backup".into(), entry.id.clone()]).chain(self.flags.clone()).collect();
        // What was not a state cannot be restored as one.
        let undo = entry.record.before_serial.map(|_| shell_line(&words));
        Backup { id: entry.id.clone(), location: self.backup_location(&entry.id), undo }
    }
}

/// An absolute path without links, for a folder that may not exist yet.
fn resolve(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    Ok(existing.canonicalize()?.join(folder.strip_prefix(existing)?).components().collect())
}
