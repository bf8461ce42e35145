//! Choosing the backup to restore, and judging whether that is safe.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};

use super::journal::JournalTransfer;
use super::store::Journal;
use super::{Entry, EntryStatus, History, damaged};
use crate::backend::Snapshot;
use crate::model::Operation;
use crate::plan::MaskedPaths;
use crate::state::{State, StateError};

/// A backup, with the journal of the writes up to now.
pub struct ChosenBackup {
    history: History,
    entries: Vec<Entry>,
    /// The place of its own entry in `entries`.
    position: usize,
    /// Set if it is from the history of another state, to the lineages that this state's own last entry has.
    own_lineages: Option<Vec<Option<String>>>,
    current_sha256: String,
    pub warnings: Vec<String>,
}

/// What stands in the way of a restore, and the serial that it must exceed.
pub struct Safety {
    pub last_serial: u64,
    /// Why it takes `--force`.
    pub objection: Option<String>,
}

impl History {
    /// The backup that `wanted` names, or else the latest.
    pub fn choose(&self, wanted: Option<&str>, current: &Snapshot) -> Result<ChosenBackup> {
        let (wanted, other) = wanted.map(|wanted| self.find(wanted)).transpose()?.unzip();
        let other = other.flatten();
        let last_lineage =
            |mut own: Journal| Vec::from_iter(own.entries.pop().map(|last| last.record.lineage));
        let own_lineages = other.as_ref().map(|_| self.journal()).transpose()?.map(last_lineage);
        let history = other.unwrap_or_else(|| self.clone());
        let Journal { entries, unreadable: mut warnings } = history.journal()?;
        if let (Some(problem), None) = (warnings.first(), &wanted) {
            bail!("{problem}. Name a backup with --backup");
        }
        let entries = without_unwritten(entries, current.sha256(), wanted.as_deref());
        let position = match &wanted {
            Some(id) => entries
                .iter()
                .position(|entry| entry.id == *id)
                .context("the backup's journal entry cannot be read")?,
            None => entries
                .len()
                .checked_sub(1)
                .with_context(|| format!("this state has no backup in {}. `tfstate-fix history --all` lists other copies, for `restore --from`", history.location()))?,
        };
        if own_lineages.is_some() {
            warnings.push(format!("backup {} was made of {}", entries[position].id, entries[position].state));
        }
        Ok(ChosenBackup {
            history,
            entries,
            position,
            own_lineages,
            current_sha256: current.sha256().into(),
            warnings,
        })
    }
}

impl History {
    /// The writes that were made and have not been undone by a restore, oldest first.
    pub fn standing_writes(&self, current_sha256: &str) -> Result<Vec<Entry>> {
        let entries = self.writes(current_sha256)?;
        let (mut standing, mut end) = (Vec::new(), entries.len());
        while let Some(entry) = end.checked_sub(1).map(|last| &entries[last]) {
            // A restore leads back to the moment before the write whose backup it took.
            let restored =
                entries[..end - 1].iter().position(|other| Some(&other.id) == entry.record.restored.as_ref());
            standing.extend(restored.is_none().then_some(end - 1));
            end = restored.unwrap_or(end - 1);
        }
        standing.retain(|place| entries[*place].record.undid.is_none() && !is_undone(&entries, *place));
        Ok(entries
            .into_iter()
            .enumerate()
            .filter(|(place, _)| standing.contains(place))
            .map(|(_, entry)| entry)
            .collect())
    }
}

impl History {
    /// The entries of the writes that were made, or may have been, oldest first.
    pub fn writes(&self, current_sha256: &str) -> Result<Vec<Entry>> {
        let Journal { entries, unreadable } = self.journal()?;
        if let Some(problem) = unreadable.first() {
            bail!("{problem}");
        }
        Ok(without_unwritten(entries, current_sha256, None))
    }
}

/// Whether a later write has taken back the one at `place`, and has not been taken back itself.
pub fn is_undone(writes: &[Entry], place: usize) -> bool {
    let mut undone = HashSet::new();
    for later in writes[place + 1..].iter().rev() {
        if !undone.contains(&later.id) {
            undone.extend(later.record.undid.iter().chain(&later.record.restored));
        }
    }
    undone.contains(&writes[place].id)
}

impl ChosenBackup {
    /// The moves whose write a restore since the backup has undone.
    pub fn undone_transfers(&self) -> impl Iterator<Item = &JournalTransfer> {
        let is_undone = |entry: &&Entry| {
            self.since().iter().any(|later| later.record.restored.as_ref() == Some(&entry.id))
        };
        self.entries[..self.position]
            .iter()
            .filter(is_undone)
            .filter_map(|entry| entry.record.transfer.as_ref())
    }

    /// The moves between states since the backup, newest first.
    pub fn transfers(&self) -> impl Iterator<Item = &JournalTransfer> {
        self.since().iter().rev().filter_map(|entry| entry.record.transfer.as_ref())
    }

    pub fn entry(&self) -> &Entry {
        &self.entries[self.position]
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        self.history.read_backup(self.entry())
    }

    pub fn location(&self) -> String {
        self.history.backup_location(&self.entry().id)
    }

    fn since(&self) -> &[Entry] {
        &self.entries[self.position..]
    }

    fn only_we_wrote(&self) -> bool {
        self.since().windows(2).all(|pair| pair[0].after_sha256 == pair[1].before_sha256)
            && self.since().last().is_some_and(|last| last.after_sha256 == self.current_sha256)
    }

    /// The first write since the backup whose command this release does not know.
    pub fn unknown_write(&self) -> Option<&Entry> {
        self.since().iter().find(|entry| Operation::named(&entry.record.operation).is_none())
    }

    /// What our writes since the backup masked. `None` unless those are all that has happened since.
    pub fn masked_paths(&self) -> Option<MaskedPaths> {
        (self.only_we_wrote() && self.unknown_write().is_none()).then(|| masked_in(self.since()))
    }

    /// Judges putting the backup in place of `current`, which is `bytes` parsed, and lies in `file` if it is local.
    pub fn safety(
        &self,
        backup: &State,
        current: &Result<State, StateError>,
        bytes: &[u8],
        file: Option<&std::path::Path>,
    ) -> Safety {
        let ours = self.entries.iter().map(|entry| entry.record.after_serial).max().unwrap_or_default();
        let lineage = backup.lineage.as_deref();
        let (last_serial, objection) = match current {
            Ok(current) if current.lineage != backup.lineage => {
                (current.serial, Some("this is now another state, with another lineage".into()))
            }
            Ok(current) => {
                (current.serial, (!self.only_we_wrote()).then(|| written_since(self.entry(), current.serial)))
            }
            Err(error) if error.is_torn() => {
                // A state that cannot be read is known only by its own history.
                let is_another = self
                    .own_lineages
                    .as_ref()
                    .is_some_and(|own| !own.iter().any(|own| own.as_deref() == lineage));
                let clues = damaged::examine(bytes, file, lineage, ours);
                (
                    clues.serial,
                    is_another
                        .then(|| "nothing shows that the backup is of this state".into())
                        .or(clues.objection),
                )
            }
            Err(error) => (ours, Some(format!("something else has replaced the state ({error})"))),
        };
        Safety { last_serial: last_serial.max(backup.serial), objection }
    }
}

fn written_since(entry: &Entry, serial: u64) -> String {
    format!(
        "something else has written the state since backup {} (our serial was {}, and it is now {serial})",
        entry.id, entry.record.after_serial
    )
}

/// Drops the entries of writes that were refused or never made, which is known from the content that came next.
fn without_unwritten(entries: Vec<Entry>, current_sha256: &str, keep: Option<&str>) -> Vec<Entry> {
    let next_content: Vec<String> = entries
        .iter()
        .skip(1)
        .map(|entry| entry.before_sha256.clone())
        .chain([current_sha256.into()])
        .collect();
    let was_written = |(entry, next): &(Entry, String)| {
        let has_changed =
            if entry.refused { entry.after_sha256 == *next } else { entry.before_sha256 != *next };
        entry.status == EntryStatus::Written || has_changed || keep == Some(&entry.id)
    };
    entries.into_iter().zip(next_content).filter(was_written).map(|(entry, _)| entry).collect()
}

/// The paths whose values these writes masked.
pub fn masked_in<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> MaskedPaths {
    let mut masked = MaskedPaths::default();
    for patch in entries.into_iter().flat_map(|entry| &entry.record.patches) {
        masked.entry(patch.object()).or_default().extend_from_slice(&patch.sensitive_paths);
    }
    masked
}
