//! The record of a run, in format 1. It names the states that the run set out to write, so that `undo` finds them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::BackupPlace;
use super::storage::BackupStorage;
use super::store::OpenPlace;
use super::write::next_id;
use crate::backend::{Config, Encryption, Place, StateArg, StateHandle, StateResolver};
use crate::base::{Limit, RUN_ENDING, decode, portable, portable_text, quoted, shell_line};
use crate::json::stored;
use crate::sys;

const FOLDER: &str = "runs";

/// One command that wrote states.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunRecord {
    pub format_version: u64,
    pub id: String,
    pub time: Timestamp,
    pub who: String,
    pub operation: String,
    /// The run that it takes back.
    pub undoes: Option<String>,
    /// Its states were written as a group, in their order here.
    pub joint: bool,
    /// False if it was cut short, or if it is an undo that has states left.
    pub finished: bool,
    /// Where it was started, counted from the folder of backups. In a bucket it is empty.
    directory: PathBuf,
    states: Vec<RunState>,
}

/// What names one state of a run again. It has no secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct RunState {
    argument: String,
    workspace: Option<String>,
    config: BTreeMap<String, Value>,
    via_cli: bool,
    without_lock: bool,
}

/// The records of the runs that were started with one place for backups.
pub struct Runs {
    storage: Arc<dyn BackupStorage>,
    origin: PathBuf,
    flags: Vec<String>,
}

impl Runs {
    /// A bucket takes its settings from `handle`, as it does for backups.
    pub fn of(place: &BackupPlace, handle: Option<&StateHandle>, resolver: &StateResolver) -> Result<Self> {
        let OpenPlace { storage, origin, flags, inherited } = place.open(Path::new("."), handle, resolver)?;
        Ok(Runs { storage, origin, flags: [flags, inherited.as_flags("--backup-config")].concat() })
    }

    fn name(id: &str) -> String {
        format!("{FOLDER}/{id}{RUN_ENDING}")
    }

    /// The number and the id of each, oldest first.
    fn ids(&self) -> Result<Vec<(u64, String)>> {
        let id = |name: &String| {
            let id = name.rsplit('/').next()?.strip_suffix(RUN_ENDING)?;
            Some((id.split('-').next()?.parse().ok()?, id.to_owned()))
        };
        let mut ids = Vec::from_iter(self.storage.list(Some(FOLDER))?.iter().filter_map(id));
        ids.sort();
        Ok(ids)
    }

    fn read(&self, id: &str) -> Result<RunRecord> {
        let read = || {
            let bytes = self.storage.read(&Runs::name(id), Limit::RECORD)?;
            let text = decode(&bytes)?;
            match stored::format_version(&text)? {
                1 => stored::read_known_parts(&text),
                other => Err(stored::unknown_version(other)),
            }
        };
        let record =
            read().with_context(|| format!("cannot read {}", self.storage.describe(&Runs::name(id))))?;
        Ok(RunRecord { id: id.into(), ..record })
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<RunRecord>> {
        self.ids()?.iter().map(|(_, id)| self.read(id)).collect()
    }

    /// The run with this id or number. Without one, the last, or else the run that an unfinished undo is taking back.
    pub fn to_undo(&self, wanted: Option<&str>) -> Result<RunRecord> {
        let is_wanted = |(number, id): &&(u64, String)| {
            wanted.is_none_or(|wanted| id == wanted || wanted.parse() == Ok(*number))
        };
        let ids = self.ids()?;
        let (_, id) = ids.iter().rfind(is_wanted).with_context(|| {
            format!(
                "there is no record of {} in {}. Run this in the directory where that run was started, or with its \
                 --backup-dir. For one state, `tfstate-fix restore` needs no record",
                wanted.map_or("a run".into(), |wanted| format!("run {}", quoted(wanted))),
                self.storage.describe("")
            )
        })?;
        let record = self.read(id)?;
        match record.undoes.as_ref().filter(|_| wanted.is_none() && !record.finished) {
            Some(original) => self.read(original),
            None => Ok(record),
        }
    }

    /// A record that is not stored yet. An undo that is taken up again keeps its record.
    pub fn start(&self, operation: &str, undoes: Option<&str>, joint: bool) -> Result<RunRecord> {
        let earlier = if undoes.is_some() { self.all()? } else { Vec::new() };
        if let Some(resumed) =
            earlier.into_iter().rfind(|run| run.undoes.as_deref() == undoes).filter(|run| !run.finished)
        {
            return Ok(resumed);
        }
        let (time, here) = (sys::now(), sys::real_path(Path::new("."))?);
        Ok(RunRecord {
            format_version: 1,
            id: next_id(&self.ids()?, time),
            time,
            who: sys::who(),
            operation: operation.into(),
            undoes: undoes.map(Into::into),
            joint,
            finished: false,
            directory: portable(&pathdiff::diff_paths(&here, &self.origin).unwrap_or(here)),
            states: Vec::new(),
        })
    }

    /// Adds the states that `record` lacks.
    pub fn add_states<'s>(&self, record: &mut RunRecord, args: impl Iterator<Item = &'s StateArg>) {
        let (known, directory) = (record.states.len(), self.directory(record));
        for arg in args {
            // An undo may be taken up again in another directory.
            let argument = match &arg.place {
                Place::Path(path) if path.is_relative() && directory != Path::new(".") => {
                    let [path, from] = [path, &directory]
                        .map(|path| normalized(&std::path::absolute(path).unwrap_or_default()));
                    portable_text(&pathdiff::diff_paths(&path, from).unwrap_or(path))
                }
                place => place.safe_argument(),
            };
            let StateArg { via_cli, without_lock, .. } = *arg;
            let state = RunState {
                argument,
                workspace: arg.workspace.clone(),
                config: arg.config.without_secrets().0,
                via_cli,
                without_lock,
            };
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
        let arg = |RunState { argument, workspace, config, via_cli, without_lock }: RunState| {
            let place = match Place::parse(argument) {
                Place::Path(path) if directory != Path::new(".") => Place::Path(directory.join(path)),
                place => place,
            };
            StateArg { place, workspace, config: Config(config), via_cli, without_lock, may_be_new: false }
        };
        record.states.iter().cloned().map(arg).collect()
    }

    pub fn save(&self, record: &RunRecord, encryption: &Encryption) -> Result<()> {
        let text = serde_json::to_string_pretty(record)? + "\n";
        self.storage.write(&Runs::name(&record.id), text.as_bytes(), encryption)
    }

    pub fn remove(&self, record: &RunRecord) {
        self.storage.remove(&Runs::name(&record.id));
    }

    pub fn undo_command(&self, record: &RunRecord) -> String {
        shell_line(
            &[vec!["tfstate-fix".into(), "undo".into(), record.id.clone()], self.flags.clone()].concat(),
        )
    }
}

/// An absolute path without `..`. It need not exist.
fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == std::path::Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
    }
    plain
}
