//! Putting a backup's content back, under a serial that Terraform takes for newer.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;

use super::compare::{Disclosure, differences};
use super::journal::Patched;
use super::{Entry, EntryStatus, Operation, Record, Store};
use crate::backend::{Snapshot, Source};
use crate::files::Limit;
use crate::json::splice;
use crate::report::Restoration;
use crate::state::{State, StateError};
use crate::text::sha256;

pub struct Restore {
    pub text: String,
    pub record: Record,
    pub preview: Restoration,
}

impl Restore {
    /// `None` if the state has the backup's content already.
    pub fn prepare(
        source: &Source,
        snapshot: &Snapshot,
        store: &Store,
        wanted: Option<&str>,
        force: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let found = wanted.map(|wanted| store.find(wanted)).transpose()?;
        let store = found.as_ref().map_or(store, |(store, _)| store);
        let journal = store.journal()?;
        if let (Some(problem), None) = (journal.unreadable.first(), &found) {
            anyhow::bail!("{problem}. Name a backup with --backup");
        }
        warnings.extend(journal.unreadable);
        let current_sha256 = sha256(&snapshot.bytes);
        let entries =
            without_unwritten(journal.entries, &current_sha256, found.as_ref().map(|(_, id)| id.as_str()));
        let position = match &found {
            Some((_, id)) => entries
                .iter()
                .position(|entry| entry.id == *id)
                .context("the backup's journal entry cannot be read")?,
            None => entries
                .len()
                .checked_sub(1)
                .with_context(|| format!("this state has no backup in {}", store.location()))?,
        };
        let (entry, since) = (&entries[position], &entries[position..]);

        let bytes = store.read_backup(entry)?;
        let unusable =
            || format!("backup {} is of a file that was not a state; choose another with --backup", entry.id);
        let text = State::decode(&bytes).ok().with_context(unusable)?;
        let backup = State::parse(&text).ok().with_context(unusable)?;
        let with_serial = |serial| splice(&text, &[backup.serial_splice(serial)]);
        let current_text = State::decode(&snapshot.bytes);
        let current = match &current_text {
            Ok(text) => State::parse(text),
            Err(_) => Err(StateError::Empty),
        };
        let journal_serial = entries.iter().map(|entry| entry.record.after_serial).max().unwrap_or_default();

        let only_we_wrote = since.windows(2).all(|pair| pair[0].after_sha256 == pair[1].before_sha256)
            && since.last().is_some_and(|last| last.after_sha256 == current_sha256);
        let (last_serial, objection) = match &current {
            Ok(current) if current.text == text || current.text == with_serial(current.serial)? => {
                return Ok(None);
            }
            Ok(current) if current.lineage != backup.lineage => {
                (current.serial, Some("this is now another state, with another lineage".to_owned()))
            }
            Ok(current) => (current.serial, (!only_we_wrote).then(|| written_since(entry, current.serial))),
            Err(error) if error.is_torn() => {
                warnings.push(
                    "the state is missing, empty or torn; whatever was written after the backup is lost"
                        .into(),
                );
                let newer = source
                    .backend
                    .file()
                    .and_then(|file| terraforms_backup(file, &backup))
                    .filter(|serial| *serial > journal_serial);
                let seen = [Some(journal_serial), newer, serial_in_remains(&snapshot.bytes)]
                    .into_iter()
                    .flatten()
                    .max();
                let objection = |serial| {
                    format!("Terraform's own `.backup` file beside the state is newer (serial {serial})")
                };
                (seen.unwrap_or_default(), newer.map(objection))
            }
            Err(error) => (journal_serial, Some(format!("something else has replaced the state ({error})"))),
        };
        if let Some(objection) = objection {
            ensure!(force, "{objection}. Restoring would discard that; --force shows what, and does it");
            warnings.push(format!("{objection}, and restoring discards that"));
        }

        let serial = last_serial
            .max(backup.serial)
            .checked_add(1)
            .context("the serial cannot be raised any further")?;
        let restored = with_serial(serial)?;
        ensure!(State::parse(&restored)?.serial == serial, "the restored state failed its check");
        let disclosure = if only_we_wrote { Disclosure::AsPatched(since) } else { Disclosure::Nothing };
        let differences = differences(current.as_ref().ok(), &backup, disclosure)?;
        let record = Record {
            operation: Operation::Restore,
            lineage: backup.lineage.as_deref().map(str::to_owned),
            before_serial: current.as_ref().ok().map(|current| current.serial),
            after_serial: serial,
            restored: Some(entry.id.clone()),
            patches: differences
                .iter()
                .map(|difference| Patched::new(&difference.address, &difference.changes))
                .collect(),
        };
        Ok(Some(Restore {
            text: restored,
            record,
            preview: Restoration { backup: entry.id.clone(), differences },
        }))
    }
}

fn written_since(entry: &Entry, serial: u64) -> String {
    format!(
        "something else has written the state since backup {} (our serial was {}, and it is now {serial})",
        entry.id, entry.record.after_serial
    )
}

/// Drops the entries of runs that died before they wrote, which is known from the content that came next.
fn without_unwritten(entries: Vec<Entry>, current_sha256: &str, keep: Option<&str>) -> Vec<Entry> {
    let next_content: Vec<String> = entries
        .iter()
        .skip(1)
        .map(|entry| entry.before_sha256.clone())
        .chain([current_sha256.into()])
        .collect();
    let was_written = |(entry, next): &(Entry, String)| {
        entry.status == EntryStatus::Written || entry.before_sha256 != *next || keep == Some(&entry.id)
    };
    entries.into_iter().zip(next_content).filter(was_written).map(|(entry, _)| entry).collect()
}

/// The serial of `FILE.backup`, if that is a copy of the same state.
fn terraforms_backup(file: &Path, ours: &State) -> Option<u64> {
    let text = Limit::STATE.read_text(&file.with_added_extension("backup")).ok()?;
    State::parse(&text).ok().filter(|theirs| theirs.lineage == ours.lineage).map(|theirs| theirs.serial)
}

/// The serial stands near the start, so a torn file often still has it.
fn serial_in_remains(bytes: &[u8]) -> Option<u64> {
    let found = Regex::new(r#""serial":\s*([0-9]{1,18})"#).ok()?.captures(&bytes[..bytes.len().min(512)])?;
    std::str::from_utf8(&found[1]).ok()?.parse().ok()
}
