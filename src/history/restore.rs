//! Putting a backup's content back, under a serial that Terraform takes for newer.

use anyhow::{Context, Result, ensure};

use super::compare::{Disclosure, differences};
use super::journal::Patched;
use super::{Entry, EntryStatus, History, Operation, Record, damaged};
use crate::backend::{Snapshot, StateHandle};
use crate::json::pieces;
use crate::redact::KnownSecrets;
use crate::report::Restoration;
use crate::state::{State, StateError, loading};

pub struct Restore {
    pub text: String,
    pub record: Record,
    pub preview: Restoration,
}

impl Restore {
    /// `None` if the state has the backup's content already.
    pub fn prepare(
        source: &StateHandle,
        snapshot: &Snapshot,
        history: &History,
        wanted: Option<&str>,
        force: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let (wanted, other_store) = wanted.map(|wanted| history.find(wanted)).transpose()?.unzip();
        let other_store = other_store.flatten();
        // A state that cannot be read is known by its own history, if the backup is from another's.
        let own_last = other_store
            .as_ref()
            .map(|_| history.journal())
            .transpose()?
            .and_then(|mut own| own.entries.pop());
        let history = other_store.as_ref().unwrap_or(history);
        let journal = history.journal()?;
        if let (Some(problem), None) = (journal.unreadable.first(), &wanted) {
            anyhow::bail!("{problem}. Name a backup with --backup");
        }
        warnings.extend(journal.unreadable);
        let current_sha256 = snapshot.sha256().to_owned();
        let entries = without_unwritten(journal.entries, &current_sha256, wanted.as_deref());
        let position = match &wanted {
            Some(id) => entries
                .iter()
                .position(|entry| entry.id == *id)
                .context("the backup's journal entry cannot be read")?,
            None => entries
                .len()
                .checked_sub(1)
                .with_context(|| format!("this state has no backup in {}", history.location()))?,
        };
        let (entry, since) = (&entries[position], &entries[position..]);

        warnings
            .extend(other_store.iter().map(|_| format!("backup {} was made of {}", entry.id, entry.state)));
        ensure!(
            !entry.pulled || source.backend.provenance().is_pulled,
            "backup {} is a pulled copy, in the clear, so it goes back through the CLI: name the working directory, with --via-cli",
            entry.id
        );
        let bytes = history.read_backup(entry)?;
        let unusable = || {
            format!(
                "{} is of a file that was not a state; choose another with --backup",
                history.backup_location(&entry.id)
            )
        };
        let mut text = State::decode(&bytes).ok().with_context(unusable)?.into_owned();
        drop(bytes);
        let backup = State::parse(&text).ok().with_context(unusable)?;
        let is_backup = |current: &State| {
            let serial = [backup.serial_splice(current.serial)];
            let rest = pieces(&text, &serial)?
                .into_iter()
                .try_fold(current.text, |rest, piece| rest.strip_prefix(piece));
            anyhow::Ok(current.text == text || rest == Some(""))
        };
        let current_text = State::decode(&snapshot.bytes);
        let current = match &current_text {
            Ok(text) => State::parse(text),
            Err(_) => Err(StateError::Empty),
        };
        let journal_serial = entries.iter().map(|entry| entry.record.after_serial).max().unwrap_or_default();

        let only_we_wrote = since.windows(2).all(|pair| pair[0].after_sha256 == pair[1].before_sha256)
            && since.last().is_some_and(|last| last.after_sha256 == current_sha256);
        let (last_serial, objection) = match &current {
            Ok(current) if is_backup(current)? => {
                return Ok(None);
            }
            Ok(current) if current.lineage != backup.lineage => {
                (current.serial, Some("this is now another state, with another lineage".to_owned()))
            }
            Ok(current) => (current.serial, (!only_we_wrote).then(|| written_since(entry, current.serial))),
            Err(error) if error.is_torn() => {
                let damaged = damaged::examine(
                    &snapshot.bytes,
                    source.file(),
                    backup.lineage.as_deref(),
                    journal_serial,
                );
                let is_another = other_store.is_some()
                    && own_last
                        .is_none_or(|last| last.record.lineage.as_deref() != backup.lineage.as_deref());
                let objection = is_another
                    .then(|| "nothing shows that the backup is of this state".into())
                    .or(damaged.objection);
                warnings.extend(objection.is_none().then(|| {
                    "the state is missing, empty or torn; whatever was written after the backup is lost"
                        .into()
                }));
                (damaged.serial, objection)
            }
            Err(error) => (journal_serial, Some(format!("something else has replaced the state ({error})"))),
        };
        if let Some(objection) = objection {
            ensure!(
                force,
                "{objection}. To restore all the same, after a look at what changes, give --force"
            );
            warnings.push(format!("restoring although {objection}"));
        }

        let serial = last_serial
            .max(backup.serial)
            .checked_add(1)
            .context("the serial cannot be raised any further")?;

        let is_unknown = |entry: &&Entry| matches!(entry.record.operation, Operation::Other(_));
        let unknown = since.iter().find(is_unknown);
        warnings.extend(unknown.map(|entry| {
            format!("write {} was made by a newer tfstate-fix. If it changed other states too, they stay as they are", entry.id)
        }));
        let disclosure = if only_we_wrote && unknown.is_none() {
            Disclosure::AsPatched(since)
        } else {
            Disclosure::Nothing
        };
        let mut differences = differences(current.as_ref().ok(), &backup, disclosure)?;
        let secrets =
            current.iter().fold(KnownSecrets::of(&backup), |all, state| all.and(&KnownSecrets::of(state)));
        // A restore undoes a repair too, if that is what the user wants.
        let problem = loading::of_state(&backup).into_iter().find(|(_, problem)| problem.stops_loading);
        warnings.extend(problem.map(|(address, problem)| {
            format!(
                "Terraform cannot load this backup. In {}, {}",
                secrets.mask_keys(&address),
                problem.message
            )
        }));
        let mut patches = Vec::new();
        for difference in &mut differences {
            let shown = secrets.mask_address(&difference.address);
            patches.push(Patched::new(&difference.address, &shown, &difference.changes));
            difference.address = shown;
        }
        let record = Record {
            operation: Operation::Restore,
            lineage: backup.lineage.as_deref().map(str::to_owned),
            before_serial: current.as_ref().ok().map(|current| current.serial),
            after_serial: serial,
            restored: Some(entry.id.clone()),
            patches,
        };
        // Changed in place, since the states may be large.
        let serial_splice = backup.serial_splice(serial);
        drop((backup, current));
        text.reserve_exact(serial_splice.text.len());
        text.replace_range(serial_splice.span, &serial_splice.text);
        ensure!(State::parse(&text)?.serial == serial, "the restored state failed its check");
        Ok(Some(Restore { text, record, preview: Restoration { backup: entry.id.clone(), differences } }))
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
