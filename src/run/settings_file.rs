//! A team's settings: `.tfstate-fix.hcl`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::backend::Place;
use crate::base::folder_of;
use crate::hcl::{Fields, Source};
use crate::json::stored;
use crate::plan::{Ignore, Ignores, StateIgnores};
use crate::sys;
use crate::sys::{Disk, from_here};

const SETTINGS_FILE: &str = ".tfstate-fix.hcl";

/// What a settings file says.
#[derive(Default)]
pub struct SettingsFile {
    /// The folder of the settings file, from which its paths start.
    pub folder: PathBuf,
    pub file: PathBuf,
    pub migrations: Vec<PathBuf>,
    pub backup_dir: Option<Place>,
    pub ignores: Ignores,
}

impl SettingsFile {
    /// Reads the nearest settings file at or above the current directory, if there is one.
    pub fn find() -> Result<Self> {
        let here = std::env::current_dir()?;
        let Some(path) = here.ancestors().map(|folder| folder.join(SETTINGS_FILE)).find(|path| path.exists())
        else {
            return Ok(SettingsFile::default());
        };
        // Settings choose migrations and where backups go, so a stranger's file in /tmp must not count.
        ensure!(
            !sys::could_be_planted(&path)?,
            "{} belongs to another user, in a directory that anyone can write to; give --settings or --no-settings",
            path.display()
        );
        SettingsFile::read(&from_here(&path))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::read(&Disk, path)?;
        let body = source.parse()?;
        let file = Fields::of_file(&source, &body);
        match file.optional("format_version", "a whole number")?.unwrap_or(1) {
            1 => SettingsFile::of_format_1(&file, path),
            other => Err(file.error("format_version", stored::unknown_version(other))),
        }
    }

    fn of_format_1(file: &Fields, path: &Path) -> Result<Self> {
        file.allow(&["format_version", "migrations", "backup_dir"], &["ignore"])?;
        let folder = sys::real_path(folder_of(path))?;
        let resolve = |path: PathBuf| from_here(&folder.join(path));
        let migrations: Vec<PathBuf> = file.optional("migrations", "a list of folders")?.unwrap_or_default();
        let backup_dir: Option<PathBuf> = file.optional("backup_dir", "a string")?;
        Ok(SettingsFile {
            migrations: migrations.into_iter().map(resolve).collect(),
            backup_dir: backup_dir.map(|dir| {
                Some(Place::parse(&dir)).filter(Place::is_url).unwrap_or_else(|| Place::Path(resolve(dir)))
            }),
            ignores: Ignores::new(
                file.blocks("ignore", 0)?.iter().map(Ignore::parse).collect::<Result<_>>()?,
            )?,
            file: path.into(),
            folder,
        })
    }

    pub fn ignores_for(&self, location: &str, file: Option<&Path>, now: Timestamp) -> StateIgnores<'_> {
        let relative = file.and_then(|file| pathdiff::diff_paths(file, &self.folder));
        let name = relative.as_deref().map_or(location.into(), Path::to_string_lossy);
        StateIgnores::new(&self.ignores, &name, now)
    }
}
