//! The one list of all that a run can look for: the storage checks, the migrations, the checks of `doctor`, and
//! those that compare states.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::{Check, DoctorCheck, FleetCheck, Migration, StorageCheck};
use crate::base::{FileSystem, distinct, join, name_of, quoted, suggestion};
use crate::hcl::{MOST_TOKENS, Source};

const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// The storage checks, the built-in migrations and the user's migrations.
#[derive(Default)]
pub struct Catalogue {
    pub migrations: Vec<Migration>,
}

/// The checks that one run has chosen.
pub struct Checks<'a> {
    pub storage: Vec<StorageCheck>,
    pub migrations: Vec<&'a Migration>,
    pub of_doctor: Vec<DoctorCheck>,
    pub of_fleet: Vec<FleetCheck>,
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

    /// The same catalogue, with the tests of the built-in migrations.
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
        let of_user = self.migrations.iter().filter(|migration| !migration.is_built_in);
        let (most, mut tokens) =
            (MOST_TOKENS / 2, of_user.map(|migration| migration.source.tokens()).sum::<usize>());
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

    /// The names of all variables that the migrations and the storage checks take.
    pub fn variable_names(&self) -> Vec<&str> {
        let variables = self.migrations.iter().flat_map(|migration| &migration.variables);
        distinct(variables.map(|variable| variable.name.as_str()).chain([crate::model::KEEP]))
    }

    /// Every check, in the order in which they run.
    pub fn checks(&self) -> impl Iterator<Item = Check<'_>> {
        let storage = StorageCheck::ALL.map(Check::Storage).into_iter();
        let last = DoctorCheck::ALL.map(Check::Doctor).into_iter().chain(FleetCheck::ALL.map(Check::Fleet));
        storage.chain(self.migrations.iter().map(Check::Migration)).chain(last)
    }

    pub fn get(&self, id: &str) -> Result<Check<'_>> {
        self.checks().find(|check| check.about().id == id).ok_or_else(|| {
            let hint = suggestion(id, self.checks().map(|check| check.about().id.as_str()));
            anyhow!("there is no migration {}{hint}; `tfstate-fix migrations list` names them", quoted(id))
        })
    }

    /// The checks that `--only` and `--skip` choose. A storage check is about the whole state, so a run with
    /// `--target` has it only by name.
    pub fn choose(&self, only: &[String], skip: &[String], has_targets: bool) -> Result<Checks<'_>> {
        only.iter().chain(skip).try_for_each(|id| self.get(id).map(drop))?;
        if let Some(both) = only.iter().find(|id| skip.contains(id)) {
            bail!("{both} is named by both --only and --skip");
        }
        let is_chosen =
            |id, by_default| only.contains(id) || (by_default && only.is_empty() && !skip.contains(id));
        let storage =
            StorageCheck::ALL.into_iter().filter(|check| is_chosen(&check.about().id, !has_targets));
        let migrations = self.migrations.iter().filter(|migration| is_chosen(&migration.about.id, true));
        let of_doctor = DoctorCheck::ALL.into_iter().filter(|check| is_chosen(&check.about().id, true));
        Ok(Checks {
            storage: storage.collect(),
            migrations: migrations.collect(),
            of_doctor: of_doctor.collect(),
            of_fleet: FleetCheck::ALL
                .into_iter()
                .filter(|check| is_chosen(&check.about().id, true))
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Limit;

    /// A folder of migrations, each given by its id and its declarations.
    struct Folder(&'static [(&'static str, &'static str)]);

    impl FileSystem for Folder {
        fn read(&self, path: &Path, _: Limit) -> Result<Vec<u8>> {
            let (id, declared) = self.0.iter().find(|(id, _)| path.file_stem().unwrap() == *id).unwrap();
            let prose = "revision = 1\nsummary = \"s\"\neffect = \"lasting\"\nwhy = \"w\"\nnext = \"n\"";
            let rules = "match { types = [\"t\"] }\nforget {}";
            Ok(format!("migration \"{id}\" {{\n{prose}\n{declared}\n{rules}\n}}\n").into())
        }

        fn files_in(&self, _: &Path) -> Result<Vec<PathBuf>> {
            Ok(self.0.iter().map(|(id, _)| format!("{id}.hcl").into()).collect())
        }
    }

    fn chosen(only: &str, skip: &str, has_targets: bool) -> Result<Vec<String>> {
        let mut catalogue = Catalogue::default();
        catalogue.add_folder(&Folder(&[("a", ""), ("b", "")]), Path::new("fixes"))?;
        let [only, skip] = [only, skip].map(|ids| Vec::from_iter(ids.split_whitespace().map(String::from)));
        let Checks { storage, migrations, .. } = catalogue.choose(&only, &skip, has_targets)?;
        let all = storage.into_iter().map(Check::Storage).chain(migrations.into_iter().map(Check::Migration));
        Ok(all.map(|check| check.about().id.clone()).collect())
    }

    #[test]
    fn both_kinds_of_check_are_chosen_by_their_ids() {
        assert_eq!(chosen("b wrong-digest", "", false).unwrap(), ["wrong-digest", "b"]);
        assert_eq!(
            chosen("", "a damaged-state", false).unwrap(),
            ["merge-conflict", "errored-state", "wrong-digest", "wrong-lineage", "stray-state-file", "b"]
        );
    }

    #[test]
    fn a_run_with_targets_checks_the_storage_only_by_name() {
        assert_eq!(chosen("", "", true).unwrap(), ["a", "b"]);
        assert_eq!(chosen("errored-state", "", true).unwrap(), ["errored-state"]);
    }

    #[test]
    fn a_choice_that_cannot_be_honoured_fails() {
        for (only, skip, expected) in
            [("", "wrong-digets", "did you mean wrong-digest?"), ("a", "a", "both --only and --skip")]
        {
            let message = chosen(only, skip, false).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_migration_runs_last_unless_it_declares_a_phase() {
        let folder = Folder(&[("a", ""), ("b", "phase = \"structure\"\nsubject = \"address\"")]);
        let all = Catalogue::load(&folder, &["fixes".into()]).unwrap().migrations;
        let position = |id| all.iter().position(|migration| migration.about.id == id).unwrap();
        assert_eq!(position("a"), all.len() - 1);
        assert_eq!(position("b"), position("azuread-own-provider") + 1);
        let fallback = &all[position("unknown-type")].properties;
        let gives_way_to = |id| fallback.gives_way_to(&all[position(id)].properties);
        assert_eq!(["a", "b", "renamed-resource"].map(gives_way_to), [false, true, false]);
    }
}
