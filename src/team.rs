//! A team's settings: `.tfstate-fix.hcl`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use wildmatch::WildMatch;

use crate::clock::parse_time;
use crate::files::{folder_of, from_here};
use crate::hcl::{Fields, Position, Source};
use crate::state::Target;

pub const SETTINGS_FILE: &str = ".tfstate-fix.hcl";
const FORMAT_VERSION: u64 = 1;

#[derive(Default)]
pub struct Team {
    /// The folder of the settings file, from which its paths start.
    pub folder: PathBuf,
    pub migrations: Vec<PathBuf>,
    pub backup_dir: Option<PathBuf>,
    pub ignores: Vec<Ignore>,
}

pub struct Ignore {
    pub at: Position,
    pub migration: Option<String>,
    address: Option<Target>,
    state: Option<WildMatch>,
    pub reason: String,
    pub expires: Option<Timestamp>,
}

impl Team {
    /// Reads the nearest settings file at or above the current directory, if there is one.
    pub fn find() -> Result<Self> {
        let here = std::env::current_dir()?;
        let Some(path) = here.ancestors().map(|folder| folder.join(SETTINGS_FILE)).find(|path| path.exists())
        else {
            return Ok(Team::default());
        };
        // Settings choose migrations and where backups go, so a stranger's file in /tmp must not count.
        ensure!(
            !crate::unix::could_be_planted(&path)?,
            "{} belongs to another user, in a folder that anyone can write to; give --settings or --no-settings",
            path.display()
        );
        Team::read(&from_here(&path))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        let body = source.parse()?;
        let file = Fields::of_file(&source, &body);
        if file.optional("format_version", "a whole number")?.unwrap_or(1) != FORMAT_VERSION {
            return Err(file.error("format_version", "this format version needs a newer tfstate-fix"));
        }
        file.allow(&["format_version", "migrations", "backup_dir"], &["ignore"])?;
        let folder = folder_of(path).canonicalize()?;
        let resolve =
            |path: PathBuf| if crate::backend::is_url(&path) { path } else { from_here(&folder.join(path)) };
        let migrations: Vec<PathBuf> = file.optional("migrations", "a list of folders")?.unwrap_or_default();
        Ok(Team {
            migrations: migrations.into_iter().map(resolve).collect(),
            backup_dir: file.optional("backup_dir", "a string")?.map(resolve),
            ignores: file.blocks("ignore", 0)?.iter().map(Ignore::parse).collect::<Result<_>>()?,
            folder,
        })
    }

    /// The `ignore` blocks that hold for a state at this time.
    pub fn ignores_for(&self, location: &str, file: Option<&Path>, now: Timestamp) -> Vec<&Ignore> {
        let relative = file.and_then(|file| pathdiff::diff_paths(file, &self.folder));
        let name = relative.map_or(location.to_owned(), |path| path.to_string_lossy().into_owned());
        let holds = |ignore: &&Ignore| {
            !ignore.has_expired(now) && ignore.state.as_ref().is_none_or(|glob| glob.matches(&name))
        };
        self.ignores.iter().filter(holds).collect()
    }
}

impl Ignore {
    fn parse(block: &Fields) -> Result<Self> {
        block.allow(&["migration", "address", "state", "reason", "expires"], &[])?;
        let ignore = Ignore {
            at: block.at.clone(),
            migration: block.optional("migration", "a string")?,
            address: block.parsed("address", |text| Ok(Target::new(text)))?,
            state: block.parsed("state", |glob| Ok(WildMatch::new(glob)))?,
            reason: crate::text::paragraphs(&block.required::<String>("reason", "a string")?),
            expires: block.parsed("expires", parse_time)?,
        };
        if ignore.reason.is_empty() {
            return Err(block.error("reason", "say why this is ignored"));
        }
        if ignore.migration.is_none() && ignore.address.is_none() {
            return Err(block.at.error("`migration` or `address` is required"));
        }
        Ok(ignore)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    pub fn covers(&self, migration: &str, address: &str) -> bool {
        self.migration.as_ref().is_none_or(|id| id == migration)
            && self.address.as_ref().is_none_or(|target| target.covers(address))
    }
}
