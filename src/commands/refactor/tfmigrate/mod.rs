//! tfmigrate's history: which files of actions it lists as applied, and recording those that we run.
//!
//! A record names no state, so it speaks only of the state that its file names.

mod records;
mod settings;
mod storage;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use records::{Record, Records};
use storage::Storage;

use super::Part;
use crate::backend::{Identity, StateHandle};
use crate::base::{folder_of, name_of, portable_text, printable};
use crate::history::{Entry, standing};
use crate::model::ActionFileId;
use crate::run::{ChangeSet, Loaded, RunOptions, Stage, StateRun};
use crate::sys;

/// The history as it was when the run started.
struct TfmigrateHistory {
    storage: Storage,
    records: Records,
}

/// The position of one file of actions in the history.
pub struct Listing {
    history: Arc<TfmigrateHistory>,
    /// The path under which tfmigrate records the file.
    key: String,
    file_name: String,
    labels: [String; 2],
    /// The state that the file names, or the source of its move.
    own_state: Option<Identity>,
    /// The history outlives the checkout, and says that the file has not run.
    pub is_known_new: bool,
}

/// The listing of each file, or none at all if no history is configured. With `are_routed`, they run on the states that they name.
pub fn look_up(files: &[Part], are_routed: bool, options: &RunOptions) -> Result<Vec<Listing>> {
    let Some((folder, storage)) = settings::read(&options.resolver).context(UNKNOWN)? else {
        return Ok(Vec::new());
    };
    let records = storage.read().and_then(|bytes| Records::parse(&bytes));
    let records = records.with_context(|| format!("cannot read {}", storage.location())).context(UNKNOWN)?;
    let folder =
        sys::real_path(&folder).with_context(|| format!("cannot find migration_dir, {}", folder.display()));
    let (folder, lasts) = (folder.context(UNKNOWN)?, storage.outlives_checkout());
    let history = Arc::new(TfmigrateHistory { storage, records });
    let mut listings = Vec::new();
    for Part { file, directories, labels, .. } in files {
        let Some((ActionFileId { path, .. }, (state, _))) = file.as_ref().zip(directories.as_ref()) else {
            continue;
        };
        let key = key_of(path, &folder, &history.records)?;
        let own_state = if are_routed || state.place.folder().is_none() {
            None
        } else {
            options.one_state(state).ok().map(|handle| handle.identity)
        };
        listings.push(Listing {
            is_known_new: lasts && are_routed && history.records.get(&key).is_none(),
            history: history.clone(),
            key,
            file_name: name_of(path),
            labels: labels.clone(),
            own_state,
        });
    }
    Ok(listings)
}

const UNKNOWN: &str = "it is not known which files tfmigrate has applied, so nothing was written";

/// tfmigrate records a file as it was named: from `migration_dir`, or by an absolute path.
fn key_of(path: &Path, folder: &Path, records: &Records) -> Result<String> {
    let real: PathBuf = sys::real_path(folder_of(path))?.join(name_of(path));
    let relative = pathdiff::diff_paths(&real, folder).unwrap_or(real.clone());
    let usual = portable_text(&relative);
    let spellings = [usual.clone(), format!("./{usual}"), real.to_string_lossy().into()];
    Ok(spellings.into_iter().find(|key| records.get(key).is_some()).unwrap_or(usual))
}

impl Listing {
    fn record(&self) -> Option<&Record> {
        self.history.records.get(&self.key)
    }

    fn is_about(&self, part: &Part, handle: &StateHandle) -> bool {
        !part.routes.is_empty() || self.own_state.as_ref() == Some(&handle.identity)
    }

    fn was_run_by(&self, entry: &Entry) -> bool {
        entry.record.files.iter().any(|file| file.name == self.file_name)
    }

    /// Whether the record is of a write of ours that has been taken back since. It has the time of that write.
    fn is_taken_back(&self, record: &Record, loaded: &Loaded) -> Result<bool> {
        let writes = loaded.options.history(loaded.handle)?.writes(loaded.snapshot.sha256())?;
        let is_recorded = |entry: &Entry| self.was_run_by(entry) && record.time() == Some(entry.time);
        Ok(writes.iter().any(is_recorded) && !standing(&writes).iter().any(|entry| self.was_run_by(entry)))
    }

    /// The message with which the file is passed over on a state, if the history lists it as applied there.
    pub fn reason_to_pass_over(&self, part: &Part, loaded: &Loaded) -> Result<Option<String>> {
        let Some(record) = self.record() else { return Ok(None) };
        if !self.is_about(part, loaded.handle) || self.is_taken_back(record, loaded)? {
            return Ok(None);
        }
        let reason = format!(
            "tfmigrate's history in {} lists {} as applied at {}, so it is passed over",
            self.history.storage.location(),
            self.key,
            record.applied_at
        );
        Ok(Some(printable(&reason).into()))
    }
}

/// The files that the history is to learn of, each with the states on which it depends, its own one first.
fn to_record<'a>(
    parts: &'a [Part],
    listings: &'a [Listing],
    changes: &'a ChangeSet,
) -> Vec<(&'a Listing, Vec<&'a StateRun>)> {
    let of_part = |(part, listing): (&'a Part, &'a Listing)| {
        let is_own =
            |state: &&StateRun| state.handle.as_ref().is_some_and(|handle| listing.is_about(part, handle));
        let states = match part.routes.first() {
            Some(&(from, to)) => {
                [Some(from), to].into_iter().flatten().map(|index| changes.states.get(index)).collect()
            }
            None => changes.states.iter().find(is_own).map(|state| vec![state]),
        }?;
        let path = part.file.as_ref().map(|file| &file.path);
        // One that the journal alone has passed over is recorded too, which mends a record that failed.
        let runs = states[0].proposal.files.iter().any(|file| Some(&file.path) == path);
        (runs || listing.record().is_none()).then_some((listing, states))
    };
    parts.iter().zip(listings).filter_map(of_part).collect()
}

/// Fails if the history could not record the run, or if someone else has applied one of its files meanwhile.
pub fn check_before_writing(parts: &[Part], listings: &[Listing], changes: &ChangeSet) -> Result<()> {
    let due = to_record(parts, listings, changes);
    let Some((Listing { history, .. }, _)) = due.first() else { return Ok(()) };
    // Only a write shows that one is allowed, so the history is written as it is.
    let unchanged = |bytes: &[u8]| {
        let now = Records::parse(bytes)?;
        for (listing, _) in &due {
            let [then, now] = [listing.record(), now.get(&listing.key)]
                .map(|record| record.map(|record| &record.applied_at));
            ensure!(
                then == now,
                "the record of {} has changed since this run started. Run again",
                listing.key
            );
        }
        if bytes.is_empty() { now.to_bytes() } else { Ok(bytes.to_vec()) }
    };
    history.storage.update(&unchanged).with_context(|| {
        format!(
            "nothing was written, since tfmigrate's history in {} cannot record the run",
            history.storage.location()
        )
    })
}

/// Records each file whose states all have its actions now.
pub fn record(parts: &[Part], listings: &[Listing], changes: &ChangeSet, options: &RunOptions) -> Result<()> {
    let is_done = |state: &&StateRun| {
        matches!(state.stage, Stage::Written(_))
            || (state.is_ready() && !state.is_pending() && changes.error.is_none())
    };
    let mut done = to_record(parts, listings, changes);
    done.retain(|(_, states)| states.iter().all(is_done));
    let Some((Listing { history, .. }, _)) = done.first() else { return Ok(()) };
    let time = |listing: &Listing, state: &StateRun| -> Option<Timestamp> {
        let journal = options.history(state.handle.as_ref()?).ok()?.journal().ok()?;
        Some(journal.entries.iter().rfind(|entry| listing.was_run_by(entry))?.time)
    };
    let new = Vec::from_iter(done.iter().map(|(listing, states)| {
        let ([kind, name], time) =
            (listing.labels.clone(), time(listing, states[0]).unwrap_or_else(sys::now));
        (listing.key.clone(), Record { kind, name, applied_at: time.to_string() })
    }));
    let with_new = |bytes: &[u8]| {
        let mut records = Records::parse(bytes)?;
        new.iter().cloned().for_each(|(key, record)| records.insert(key, record));
        records.to_bytes()
    };
    history.storage.update(&with_new).with_context(|| {
        format!(
            "the states are written, but tfmigrate's history in {} does not say so. To record that and \
             change nothing else, give the same files to `tfstate-fix run` again, in this directory. The cause",
            history.storage.location()
        )
    })
}
