//! The folder of backups and journal entries.
//!
//! Each state has a folder of its own, and each write one backup and one entry in it. No file is ever
//! shared or appended to, so runs on different states need no lock here.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::journal::FORMAT_VERSION;
use super::{Entry, EntryStatus, Write};
use crate::backend::{Source, location_of};
use crate::files::{Limit, folder_of, from_here, name_of, visible_entries, write_private};
use crate::json::read_versioned;
use crate::report::Backup;
use crate::text::{quoted, sha256, shell_line};
use crate::unix;

pub const FOLDER: &str = ".tfstate-fix";

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    folder: PathBuf,
    /// `--backup-dir`, as it was given.
    chosen: Option<PathBuf>,
}

/// A state's entries, oldest first.
#[derive(Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    pub unreadable: Vec<String>,
}

impl Store {
    pub fn of(source: &Source, backup_dir: Option<&Path>) -> Result<Self> {
        let file = source.backend.file().context("a state from a pipe has no backups")?;
        let root = backup_dir.map_or_else(|| Ok(folder_of(file).join(FOLDER)), resolve)?;
        // Relative, so that a project keeps its history when it is moved or checked out elsewhere.
        let route = pathdiff::diff_paths(file, &root).unwrap_or_else(|| file.to_owned());
        let name: String = name_of(file).trim_start_matches('.').chars().take(40).collect();
        let folder = root.join(format!("{name}-{}", &sha256(route.as_os_str().as_encoded_bytes())[..12]));
        Ok(Store { root, folder, chosen: backup_dir.map(Path::to_owned) })
    }

    pub fn location(&self) -> String {
        shown(&self.root)
    }

    fn backup_path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.tfstate.backup"))
    }

    fn entry_path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    /// An id begins with its number in this state's history, since clocks differ and go back.
    fn ids(&self) -> Result<Vec<(u64, String)>> {
        let files = if self.folder.exists() { visible_entries(&self.folder)? } else { Vec::new() };
        let numbered = |path: &PathBuf| {
            let id = name_of(path).strip_suffix(".json")?.to_owned();
            Some((id.split('-').next()?.parse().ok()?, id))
        };
        let mut ids: Vec<_> = files.iter().filter_map(numbered).collect();
        ids.sort();
        Ok(ids)
    }

    fn entry(&self, id: &str) -> Result<Entry> {
        let path = self.entry_path(id);
        let entry = read_versioned(&Limit::RECORD.read_text(&path)?, FORMAT_VERSION);
        Ok(Entry { id: id.to_owned(), ..entry.with_context(|| format!("cannot read {}", shown(&path)))? })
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

    /// The store that has the backup, and its whole id. `wanted` is an id, or a number in this state's history.
    ///
    /// A whole id is also found among other states' folders, which is where a state that was moved left it.
    pub fn find(&self, wanted: &str) -> Result<(Store, String)> {
        let is_wanted = |(number, id): &(u64, String)| id == wanted || wanted.parse() == Ok(*number);
        if let Some((_, id)) = self.ids()?.into_iter().find(is_wanted) {
            return Ok((self.clone(), id));
        }
        let folders = if self.root.is_dir() { visible_entries(&self.root)? } else { Vec::new() };
        for folder in folders.into_iter().filter(|folder| folder.is_dir()) {
            let other = Store { folder, ..self.clone() };
            if other.ids().is_ok_and(|ids| ids.iter().any(|(_, id)| id == wanted)) {
                return Ok((other, wanted.to_owned()));
            }
        }
        bail!(
            "there is no backup {} in {}; `tfstate-fix history` lists them",
            quoted(wanted),
            self.location()
        )
    }

    pub fn read_backup(&self, entry: &Entry) -> Result<Vec<u8>> {
        let bytes = Limit::STATE.read(&self.backup_path(&entry.id))?;
        ensure!(
            sha256(&bytes) == entry.before_sha256,
            "backup {} is damaged: its SHA-256 is not the one in the journal",
            entry.id
        );
        Ok(bytes)
    }

    fn create_folders(&self) -> Result<()> {
        // A folder of the user's own keeps its mode, and is not hidden from git as a whole.
        let is_ours = self.chosen.is_none() || !self.root.exists();
        for folder in [&self.root, &self.folder].into_iter().skip(usize::from(!is_ours)) {
            let ignore = folder.join(".gitignore");
            if !ignore.exists() {
                unix::create_private_folder(folder)?;
                write_private(&ignore, b"*\n")?;
                unix::sync_folder(folder_of(folder))?;
            }
        }
        Ok(())
    }

    /// Stores the backup, then the entry. The caller holds the state's lock.
    pub(super) fn begin(&self, write: &Write) -> Result<Entry> {
        self.create_folders().with_context(|| self.location())?;
        let number = self.ids()?.last().map_or(1, |(last, _)| last.saturating_add(1));
        let time = crate::clock::now();
        let random = uuid::Uuid::new_v4().simple().to_string();
        let entry = Entry {
            format_version: FORMAT_VERSION,
            id: format!("{number:04}-{}-{}", time.to_string().replace(['-', ':'], ""), &random[..6]),
            time,
            who: unix::who(),
            tool_version: env!("CARGO_PKG_VERSION").into(),
            status: EntryStatus::Started,
            state: write.source.location.clone(),
            before_sha256: sha256(&write.snapshot.bytes),
            after_sha256: sha256(write.text.as_bytes()),
            record: write.record.clone(),
        };
        let backup = write_private(&self.backup_path(&entry.id), &write.snapshot.bytes);
        let stored = backup.map_err(anyhow::Error::from).and_then(|()| self.save(&entry));
        stored.inspect_err(|_| self.abandon(&entry.id)).with_context(|| self.location())?;
        Ok(entry)
    }

    fn save(&self, entry: &Entry) -> Result<()> {
        Ok(write_private(
            &self.entry_path(&entry.id),
            (serde_json::to_string_pretty(entry)? + "\n").as_bytes(),
        )?)
    }

    pub(super) fn finish(&self, entry: &mut Entry) -> Result<()> {
        entry.status = EntryStatus::Written;
        self.save(entry)
    }

    /// For a write that certainly did not happen.
    pub(super) fn abandon(&self, id: &str) {
        _ = fs::remove_file(self.entry_path(id));
        _ = fs::remove_file(self.backup_path(id));
    }

    pub fn describe(&self, id: &str, state: &str) -> Backup {
        let mut undo =
            vec!["tfstate-fix".to_owned(), "restore".into(), state.into(), "--backup".into(), id.into()];
        undo.extend(self.chosen.iter().map(|folder| format!("--backup-dir={}", folder.display())));
        Backup { id: id.to_owned(), location: shown(&self.backup_path(id)), undo: shell_line(&undo) }
    }
}

/// An absolute path without links, for a folder that may not exist yet.
fn resolve(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    Ok(existing.canonicalize()?.join(folder.strip_prefix(existing)?).components().collect())
}

fn shown(path: &Path) -> String {
    location_of(&from_here(path))
}
