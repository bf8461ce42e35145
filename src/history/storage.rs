//! Where the files of a [`super::History`] lie: on disk, or in a bucket.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::backend::{Bucket, Encryption, Provenance, location_of};
use crate::base::{Limit, decode, folder_of, name_of};
use crate::json::stored;
use crate::sys::{self, from_here, visible_entries, write_private};

/// The place where backups and journal entries lie. Files are named `FOLDER/FILE`, with one folder for each state.
pub trait BackupStorage: Send + Sync {
    /// The files of one folder, or of all.
    fn list(&self, folder: Option<&str>) -> Result<Vec<String>>;
    fn read(&self, name: &str, limit: Limit) -> Result<Vec<u8>>;
    /// Stores a file, which is whole and durable once this returns.
    fn write(&self, name: &str, bytes: &[u8], encryption: &Encryption) -> Result<()>;
    fn remove(&self, name: &str);
    /// The path or URL of a file, as the user would find it. An empty name stands for the storage itself.
    fn describe(&self, name: &str) -> String;
    /// Fails if a backup here would be unfit, and otherwise says what the user should know about it.
    fn check(&self, provenance: &Provenance) -> Result<Option<&'static str>>;
}

impl dyn BackupStorage {
    /// Reads a journal entry, a patch, or the record of a run or a move. Each has had only format 1 so far.
    pub(super) fn read_record<T>(&self, name: &str, parse: fn(&str) -> Result<T>) -> Result<T> {
        parse_record(&self.read(name, Limit::RECORD)?, parse)
    }

    pub(super) fn write_record(
        &self,
        name: &str,
        record: &impl Serialize,
        encryption: &Encryption,
    ) -> Result<()> {
        self.write(name, (serde_json::to_string_pretty(record)? + "\n").as_bytes(), encryption)
    }
}

pub(super) fn parse_record<T>(bytes: &[u8], parse: fn(&str) -> Result<T>) -> Result<T> {
    let text = decode(bytes)?;
    match stored::format_version(&text)? {
        1 => parse(&text),
        other => Err(stored::unknown_version(other)),
    }
}

const PULLED: &str = "the backup is a pulled copy, not the stored bytes";

/// A folder of backups.
pub struct OnDisk {
    pub root: PathBuf,
    /// False for a folder of the user's own, which keeps its mode and is not hidden from git as a whole.
    pub is_ours: bool,
    /// Whether it has nothing to do with the current directory, and so is shown by its whole path.
    pub is_far: bool,
}

impl BackupStorage for OnDisk {
    fn list(&self, folder: Option<&str>) -> Result<Vec<String>> {
        let folders = match folder {
            Some(folder) => vec![self.root.join(folder)],
            None if self.root.is_dir() => visible_entries(&self.root)?,
            None => Vec::new(),
        };
        let mut names = Vec::new();
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            for file in visible_entries(folder)? {
                names.push(format!("{}/{}", name_of(folder), name_of(&file)));
            }
        }
        Ok(names)
    }

    fn read(&self, name: &str, limit: Limit) -> Result<Vec<u8>> {
        sys::read(&self.root.join(name), limit)
    }

    fn write(&self, name: &str, bytes: &[u8], _: &Encryption) -> Result<()> {
        let path = self.root.join(name);
        let mut folders =
            Vec::from_iter([&self.root, folder_of(&path)].into_iter().skip(usize::from(!self.is_ours)));
        // A crash may have left the .gitignore empty.
        folders.retain(|folder| !folder.join(".gitignore").metadata().is_ok_and(|file| file.len() > 0));
        for folder in &folders {
            sys::create_private_folder(folder)?;
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        write_private(&path, bytes)?;
        // The folders are synced last, since a sync waits for the new state, which is written at the same time.
        Ok(folders.iter().try_for_each(|folder| sys::sync_folder(folder_of(folder)))?)
    }

    fn remove(&self, name: &str) {
        _ = fs::remove_file(self.root.join(name));
    }

    fn describe(&self, name: &str) -> String {
        let path = self.root.join(name).components().collect::<PathBuf>();
        location_of(&if self.is_far { path } else { from_here(&path) })
    }

    fn check(&self, provenance: &Provenance) -> Result<Option<&'static str>> {
        let in_clear = "the state has an encryption key of its own, and its backup on this disk is in the \
                        clear; see --backup-dir";
        let of_key = provenance.encryption.has_own_key().then_some(in_clear);
        Ok(if provenance.is_pulled { Some(PULLED) } else { of_key })
    }
}

/// A prefix in a bucket, for backups.
pub struct InBucket {
    pub bucket: Arc<dyn Bucket>,
    pub kind: &'static str,
    /// The start of every key. It is empty, or ends in a slash.
    pub prefix: String,
    /// The prefix as a URL without credentials.
    pub url: String,
    /// The words for the bucket in an error.
    pub about: String,
}

impl InBucket {
    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

impl BackupStorage for InBucket {
    fn list(&self, folder: Option<&str>) -> Result<Vec<String>> {
        let prefix = folder.map_or(self.prefix.clone(), |folder| self.key(&format!("{folder}/")));
        let keys = self.bucket.list(&prefix).with_context(|| self.about.clone())?;
        Ok(keys.iter().filter_map(|(key, _)| key.strip_prefix(&self.prefix)).map(str::to_owned).collect())
    }

    fn read(&self, name: &str, _: Limit) -> Result<Vec<u8>> {
        let object = self.bucket.get(&self.key(name), None).with_context(|| self.about.clone())?;
        Ok(object.with_context(|| format!("{} does not exist", self.describe(name)))?.bytes)
    }

    fn write(&self, name: &str, bytes: &[u8], encryption: &Encryption) -> Result<()> {
        self.bucket.put(&self.key(name), bytes, encryption).with_context(|| self.about.clone())
    }

    fn remove(&self, name: &str) {
        _ = self.bucket.delete(&self.key(name));
    }

    fn describe(&self, name: &str) -> String {
        format!("{}/{name}", self.url.trim_end_matches('/'))
    }

    fn check(&self, Provenance { encryption, is_pulled, .. }: &Provenance) -> Result<Option<&'static str>> {
        ensure!(
            !encryption.has_own_key() || encryption.service == self.kind,
            "the state's {} encryption key cannot protect a backup in {}; choose a bucket of the same kind",
            encryption.service,
            self.url
        );
        Ok(is_pulled.then_some(PULLED))
    }
}
