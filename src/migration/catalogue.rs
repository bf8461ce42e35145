//! The migrations of a run, in the order in which they run.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::{Migration, StorageCheck};
use crate::base::{FileSystem, join, name_of, quoted, suggestion};
use crate::hcl::Source;

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// The built-in migrations and those of the user.
#[derive(Default)]
pub struct Catalogue {
    pub migrations: Vec<Migration>,
}

impl Catalogue {
    /// The built-in migrations, then those of each folder.
    pub fn load(disk: &dyn FileSystem, folders: &[PathBuf]) -> Result<Self> {
        let mut catalogue = Catalogue::default();
        catalogue.add(BUILT_IN.iter().map(|(name, text)| Source::new(name, text)).collect())?;
        // Those that change the structure come first, so that all others make one pass over the instances.
        catalogue.migrations.sort_by_key(|migration| migration.structure().is_none());
        folders.iter().try_for_each(|folder| catalogue.add_folder(disk, folder))?;
        Ok(catalogue)
    }

    pub fn is_migration_file(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("hcl"))
    }

    pub fn number_of(file_name: &str) -> Option<u64> {
        file_name.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    pub fn add_folder(&mut self, disk: &dyn FileSystem, folder: &Path) -> Result<()> {
        let mut files = disk.files_in(folder)?;
        files.retain(|path| Catalogue::is_migration_file(path));
        ensure!(!files.is_empty(), "{} holds no migration: there is no .hcl file in it", folder.display());
        self.add(files.iter().map(|path| Source::read(disk, path)).collect::<Result<_>>()?)
    }

    fn add(&mut self, mut sources: Vec<Source>) -> Result<()> {
        sources.sort_by_cached_key(|source| {
            let name = name_of(Path::new(&*source.name));
            (Catalogue::number_of(&name).unwrap_or(u64::MAX), name)
        });
        let parse = |half: &[Source]| Vec::from_iter(half.iter().cloned().map(Migration::parse));
        let (first, second) = sources.split_at(sources.len() / 2);
        let (second, first) = join(|| parse(second), || parse(first));
        for new in first.into_iter().chain(second) {
            let new = new?;
            if let Ok(old) = self.get(&new.about.id) {
                bail!("{} and {} both have the id {}", old.source.name, new.source.name, new.about.id);
            }
            self.migrations.push(new);
        }
        Ok(())
    }

    pub fn get(&self, id: &str) -> Result<&Migration> {
        self.migrations.iter().find(|migration| migration.about.id == id).ok_or_else(|| {
            let hint = suggestion(id, self.migrations.iter().map(|migration| migration.about.id.as_str()));
            anyhow!("there is no migration {}{hint}; `tfstate-fix migrations list` names them", quoted(id))
        })
    }

    /// Fails unless `id` is that of a migration or of a check of the storage.
    pub fn check_id(&self, id: &str) -> Result<()> {
        if StorageCheck::all().any(|check| check.about().id == id) { Ok(()) } else { self.get(id).map(drop) }
    }

    pub fn choose(&self, only: &[String], skip: &[String]) -> Result<Vec<&Migration>> {
        only.iter().chain(skip).try_for_each(|id| self.check_id(id))?;
        if let Some(both) = only.iter().find(|id| skip.contains(id)) {
            bail!("{both} is named by both --only and --skip");
        }
        let is_chosen = |id| (only.is_empty() || only.contains(id)) && !skip.contains(id);
        Ok(self.migrations.iter().filter(|migration| is_chosen(&migration.about.id)).collect())
    }
}
