//! A team's settings: `.tfstate-fix.hcl`.
//!
//! The settings of a folder are those of every such file in it and above it. So a state has the same settings wherever
//! a run starts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};

use crate::backend::{Directories, DirectoryBlock, Place, StateHandle};
use crate::base::{distinct, folder_of};
use crate::hcl::{Fields, Source};
use crate::json::stored;
use crate::migration::{IdFormula, Ignore, Ignores};
use crate::sys::{self, Disk, from_here};

const SETTINGS_FILE: &str = ".tfstate-fix.hcl";

/// What a settings file says, together with what it inherits from the files above it.
#[derive(Clone, Default)]
pub struct SettingsFile {
    /// The folders of migrations. Those of the nearest file come first.
    pub migrations: Vec<PathBuf>,
    /// The `backup_dir` of the nearest file that has one.
    pub backup_dir: Option<BackupDir>,
    /// The `ignore` blocks of each file.
    pub ignores: Vec<Arc<Ignores>>,
    /// The `import_id` blocks. Those of the nearest file come first.
    pub import_ids: Vec<Arc<IdFormula>>,
    /// The `directory` blocks. Those of the farthest file come first, so that a nearer one has the last word.
    pub directories: Vec<Arc<DirectoryBlock>>,
    /// The settings of the folders that have been looked at. `None` if the flags have chosen the settings of the run.
    known: Option<Arc<Mutex<Known>>>,
}

/// The settings of each folder, by its real path.
type Known = HashMap<PathBuf, SettingsFile>;

/// A `backup_dir`, and the file that has it.
#[derive(Clone)]
pub struct BackupDir {
    pub place: Place,
    pub file: PathBuf,
}

impl SettingsFile {
    /// Reads the settings of the current directory. Those of each state are read when they are needed.
    pub fn find() -> Result<Self> {
        let mut known = Known::new();
        let here = SettingsFile::of_folder(&sys::real_path(Path::new("."))?, &mut known)?;
        Ok(SettingsFile { known: Some(Arc::new(Mutex::new(known))), ..here })
    }

    /// No settings for the run itself. Those of each state are still read when they are needed.
    pub fn of_states_only() -> Self {
        SettingsFile { known: Some(Arc::default()), ..SettingsFile::default() }
    }

    /// The source of each directory's settings. Only the files in and above a directory count, so that it has the same
    /// environments wherever a run starts.
    pub fn of_directories(&self) -> Directories {
        let (known, given) = (self.known.clone(), self.directories.clone());
        Directories::new(move |folder| match &known {
            Some(known) => {
                let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
                Ok(SettingsFile::of_folder(folder, &mut known)?.directories)
            }
            None => Ok(given.clone()),
        })
    }

    fn of_folder(folder: &Path, known: &mut Known) -> Result<Self> {
        if let Some(settings) = known.get(folder) {
            return Ok(settings.clone());
        }
        let mut settings = match folder.parent() {
            Some(parent) => SettingsFile::of_folder(parent, known)?,
            None => SettingsFile::default(),
        };
        let path = folder.join(SETTINGS_FILE);
        if path.exists() {
            // Settings choose migrations and where backups go, so a stranger's file in /tmp must not count.
            ensure!(
                !sys::could_be_planted(&path)?,
                "{} belongs to another user, in a directory that anyone can write to; give --settings or --no-settings",
                path.display()
            );
            let own = SettingsFile::read(&from_here(&path))?;
            own.directories.iter().try_for_each(|block| block.check_stays_below())?;
            let directories = [&settings.directories[..], &own.directories].concat();
            settings = SettingsFile { directories, ..own.inheriting(settings) };
        }
        known.insert(folder.into(), settings.clone());
        Ok(settings)
    }

    /// The settings above a state. `None` if the run's own are all that it has: it is named by a URL or is a pipe, or
    /// the flags have chosen the settings.
    pub fn of_state(&self, handle: &StateHandle) -> Result<Option<SettingsFile>> {
        let named = match &handle.arg.place {
            Place::Path(file) if handle.file().is_some() && !file.is_dir() => Some(folder_of(file)),
            _ => None,
        };
        // The file's own folder comes first, since that is the same however the state is named.
        let folders =
            [handle.file().map(folder_of), handle.workdir.as_ref().map(|workdir| &*workdir.folder), named];
        let folders =
            distinct(folders.into_iter().flatten().filter_map(|folder| sys::real_path(folder).ok()));
        let Some(known) = &self.known else { return Ok(None) };
        let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
        let each = folders.iter().map(|folder| SettingsFile::of_folder(folder, &mut known));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().reduce(SettingsFile::inheriting))
    }

    /// These settings, with what `other` adds to them for a state. That includes no `directory` block.
    pub fn inheriting(mut self, other: SettingsFile) -> Self {
        for ignores in other.ignores {
            if !self.ignores.iter().any(|known| Arc::ptr_eq(known, &ignores)) {
                self.ignores.push(ignores);
            }
        }
        self.import_ids.extend(other.import_ids);
        SettingsFile {
            migrations: distinct(self.migrations.into_iter().chain(other.migrations)),
            backup_dir: self.backup_dir.or(other.backup_dir),
            ..self
        }
    }

    /// Reads one file, which inherits nothing.
    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::read(&Disk, path)?;
        let body = source.parse()?;
        let file = Fields::of_file(&source, &body);
        match file.optional("format_version", "a whole number")?.unwrap_or(2) {
            1 if let Some(block) = file.blocks("directory", 1)?.first() => {
                Err(block.at.error("a `directory` block needs format_version = 2"))
            }
            1 | 2 => SettingsFile::parse(&source, &file, path),
            other => Err(file.error("format_version", stored::unknown_version(other))),
        }
    }

    fn parse(source: &Source, file: &Fields, path: &Path) -> Result<Self> {
        file.allow(&["format_version", "migrations", "backup_dir"], &["ignore", "import_id", "directory"])?;
        let folder = sys::real_path(folder_of(path))?;
        let resolve = |path: PathBuf| from_here(&folder.join(path));
        let migrations: Vec<PathBuf> = file.optional("migrations", "a list of folders")?.unwrap_or_default();
        let migrations = migrations.iter().map(|path| sys::with_home(path).map(resolve));
        let backup_dir = file.parsed("backup_dir", |text| {
            Ok(match Place::of_backups(Path::new(text))? {
                Place::Path(dir) => Place::Path(resolve(dir)),
                Place::Standard => Place::Path(resolve(text.into())),
                url => url,
            })
        })?;
        let ignores = file.blocks("ignore", 0)?.iter().map(Ignore::parse).collect::<Result<_>>()?;
        Ok(SettingsFile {
            migrations: migrations.collect::<Result<_>>().map_err(|error| file.error("migrations", error))?,
            backup_dir: backup_dir.map(|place| BackupDir { place, file: path.into() }),
            ignores: vec![Arc::new(Ignores::new(ignores, folder.clone())?)],
            import_ids: IdFormula::all_in(source, file)?,
            directories: DirectoryBlock::all_in(file, &folder)?,
            known: None,
        })
    }

    /// Every `ignore` block.
    pub fn ignore_blocks(&self) -> impl Iterator<Item = &Ignore> {
        self.ignores.iter().flat_map(|ignores| &ignores.all)
    }
}
