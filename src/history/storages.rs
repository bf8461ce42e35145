//! Several places for backups as one, so that what earlier releases kept elsewhere is still found.

use std::sync::Arc;

use anyhow::Result;

use super::storage::BackupStorage;
use crate::backend::{Encryption, Provenance};
use crate::base::Limit;

/// What ends the position of a storage at the start of a name. No real name has it.
const SEPARATOR: char = '\0';

/// A storage that is made of others. A name in any but the first starts with the position of its storage.
pub struct Storages(pub Vec<Arc<dyn BackupStorage>>);

/// The name that a file or a folder of the storage at this position has among [`Storages`].
pub fn name_in(position: usize, name: &str) -> String {
    if position == 0 { name.into() } else { format!("{position}{SEPARATOR}{name}") }
}

impl Storages {
    /// The position of the storage that has a name, and the name there.
    fn split<'n>(&self, name: &'n str) -> (usize, &'n str) {
        name.split_once(SEPARATOR)
            .and_then(|(position, rest)| Some((position.parse().ok()?, rest)))
            .unwrap_or((0, name))
    }

    fn at<'n>(&self, name: &'n str) -> (&dyn BackupStorage, &'n str) {
        let (position, name) = self.split(name);
        (&*self.0[position], name)
    }
}

impl BackupStorage for Storages {
    fn list(&self, folder: Option<&str>) -> Result<Vec<String>> {
        let (wanted, mut names) = (folder.map(|folder| self.split(folder)), Vec::new());
        for (position, storage) in self.0.iter().enumerate() {
            if wanted.is_none_or(|(wanted, _)| wanted == position) {
                names.extend(
                    storage
                        .list(wanted.map(|(_, folder)| folder))?
                        .iter()
                        .map(|name| name_in(position, name)),
                );
            }
        }
        Ok(names)
    }

    fn read(&self, name: &str, limit: Limit) -> Result<Vec<u8>> {
        let (storage, name) = self.at(name);
        storage.read(name, limit)
    }

    fn write(&self, name: &str, bytes: &[u8], encryption: &Encryption) -> Result<()> {
        let (storage, name) = self.at(name);
        storage.write(name, bytes, encryption)
    }

    fn remove(&self, name: &str) {
        let (storage, name) = self.at(name);
        storage.remove(name);
    }

    fn describe(&self, name: &str) -> String {
        let (storage, name) = self.at(name);
        storage.describe(name)
    }

    fn check(&self, provenance: &Provenance) -> Result<Option<&'static str>> {
        self.0[0].check(provenance)
    }
}
