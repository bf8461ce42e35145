//! The migrations of a run, in the order in which they run.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::{Migration, StorageCheck};
use crate::base::{FileSystem, distinct, join, name_of, quoted, suggestion};
use crate::hcl::{MOST_TOKENS, Source};

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// The built-in migrations and those of the user.
#[derive(Default)]
pub struct Catalogue {
    pub migrations: Vec<Migration>,
}

impl Catalogue {
    /// Loads the migrations in the order of their phases. Within a phase, the built-in ones come first, and then those
    /// of each folder. The built-in ones lack their tests, which would slow down every start.
    pub fn load(disk: &dyn FileSystem, folders: &[PathBuf]) -> Result<Self> {
        let mut catalogue = Catalogue::default();
        let sources = BUILT_IN.iter().map(|(name, text)| Source::new(name, text));
        catalogue.add(sources.collect(), Migration::parse_without_tests)?;
        for migration in &mut catalogue.migrations {
            migration.is_built_in = true;
        }
        folders.iter().try_for_each(|folder| catalogue.add_folder(disk, folder))?;
        catalogue.migrations.sort_by_key(|migration| migration.properties.phase);
        Ok(catalogue)
    }

    /// With the tests of the built-in migrations.
    pub fn with_tests(mut self) -> Result<Self> {
        for migration in self.migrations.iter_mut().filter(|migration| migration.is_built_in) {
            migration.tests = Migration::parse(migration.source.clone())?.tests;
        }
        Ok(self)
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
        // A migration is in memory twice while it is compiled.
        let own = self.migrations.iter().filter(|migration| !migration.is_built_in);
        let (most, mut tokens) =
            (MOST_TOKENS / 2, own.map(|migration| migration.source.tokens()).sum::<usize>());
        let read = |path: &PathBuf| {
            let source = Source::read(disk, path)?;
            tokens += source.tokens();
            ensure!(
                tokens <= most,
                "with {}, the migrations have more words and signs than the limit of {most}",
                source.name
            );
            Ok(source)
        };
        self.add(files.iter().map(read).collect::<Result<_>>()?, Migration::parse)
    }

    fn add(&mut self, mut sources: Vec<Source>, parse: fn(Source) -> Result<Migration>) -> Result<()> {
        sources.sort_by_cached_key(|source| {
            let name = name_of(Path::new(&*source.name));
            (Catalogue::number_of(&name).unwrap_or(u64::MAX), name)
        });
        // Neighbours are of about the same size, so each thread takes every other file.
        let parse = |first: usize| Vec::from_iter(sources.iter().skip(first).step_by(2).cloned().map(parse));
        let (odd, even) = join(|| parse(1), || parse(0));
        let mut odd = odd.into_iter();
        for new in even.into_iter().flat_map(|even| [Some(even), odd.next()]).flatten() {
            let new = new?;
            if let Some(old) = self.migrations.iter().find(|old| old.about.id == new.about.id) {
                bail!("{} and {} both have the id {}", old.source.name, new.source.name, new.about.id);
            }
            self.migrations.push(new);
        }
        Ok(())
    }

    /// The names of all variables that its migrations and the storage checks take.
    pub fn variable_names(&self) -> Vec<&str> {
        let variables = self.migrations.iter().flat_map(|migration| &migration.variables);
        distinct(variables.map(|variable| variable.name.as_str()).chain([crate::model::KEEP]))
    }

    pub fn get(&self, id: &str) -> Result<&Migration> {
        self.migrations.iter().find(|migration| migration.about.id == id).ok_or_else(|| {
            let hint = suggestion(id, self.migrations.iter().map(|migration| migration.about.id.as_str()));
            anyhow!("there is no migration {}{hint}; `tfstate-fix migrations list` names them", quoted(id))
        })
    }

    /// Fails unless `id` is that of a migration or of a check of the storage.
    pub fn check_id(&self, id: &str) -> Result<()> {
        if StorageCheck::named(id).is_some() { Ok(()) } else { self.get(id).map(drop) }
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
