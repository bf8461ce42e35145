//! Every copy of a state that can be found: our backups, Terraform's own files, and the backend's older versions.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::{Entry, EntryStatus, History};
use crate::backend::{StateHandle, Version, location_of};
use crate::base::{ERRORED_FILE, Limit, folder_of, name_of, quoted, sha256};
use crate::state::State;
use crate::sys;

/// How many of the newest copies are read to find the best one, and the highest serial.
const MOST_SURVEYED: usize = 20;

/// Before the id of a backup, this names the state that replaced the backup.
const WRITTEN: &str = "written:";

/// The copies of one state, newest first.
pub struct Copies<'a> {
    handle: &'a StateHandle,
    history: History,
    entries: Vec<Entry>,
    all: Vec<StateCopy>,
    /// The places that could not be searched.
    pub warnings: Vec<String>,
}

/// One copy of a state.
#[derive(Clone)]
pub struct StateCopy {
    /// What `restore --from` takes. That of a file is its path.
    pub id: String,
    pub kind: CopyKind,
    pub time: Option<Timestamp>,
}

/// Who made a [`StateCopy`].
#[derive(Clone, Copy, PartialEq)]
pub enum CopyKind {
    Backup,
    /// The state as one of our writes left it.
    Written,
    TerraformBackup,
    Errored,
    Version,
}

/// What a whole copy holds.
#[derive(Clone)]
pub struct CopySummary {
    pub serial: u64,
    pub lineage: Option<String>,
    pub resources: usize,
}

/// `FILE.backup`, and the `FILE.TIME.backup` that the `state` commands leave.
pub(super) fn terraform_backups(file: &Path) -> Vec<PathBuf> {
    let is_backup = |name: &str| {
        let time = name.strip_prefix(&name_of(file))?.strip_suffix("backup")?.strip_prefix('.')?;
        Some(time.chars().all(|c| c.is_ascii_digit() || c == '.'))
    };
    let beside = folder_of(file).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    beside.filter(|path| is_backup(&name_of(path)) == Some(true) && path.is_file()).collect()
}

/// The `errored.tfstate` in a state's working directory, or beside its file.
pub fn errored_file(handle: &StateHandle) -> Option<PathBuf> {
    let folders = handle.workdir.iter().map(|workdir| workdir.folder.clone());
    let folders = folders.chain(handle.file().map(|file| sys::from_here(folder_of(file))));
    folders
        .map(|folder| folder.join(ERRORED_FILE))
        .find(|path| path.is_file() && sys::real_path(path).ok().as_deref() != handle.file())
}

impl<'a> Copies<'a> {
    /// `serial` is that of the state now, where it is known.
    pub fn of(handle: &'a StateHandle, history: History, serial: Option<u64>) -> Self {
        let mut copies =
            Copies { handle, history, entries: Vec::new(), all: Vec::new(), warnings: Vec::new() };
        if let Err(error) = copies.add_backups() {
            copies.warnings.push(format!("the backups cannot be listed: {error:#}"));
        }
        let files = handle.file().map(terraform_backups).unwrap_or_default();
        let files = files.iter().map(|path| (sys::from_here(path), CopyKind::TerraformBackup));
        for (path, kind) in files.chain(errored_file(handle).map(|path| (path, CopyKind::Errored))) {
            let time =
                path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.try_into().ok());
            copies.all.push(StateCopy { id: location_of(&path), kind, time });
        }
        match handle.backend.versions(serial) {
            Ok(all) => copies.all.extend(all.into_iter().map(|Version { id, time }| StateCopy {
                id,
                kind: CopyKind::Version,
                time,
            })),
            Err(error) => {
                copies.warnings.push(format!("the backend's older versions cannot be listed: {error:#}"))
            }
        }
        copies.all.sort_by_key(|copy| Reverse(copy.time));
        copies
    }

    fn add_backups(&mut self) -> Result<()> {
        let (journal, files) = (self.history.journal()?, self.history.files()?);
        let kept =
            journal.entries.iter().rev().filter(|entry| files.contains(&self.history.backup_name(&entry.id)));
        // What each earlier write left is the backup of the next, or was replaced by Terraform.
        let last = kept.clone().find(|entry| entry.status == EntryStatus::Written);
        let last = last.filter(|entry| files.contains(&self.history.patch_name(&entry.id)));
        let copy = |entry: &Entry, prefix, kind| StateCopy {
            id: format!("{prefix}{}", entry.id),
            kind,
            time: Some(entry.time),
        };
        self.all.extend(last.map(|entry| copy(entry, WRITTEN, CopyKind::Written)));
        self.all.extend(kept.map(|entry| copy(entry, "", CopyKind::Backup)));
        (self.entries, self.warnings) = (journal.entries, journal.unreadable);
        Ok(())
    }

    fn entry(&self, id: &str) -> Option<&Entry> {
        let id = id.strip_prefix(WRITTEN).unwrap_or(id);
        let number = |id: &str| id.split('-').next()?.parse::<u64>().ok();
        self.entries
            .iter()
            .find(|entry| entry.id == id || id.parse().is_ok_and(|wanted| number(&entry.id) == Some(wanted)))
    }

    /// `None` for a version that turns out not to exist.
    fn read(&self, copy: &StateCopy) -> Result<Option<Vec<u8>>> {
        match copy.kind {
            CopyKind::Version => self.handle.backend.read_version(&copy.id),
            CopyKind::TerraformBackup | CopyKind::Errored => {
                sys::read(Path::new(&copy.id), Limit::STATE).map(Some)
            }
            CopyKind::Backup | CopyKind::Written => {
                let Some(entry) = self.entry(&copy.id) else { return Ok(None) };
                let backup = self.history.read_backup(entry)?;
                Ok(Some(if copy.kind == CopyKind::Written {
                    self.history.read_written(entry, &backup)?
                } else {
                    backup
                }))
            }
        }
    }

    /// The copy with this id. A backup is also known by its number.
    pub fn read_by_id(&self, id: &str) -> Result<Vec<u8>> {
        let kind = match self.all.iter().find(|copy| copy.id == id) {
            Some(copy) => copy.kind,
            None if Version::is_id(id) => CopyKind::Version,
            None if id.starts_with("sv-") => return self.read_by_id(&format!("version:{id}")),
            None if id.starts_with(WRITTEN) => CopyKind::Written,
            None => CopyKind::Backup,
        };
        self.read(&StateCopy { id: id.into(), kind, time: None })?.with_context(|| {
            format!(
                "{} is neither a file nor a copy of this state; `tfstate-fix history --all` lists those",
                quoted(id)
            )
        })
    }

    /// Whether it is the backup of a write that did not finish, and after which no other did.
    pub fn is_of_unfinished_write(&self, copy: &StateCopy) -> bool {
        let mut unfinished =
            self.entries.iter().rev().take_while(|entry| entry.status != EntryStatus::Written);
        unfinished.any(|entry| entry.id == copy.id && !entry.refused)
    }

    /// The whole id, in place of a backup's number.
    pub fn full_id(&self, id: &str) -> String {
        self.entry(id).filter(|_| id.parse::<u64>().is_ok()).map_or(id, |entry| &entry.id).into()
    }

    /// Fails if putting this copy back would store in the clear what OpenTofu may have encrypted.
    pub fn check_usable(&self, id: &str) -> Result<()> {
        ensure!(
            self.entry(id).is_none_or(|entry| !entry.pulled) || self.handle.takes_pulled_copies(),
            "backup {id} is a pulled copy, in the clear, so it goes back through the CLI: name the working directory, with --via-cli"
        );
        Ok(())
    }

    /// Each copy with its bytes, which are read only as far as the result is. Versions that repeat one are left out.
    pub fn contents(&self) -> impl Iterator<Item = (&StateCopy, Result<Vec<u8>>)> {
        let mut seen = HashSet::new();
        let all = self.all.iter().filter_map(|copy| Some((copy, self.read(copy).transpose()?)));
        all.filter(move |(copy, bytes)| {
            copy.kind != CopyKind::Version || bytes.as_ref().map_or(true, |bytes| seen.insert(sha256(bytes)))
        })
    }

    /// The newest copies that are whole states.
    pub fn survey(&self) -> Vec<(&StateCopy, CopySummary)> {
        let newest = self.contents().take(MOST_SURVEYED);
        newest.filter_map(|(copy, bytes)| Some((copy, CopySummary::of(&bytes.ok()?).ok()?))).collect()
    }

    /// The first of the newest copies whose bytes are wanted.
    pub fn find(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Option<(&StateCopy, Vec<u8>)> {
        let mut newest =
            self.contents().take(MOST_SURVEYED).filter_map(|(copy, bytes)| Some((copy, bytes.ok()?)));
        newest.find(|(_, bytes)| is_wanted(bytes))
    }

    /// The highest serial that the journal or a copy in `survey` shows.
    pub fn highest_serial(&self, survey: &[(&StateCopy, CopySummary)]) -> u64 {
        let ours = self.entries.iter().map(|entry| entry.record.after_serial);
        ours.chain(survey.iter().map(|(_, summary)| summary.serial)).max().unwrap_or(0)
    }
}

impl CopySummary {
    pub fn of(bytes: &[u8]) -> Result<Self> {
        let text = State::decode(bytes)?;
        let state = State::parse(&text)?;
        Ok(CopySummary {
            serial: state.serial,
            lineage: state.lineage.as_deref().map(Into::into),
            resources: state.resources.len(),
        })
    }
}
