//! The record of a run, in format 1. It names the states that the run set out to write, so that `undo` finds them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::older;
use super::owner::{Shelf, project_path};
use super::place::{BackupPlace, OpenPlace};
use super::storage::BackupStorage;
use super::storages::{Storages, name_in};
use super::stored_state::{StoredState, normalized};
use super::write::next_id;
use crate::backend::{Encryption, StateArg, StateHandle, StateResolver};
use crate::base::{RUN_ENDING, portable, quoted, sha256, some_of};
use crate::json::stored;
use crate::sys::{self, command_line};

const FOLDER: &str = "runs";

/// One command that wrote states.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunRecord {
    /// The folder in which the record lies.
    #[serde(skip)]
    folder: String,
    pub format_version: u64,
    pub id: String,
    pub time: Timestamp,
    pub who: String,
    pub operation: String,
    /// The run that it takes back.
    pub undoes: Option<String>,
    /// Whether its states were written as a group, in their order here.
    pub joint: bool,
    /// False if the run was cut short, or is an undo that has states left.
    pub finished: bool,
    /// How many of its states it is known to have written.
    #[serde(default)]
    pub written: usize,
    /// The directory in which the run was started, counted from the folder of backups. In a bucket it is empty.
    directory: PathBuf,
    /// In a bucket, a checksum of the directory in which the run was started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    started_in: Option<String>,
    states: Vec<StoredState>,
}

/// The records of the runs that were started with one place for backups.
pub struct Runs {
    storage: Arc<dyn BackupStorage>,
    /// The folder for the runs that were started here and wrote a remote state, if the usual places are in use. It is in the
    /// user's own folder, so that nothing is added to the module.
    user_folder: Option<String>,
    shelf: Shelf,
    origin: PathBuf,
    flags: Vec<String>,
}

impl Runs {
    /// The runs that are on record at `place`. A bucket takes its settings from `handle`, as it does for backups.
    pub fn of(place: &BackupPlace, handle: Option<&StateHandle>, resolver: &StateResolver) -> Result<Self> {
        let OpenPlace { storage, shelf, origin, flags, inherited } =
            place.open(Path::new("."), handle, resolver)?;
        let (mut storages, mut user_folder) = (vec![storage], None);
        if place.dir.is_none()
            && let Ok(of_user) = OpenPlace::of_user()
        {
            let here = sha256(origin.as_os_str().as_encoded_bytes());
            user_folder = Some(name_in(storages.len(), &format!("{FOLDER}-{}", &here[..12])));
            storages.push(of_user.storage);
        }
        let flags = [flags, inherited.as_flags("--backup-config")].concat();
        Ok(Runs { storage: Arc::new(Storages(storages)), user_folder, shelf, origin, flags })
    }

    fn name(record: &RunRecord) -> String {
        format!("{}/{}{RUN_ENDING}", record.folder, record.id)
    }

    /// The number, the id and the file of each run, oldest first.
    fn ids(&self) -> Result<Vec<(u64, String, String)>> {
        let id = |name: String| {
            let id = name.rsplit('/').next()?.strip_suffix(RUN_ENDING)?.to_owned();
            Some((id.split('-').next()?.parse().ok()?, id, name))
        };
        let mut ids = Vec::new();
        for folder in [FOLDER].into_iter().chain(self.user_folder.as_deref()) {
            ids.extend(self.storage.list(Some(folder))?.into_iter().filter_map(id));
        }
        ids.sort();
        Ok(ids)
    }

    fn read(&self, (_, id, name): &(u64, String, String)) -> Result<RunRecord> {
        let record = self.storage.read_record(name, stored::read_known_parts);
        let record = record.with_context(|| format!("cannot read {}", self.storage.describe(name)))?;
        let folder = name.rsplit_once('/').map_or(FOLDER, |(folder, _)| folder).into();
        Ok(RunRecord { id: id.clone(), folder, ..record })
    }

    /// The records of all runs, oldest first.
    pub fn all(&self) -> Result<Vec<RunRecord>> {
        self.ids()?.iter().map(|run| self.read(run)).collect()
    }

    /// The `started_in` of a run that starts in the current directory.
    fn mark_of_here(&self) -> Result<Option<String>> {
        let here = sys::real_path(Path::new("."))?;
        Ok((self.shelf == Shelf::Bucket).then(|| sha256(project_path(&here).as_bytes())[..16].into()))
    }

    /// Whether a run was started in the current directory, as far as its record tells.
    fn is_from_here(&self, record: &RunRecord) -> Result<bool> {
        let is_here = sys::real_path(&self.directory(record)).ok() == Some(sys::real_path(Path::new("."))?);
        Ok(is_here && older::may_be_from(record.started_in.clone(), self.mark_of_here()?))
    }

    /// The run with this id or number.
    ///
    /// Without one, the last that was started in this directory, or else the run that an unfinished undo is taking back.
    pub fn to_undo(&self, wanted: Option<&str>) -> Result<RunRecord> {
        let (all, place) = (self.ids()?, self.storage.describe(""));
        let place = if self.user_folder.is_some() { "this directory".into() } else { place };
        let is_wanted = |(number, id, _): &&(u64, String, String)| {
            wanted.is_none_or(|wanted| id == wanted || wanted.parse() == Ok(*number))
        };
        let ids = Vec::from_iter(all.iter().filter(is_wanted));
        // Runs that start at the same moment get the same number.
        for alike in ids.chunk_by(|a, b| a.0 == b.0).rev() {
            let mut records = Vec::new();
            for run in alike {
                let record = self.read(run)?;
                if wanted.is_some() || self.is_from_here(&record)? {
                    records.push(record);
                }
            }
            ensure!(
                records.len() < 2,
                "{} runs were started together, and have the same number. Give the whole id of one, which `tfstate-fix \
                 history` shows for each state: {}",
                records.len(),
                some_of(records.iter().map(|record| &record.id))
            );
            match records.pop() {
                Some(RunRecord { undoes: Some(original), finished: false, .. }) if wanted.is_none() => {
                    return self.to_undo(Some(&original));
                }
                Some(record) => return Ok(record),
                None => {}
            }
        }
        if let Some((_, last, _)) = ids.last() {
            bail!(
                "no run in {place} was started in this directory. The last one, {last}, was started elsewhere. To undo a \
                 run from here, give its id"
            );
        }
        bail!(
            "there is no record of {} in {place}. Run this in the directory where that run was started, or with its \
             --backup-dir. For one state, `tfstate-fix restore` needs no record",
            wanted.map_or("a run".into(), |wanted| format!("run {}", quoted(wanted)))
        )
    }

    /// A record that is not stored yet, for a run that `is_remote` if any of its states is. An undo that is taken up again keeps its record.
    pub fn start(
        &self,
        operation: &str,
        undoes: Option<&str>,
        joint: bool,
        is_remote: bool,
    ) -> Result<RunRecord> {
        let earlier = if undoes.is_some() { self.all()? } else { Vec::new() };
        let last_try = earlier.into_iter().rfind(|run| run.undoes.as_deref() == undoes);
        if let Some(resumed) = last_try.filter(|run| !run.finished) {
            return Ok(resumed);
        }
        let (time, here) = (sys::now(), sys::real_path(Path::new("."))?);
        let of_user = if is_remote { self.user_folder.as_deref() } else { None };
        Ok(RunRecord {
            folder: of_user.unwrap_or(FOLDER).into(),
            format_version: 1,
            id: next_id(self.ids()?.last().map(|(number, ..)| *number), time),
            time,
            who: sys::who(),
            operation: operation.into(),
            undoes: undoes.map(Into::into),
            joint,
            finished: false,
            written: 0,
            directory: portable(&pathdiff::diff_paths(&here, &self.origin).unwrap_or(here)),
            started_in: self.mark_of_here()?,
            states: Vec::new(),
        })
    }

    /// Adds the states that `record` lacks.
    pub fn add_states<'s>(&self, record: &mut RunRecord, args: impl Iterator<Item = &'s StateArg>) {
        let (known, directory) = (record.states.len(), self.directory(record));
        // An undo may be taken up again in another directory.
        for state in args.map(|arg| StoredState::of(arg, &directory)) {
            if !record.states[..known].contains(&state) {
                record.states.push(state);
            }
        }
    }

    fn directory(&self, record: &RunRecord) -> PathBuf {
        sys::from_here(&normalized(&self.origin.join(&record.directory)))
    }

    /// The states of a run, as they are named from the current directory.
    pub fn states(&self, record: &RunRecord) -> Vec<StateArg> {
        let directory = self.directory(record);
        record.states.iter().map(|state| state.arg(&directory)).collect()
    }

    pub fn save(&self, record: &RunRecord, encryption: &Encryption) -> Result<()> {
        self.storage.write_record(&Runs::name(record), record, encryption)
    }

    pub fn remove(&self, record: &RunRecord) {
        self.storage.remove(&Runs::name(record));
    }

    /// The arguments of the `undo` that takes a run back.
    pub fn undo_arguments(&self, record: &RunRecord) -> Vec<String> {
        [vec![record.id.clone()], self.flags.clone()].concat()
    }

    pub fn undo_command(&self, record: &RunRecord) -> String {
        command_line(&[vec!["undo".into()], self.undo_arguments(record)].concat())
    }
}
