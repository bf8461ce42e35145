//! A team's settings: `.tfstate-fix.hcl`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use wildmatch::WildMatch;

use crate::base::{folder_of, paragraphs, parse_time};
use crate::hcl::{Fields, Position, Source};
use crate::json::stored;
use crate::state::{AddressPattern, State};
use crate::sys;
use crate::sys::{Disk, from_here};

pub const SETTINGS_FILE: &str = ".tfstate-fix.hcl";

#[derive(Default)]
pub struct SettingsFile {
    /// The folder of the settings file, from which its paths start.
    pub folder: PathBuf,
    pub migrations: Vec<PathBuf>,
    pub backup_dir: Option<PathBuf>,
    pub ignores: Ignores,
}

/// The `ignore` blocks, indexed so that a finding is compared with few of them.
#[derive(Default)]
pub struct Ignores {
    pub all: Vec<Ignore>,
    /// For each block, a text that its addresses contain.
    literals: Option<AhoCorasick>,
}

/// The `ignore` blocks as they apply to one state at one time.
pub struct StateIgnores<'a> {
    ignores: &'a Ignores,
    name: String,
    now: Timestamp,
}

impl Ignores {
    fn new(all: Vec<Ignore>) -> Result<Self> {
        // Every address has a dot.
        let literals = all.iter().map(|ignore| {
            ignore
                .address
                .as_ref()
                .map(AddressPattern::longest_literal)
                .filter(|text| !text.is_empty())
                .unwrap_or(".")
        });
        Ok(Ignores { literals: Some(AhoCorasick::new(literals)?), all })
    }
}

impl<'a> StateIgnores<'a> {
    /// The first block that covers this finding.
    pub fn find(&self, migration: &str, state: &State, address: &str) -> Option<&'a Ignore> {
        let matches = self.ignores.literals.as_ref()?.find_overlapping_iter(address);
        let candidates = BTreeSet::from_iter(matches.map(|found| found.pattern().as_usize()));
        candidates.into_iter().map(|number| &self.ignores.all[number]).find(|ignore| {
            !ignore.has_expired(self.now)
                && ignore.migration.as_ref().is_none_or(|id| id == migration)
                && ignore.state.as_ref().is_none_or(|glob| glob.matches(&self.name))
                && ignore.address.as_ref().is_none_or(|target| target.covers(state, address))
        })
    }
}

/// An `ignore` block.
pub struct Ignore {
    pub at: Position,
    pub migration: Option<String>,
    address: Option<AddressPattern>,
    state: Option<WildMatch>,
    pub reason: String,
    pub expires: Option<Timestamp>,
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
            "{} belongs to another user, in a folder that anyone can write to; give --settings or --no-settings",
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
        let folder = folder_of(path).canonicalize()?;
        let resolve =
            |path: PathBuf| if crate::backend::is_url(&path) { path } else { from_here(&folder.join(path)) };
        let migrations: Vec<PathBuf> = file.optional("migrations", "a list of folders")?.unwrap_or_default();
        Ok(SettingsFile {
            migrations: migrations.into_iter().map(resolve).collect(),
            backup_dir: file.optional("backup_dir", "a string")?.map(resolve),
            ignores: Ignores::new(
                file.blocks("ignore", 0)?.iter().map(Ignore::parse).collect::<Result<_>>()?,
            )?,
            folder,
        })
    }

    pub fn ignores_for(&self, location: &str, file: Option<&Path>, now: Timestamp) -> StateIgnores<'_> {
        let relative = file.and_then(|file| pathdiff::diff_paths(file, &self.folder));
        let name = relative.map_or(location.to_owned(), |path| path.to_string_lossy().into_owned());
        StateIgnores { ignores: &self.ignores, name, now }
    }
}

impl Ignore {
    fn parse(block: &Fields) -> Result<Self> {
        block.allow(&["migration", "address", "state", "reason", "expires"], &[])?;
        let ignore = Ignore {
            at: block.at.clone(),
            migration: block.optional("migration", "a string")?,
            address: block.parsed("address", |text| Ok(AddressPattern::new(text)))?,
            state: block.parsed("state", |glob| Ok(WildMatch::new(glob)))?,
            reason: paragraphs(&block.required::<String>("reason", "a string")?),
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
}
