//! The `errored.tfstate` that an apply leaves when it cannot save its state.

use anyhow::{Context, Result};

use super::merging::merge;
use super::{Fault, changes_between};
use crate::backend::location_of;
use crate::base::{Limit, remove_command, sha256};
use crate::history::errored_file;
use crate::migration::StorageCheck;
use crate::plan::{Inputs, MaskedPaths, Merge, MergeRule, compare};
use crate::redact::KnownSecrets;
use crate::run::planners::copy::removed;
use crate::run::{Loaded, NamedCopy};
use crate::state::State;
use crate::sys;

fn read(loaded: &Loaded) -> Result<Option<NamedCopy>> {
    let read = |file: std::path::PathBuf| NamedCopy::of(location_of(&file), &sys::read(&file, Limit::STATE)?);
    errored_file(loaded.handle).map(read).transpose()
}

/// A push does not delete the file, so one that has nothing new is no fault.
pub fn find(loaded: &mut Loaded, stored: &State) -> Option<Fault> {
    let found =
        read(loaded).map_err(|error| format!("an apply could not save its state, and left {error:#}"));
    let NamedCopy { name, text } = found.map_err(|warning| loaded.warnings.push(warning)).ok()??;
    let errored = State::parse(&text).ok()?;
    // With another lineage it is that of another workspace, unless this one has never been saved.
    if errored.lineage != stored.lineage && !(stored.resources.is_empty() && stored.serial <= 1) {
        return None;
    }
    let differences = compare(Some(&errored), stored, &MaskedPaths::default()).ok()?;
    let relation = match errored.serial.cmp(&stored.serial) {
        _ if differences.is_empty() => return None,
        _ if errored.lineage != stored.lineage => "is from a first apply, which saved nothing",
        std::cmp::Ordering::Greater => "is ahead of the stored state",
        std::cmp::Ordering::Less if removed(&differences).is_empty() => return None,
        _ => "has diverged from the stored state, which has been written since",
    };
    let writes = loaded
        .options
        .history(loaded.handle)
        .and_then(|history| history.standing_writes(loaded.snapshot.sha256()));
    let checksum = Some(sha256(text.as_bytes()));
    if writes.unwrap_or_default().iter().any(|entry| entry.record.errored_sha256 == checksum) {
        return None;
    }
    let because = format!(
        "{name} {relation} (its serial is {}, and the stored one is {})",
        errored.serial, stored.serial
    );
    let next = "Run `terraform plan`. Then delete the file, which holds secrets. Also delete it if you have dealt with it already.";
    Some(Fault { commands: vec![remove_command(&name)], ..Fault::new(StorageCheck::Errored, because, next) })
}

pub fn repair(fault: &Fault, loaded: &mut Loaded, stored: &State, inputs: &Inputs) -> Result<Fault> {
    let NamedCopy { text, .. } = read(loaded)?.context("errored.tfstate has gone")?;
    let errored = State::parse(&text)?;
    *loaded.secrets = loaded.secrets.and(&KnownSecrets::of(&errored));
    let fault = Fault {
        commands: fault.commands.clone(),
        ..Fault::new(fault.check, fault.because.clone(), &fault.next)
    };
    let fault = Fault { errored_sha256: Some(sha256(text.as_bytes())), ..fault };
    // Serials cannot prove that nobody else wrote: a long apply counts each save that failed.
    let is_ahead = errored.serial > stored.serial || errored.lineage != stored.lineage;
    if is_ahead && removed(&compare(Some(stored), &errored, &MaskedPaths::default())?).is_empty() {
        return Ok(Fault {
            changes: changes_between(stored, &errored)?,
            repair: Some((text.clone(), errored.serial)),
            ..fault
        });
    }
    let rule = if is_ahead { MergeRule::ObjectOrOnlyOurs } else { MergeRule::Object };
    merge(
        fault,
        &Merge { base: None, ours: stored, theirs: &errored, rule },
        ["stored", "errored"],
        loaded.secrets,
        inputs,
    )
}
