//! The `errored.tfstate` that an apply leaves when it cannot save its state.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::Fault;
use super::fault::removal;
use super::merging::merge;
use crate::backend::location_of;
use crate::base::{Limit, sha256, shell_line};
use crate::commands::recover::WayBack;
use crate::history::ErroredFile;
use crate::migration::StorageCheck;
use crate::model::{Consent, Objection, ObjectionKind, Rewind, RewindSource};
use crate::redact::{Hidden, KnownSecrets, compare};
use crate::run::{Loaded, NamedCopy};
use crate::state::{Instance, Merge, MergeRule, Movements, State, Work};
use crate::sys;

fn read(loaded: &Loaded, file: &Path) -> Result<NamedCopy> {
    let (name, stored) = (location_of(file), sys::read(file, Limit::MERGED)?);
    let plain = loaded.handle.decode(stored.into()).with_context(|| name.clone())?;
    NamedCopy::of(name, plain.bytes)
}

/// The fault of a file that has work which the stored state lacks. A push does not delete the file, so it may have none.
pub fn find(loaded: &mut Loaded, stored: &State) -> Option<Fault> {
    let ErroredFile { path, doubt } = ErroredFile::of(loaded.handle)?;
    let found =
        read(loaded, &path).map_err(|error| format!("an apply could not save its state, and left {error:#}"));
    let NamedCopy { name, text } = found.map_err(|warning| loaded.warnings.push(warning)).ok()?;
    if let Err(error) = Work::Merge.check(stored) {
        loaded.warnings.push(format!("an apply could not save its state, and left {name}, but {error:#}"));
        return None;
    }
    let errored = State::parse(&text).ok()?;
    // A file with another lineage belongs to another workspace, unless this one has never been saved.
    if errored.lineage != stored.lineage && !stored.is_blank() {
        return None;
    }
    // The comparison fails if there are too many differences.
    let is_same = compare(Some(&errored), stored, &Hidden::default()).is_ok_and(|all| all.is_empty());
    let relation = match errored.serial.cmp(&stored.serial) {
        _ if is_same => return None,
        _ if errored.lineage != stored.lineage => "is from a first apply, which saved nothing",
        std::cmp::Ordering::Greater => "is ahead of the stored state",
        std::cmp::Ordering::Less if Movements::between(Some(&errored), stored).gone.is_empty() => {
            return None;
        }
        _ => "has diverged from the stored state, which has been written since",
    };
    let writes = loaded.history().and_then(|history| history.standing_writes(loaded.snapshot.sha256()));
    let checksum = Some(sha256(text.as_bytes()));
    if writes.unwrap_or_default().iter().any(|entry| entry.record.errored_sha256 == checksum) {
        return None;
    }
    let because = format!(
        "{name} {relation} (its serial is {}, and the stored one is {}){}",
        errored.serial,
        stored.serial,
        String::from_iter(doubt.map(|doubt| format!(". But {doubt}")))
    );
    let next = "Run `terraform plan`. Then delete the file, which holds secrets. Also delete it if you have dealt with it already.";
    let commands = vec![removal(Path::new(&name))];
    Some(Fault { commands, ..Fault::new(StorageCheck::Errored, because, next) })
}

pub fn repair(fault: &Fault, loaded: &mut Loaded, stored: &State, consent: &Consent) -> Result<Fault> {
    let ErroredFile { path, doubt } = ErroredFile::of(loaded.handle).context("errored.tfstate has gone")?;
    let NamedCopy { name, text } = read(loaded, &path)?;
    let errored = State::parse(&text)?;
    *loaded.secrets = loaded.secrets.and(&KnownSecrets::of(&errored));
    let because = format!("{}. The diff shows what `errored` changes in `stored`", fault.because);
    let mut fault = Fault {
        commands: fault.commands.clone(),
        errored_sha256: Some(sha256(text.as_bytes())),
        ..Fault::new(fault.check, because, &fault.next)
    };
    // Serials cannot prove that nobody else wrote: a long apply counts each save that failed. So even a file that is ahead
    // is merged, and each object on which the two disagree is a question.
    let is_behind = errored.serial < stored.serial && errored.lineage == stored.lineage;
    let rule = if is_behind { MergeRule::Object } else { MergeRule::ObjectOrOnlyOurs };
    let added = Movements::between(Some(stored), &errored).added;
    let answer = |entry: &Instance| format!("stored:{}", loaded.secrets.mask_address(&entry.address()));
    let mut unwanted = Vec::new();
    let at_stored = HashSet::<_>::from_iter(stored.instances().map(|(_, entry)| entry.address()));
    for entry in added.iter().filter(|entry| !at_stored.contains(&entry.address())) {
        if consent.kept_of(std::slice::from_ref(fault.optional_choices.push_mut(answer(entry)))).is_some() {
            unwanted.push(*entry);
        }
    }
    if let Some(first) = fault.optional_choices.first() {
        fault.because += &format!(
            ". It adds the objects that only the file has. To leave one out, because it has been destroyed or moved away \
             since, give a choice such as `{}`",
            shell_line(&["--var", &format!("keep={first}")])
        );
    }
    let wanted = errored.without(&unwanted)?;
    let sides = Merge { base: None, ours: stored, theirs: &State::parse(&wanted)?, rule };
    let merged = merge(&mut fault, &sides, ["stored", "errored"], loaded.secrets, consent)?;
    let is_all_errored =
        !is_behind && compare(Some(&errored), &State::parse(&merged)?, &Hidden::default())?.is_empty();
    // The apply began at a moment that is not known, so any of our writes may have come after it.
    let journal = loaded.history().and_then(|history| history.journal()).unwrap_or_default();
    let later_writes = journal.entries.into_iter().map(|entry| entry.id).collect();
    let rewind = Rewind { later_writes, is_named: true, ..Rewind::new(name, RewindSource::Repair) };
    let mut way = WayBack::new(if is_all_errored { text.clone() } else { merged }, rewind);
    way.objections.extend(doubt.map(|doubt| Objection::new(ObjectionKind::OtherLineage, doubt)));
    Ok(Fault { way: Some(WayBack { highest_serial: errored.serial, ..way }), ..fault })
}
