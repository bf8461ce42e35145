//! A state that is empty, cut short or deleted, and the best copy to put in its place.

use anyhow::Result;

use super::{Fault, changes_between};
use crate::base::{count, some_of};
use crate::history::{Copies, CopyKind, CopySummary, StateCopy};
use crate::migration::StorageCheck;
use crate::model::Verdict;
use crate::plan::{Inputs, MaskedPaths, Merge, MergeRule, Side, compare};
use crate::redact::KnownSecrets;
use crate::run::planners::copy::removed;
use crate::run::{Loaded, NamedCopy};
use crate::state::{ConflictSides, Remains, State, StateError};

/// The fault of a state that cannot be read.
pub fn find(loaded: &Loaded, text: &str, error: &StateError) -> Fault {
    let (bytes, mut check) = (&loaded.snapshot.bytes, StorageCheck::Damaged);
    let because = if ConflictSides::of(text).is_some() {
        check = StorageCheck::Conflict;
        "git could not merge two versions of it".into()
    } else if bytes.is_empty() {
        if loaded.handle.file().is_some_and(|file| file.exists()) {
            "the file is empty"
        } else {
            "there is no state"
        }
        .into()
    } else if matches!(error, StateError::Unfinished) {
        "a write by tfstate-fix was cut short".into()
    } else if Remains::of(bytes).is_cut {
        format!("it ends after {}", count(bytes.len(), "byte"))
    } else {
        format!("it cannot be read ({error})")
    };
    Fault::new(check, because, "")
}

/// Some backends store an empty state, with a new lineage, as soon as Terraform finds none.
pub fn find_replaced(loaded: &Loaded, state: &State) -> Option<Fault> {
    let is_blank = state.resources.is_empty() && state.serial <= 1 && !loaded.handle.is_stream();
    let copies = is_blank.then(|| loaded.options.copies(loaded.handle, Some(state.serial)).ok())??;
    let survey = copies.survey();
    best(&copies, &survey, None)
        .filter(|(_, copy)| copy.resources > 0 && copy.lineage.as_deref() != state.lineage.as_deref())?;
    Some(Fault::new(
        StorageCheck::Damaged,
        "it is a new, empty state, in the place of one that had resources".into(),
        "",
    ))
}

/// The copy with the highest serial of the state's lineage. If that is not known, the newest copy tells it.
fn best<'s>(
    copies: &Copies,
    survey: &'s [(&'s StateCopy, CopySummary)],
    lineage: Option<&str>,
) -> Option<&'s (&'s StateCopy, CopySummary)> {
    let usable = survey.iter().filter(|(copy, _)| copies.check_usable(&copy.id).is_ok());
    // An errored.tfstate may be that of another workspace.
    let newest = usable
        .clone()
        .min_by_key(|(copy, summary)| (summary.resources == 0, copy.kind == CopyKind::Errored))?;
    let lineage = lineage.or(newest.1.lineage.as_deref());
    usable
        .filter(|(_, summary)| summary.lineage.as_deref() == lineage)
        .min_by_key(|(_, summary)| std::cmp::Reverse(summary.serial))
}

/// `None` if there is neither a copy nor anything to salvage.
pub fn repair(fault: &Fault, loaded: &mut Loaded, inputs: &Inputs) -> Result<Option<Fault>> {
    let bytes = &loaded.snapshot.bytes;
    let is_whole = CopySummary::of(bytes).is_ok();
    let remains = if is_whole { Remains::default() } else { Remains::of(bytes) };
    let mut copies = loaded.options.copies(loaded.handle, remains.serial)?;
    let warnings = std::mem::take(&mut copies.warnings);
    loaded.warnings.retain(|known| !warnings.contains(known));
    loaded.warnings.extend(warnings);
    let survey = copies.survey();
    let seen = copies.highest_serial(&survey).max(remains.serial.unwrap_or(0));
    let salvaged = remains.text.as_deref().map(State::parse).transpose()?;
    *loaded.secrets = salvaged.as_ref().map(KnownSecrets::of).unwrap_or_default();
    let is_unfinished = matches!(State::decode(bytes), Err(StateError::Unfinished));
    let own_backup = survey.iter().find(|(copy, _)| is_unfinished && copies.is_of_unfinished_write(copy));
    let Some((copy, summary)) = own_backup.or_else(|| best(&copies, &survey, remains.lineage.as_deref()))
    else {
        return Ok(salvaged.filter(|_| remains.is_cut).map(|state| salvage(fault, &remains, &state, seen)));
    };
    let NamedCopy { name, mut text } = NamedCopy::with_id(&copy.id, &copies)?;
    let time = copy.time.map(|time| format!(" of {time:.0}")).unwrap_or_default();
    let mut because = format!(
        "{}. The newest whole copy is {name}{time}, with serial {} and {}",
        fault.because,
        summary.serial,
        count(summary.resources, "resource")
    );
    let mut next =
        "Run `terraform plan`. If it creates something that exists, that was made after the copy: import it."
            .to_owned();
    let mut changes = Vec::new();
    let original = text.clone();
    let whole = State::parse(&original)?;
    *loaded.secrets = loaded.secrets.and(&KnownSecrets::of(&whole));
    if let Some(salvaged) = &salvaged {
        let lacked = removed(&compare(Some(salvaged), &whole, &MaskedPaths::default())?);
        if inputs.kept(&["both".into()]).is_some() {
            text = Merge { base: None, ours: &whole, theirs: salvaged, rule: MergeRule::Object }
                .run(&|_| Side::Theirs)?
                .text;
            changes = changes_between(&whole, &State::parse(&text)?)?;
            because += ". The whole resources of the damaged file are added to it";
        } else if !lacked.is_empty() {
            because += &format!(". That copy lacks these objects of the damaged file: {}", some_of(lacked));
            next = format!(
                "Give `--var keep=both` to add the whole resources of the damaged file to the copy. {next}"
            );
        }
    }
    if own_backup.is_some() {
        because += ". It is that write's own backup, so nothing is lost";
        next = "Run the command that was cut short again.".into();
    } else if is_unfinished {
        because += ". That write's own backup was not found, so this copy may be older. If that run had --backup-dir, give it here too";
    } else if !bytes.is_empty() && !is_whole && !remains.is_cut {
        because += ". What follows the damage could not be compared with it, and may be newer";
    }
    let verdict = if own_backup.is_some() { Verdict::Confirmed } else { Verdict::Suspected };
    Ok(Some(Fault { changes, verdict, repair: Some((text, seen)), ..Fault::new(fault.check, because, next) }))
}

fn salvage(fault: &Fault, remains: &Remains, salvaged: &State, seen: u64) -> Fault {
    let lost = match (&remains.damaged_resource, salvaged.resources.last()) {
        (Some(name), _) => format!("{name} is lost, and so is every resource that came after it"),
        (None, last) => format!(
            "Any resource that came after {} is lost",
            last.map(|last| last.address()).unwrap_or_default()
        ),
    };
    let because = format!(
        "{}, and no copy was found. {} can be salvaged. {lost}",
        fault.because,
        count(salvaged.resources.len(), "whole resource")
    );
    let next = "If you have a copy elsewhere, use `tfstate-fix restore --from` instead. Otherwise run `terraform plan`, and \
                import what it would create again.";
    Fault { repair: Some((salvaged.text.into(), seen)), ..Fault::new(fault.check, because, next) }
}
