//! A state that is empty, cut short or deleted, and the best copy to put in its place.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::Fault;
use super::fault::choice;
use super::merging::merge;
use crate::address::without_keys;
use crate::base::{count, distinct, some_of};
use crate::commands::recover::WayBack;
use crate::history::{Copies, CopyKind, Entry, EntryStatus, Survey, WholeCopy, written_id};
use crate::migration::StorageCheck;
use crate::model::{Consent, Objection, ObjectionKind, Rewind, RewindSource, Verdict};
use crate::run::{Loaded, NamedCopy};
use crate::state::{ConflictSides, Merge, MergeRule, Remains, State, StateError, successors};

const NEXT: &str =
    "Run `terraform plan`. If it creates something that exists, that was made after the copy: import it.";

/// The fault of a state that cannot be read.
pub fn find(loaded: &Loaded, error: &StateError) -> Fault {
    let (bytes, mut check) = (&loaded.snapshot.bytes, StorageCheck::Damaged);
    let because = if State::decode(bytes).is_ok_and(|text| ConflictSides::has_markers(&text)) {
        check = StorageCheck::Conflict;
        "git could not merge two versions of it".into()
    } else if bytes.is_empty() {
        let has_file = loaded.handle.file().is_some_and(|file| file.exists());
        String::from(if has_file { "the file is empty" } else { "there is no state" })
    } else if matches!(error, StateError::Unfinished) {
        "a write by tfstate-fix was cut short".into()
    } else if loaded.state.remains().is_cut {
        format!("it ends after {}", count(bytes.len(), "byte"))
    } else {
        format!("it cannot be read ({error})")
    };
    Fault::new(check, because, "")
}

/// The fault of an empty state that has taken the place of another. Some backends store one as soon as Terraform finds none.
pub fn find_replaced(loaded: &Loaded, state: &State) -> Option<Fault> {
    if !loaded.state.is_blank() || loaded.handle.is_stream() {
        return None;
    }
    let (_, survey) = surveyed(loaded).ok()?;
    let copy = &survey.newest(None)?.summary;
    let because = "it is a new, empty state, in the place of one that had resources";
    (copy.resources > 0 && copy.lineage.as_deref() != state.lineage.as_deref())
        .then(|| Fault::new(StorageCheck::Damaged, because.into(), ""))
}

/// The copies of the state, and a survey of those that can be written here.
fn surveyed<'a>(loaded: &Loaded<'a>) -> Result<(Copies<'a>, Survey)> {
    let copies = loaded.our_copies()?.with_all(loaded.state.serial());
    let mut survey = copies.survey(loaded.snapshot.sha256());
    for WholeCopy { copy, .. } in survey.whole.extract_if(.., |whole| !copies.is_usable(&whole.copy.id)) {
        survey.unread.push((copy, "it was pulled through the CLI, and goes back only with --via-cli".into()));
    }
    Ok((copies, survey))
}

/// The repair of a lost state. `None` if there is neither a copy nor anything to salvage.
pub fn repair(fault: &Fault, loaded: &mut Loaded, consent: &Consent) -> Result<Option<Fault>> {
    let (remains, (copies, survey)) = (loaded.state.remains(), surveyed(loaded)?);
    loaded.warn_once(copies.unsearched.iter().cloned().chain(survey.warnings()));
    let salvaged = remains.text.as_deref().map(State::parse).transpose()?;
    let mut unconfirmed =
        copies.entries.iter().rev().take_while(|entry| entry.status != EntryStatus::Written);
    let unconfirmed = unconfirmed.find(|entry| !entry.refused && entry.record.before_serial.is_some());
    let is_unfinished = matches!(loaded.state.get(), Err(StateError::Unfinished));
    let is_write_backup =
        |whole: &&WholeCopy| is_unfinished && unconfirmed.is_some_and(|entry| entry.id == whole.copy.id);
    let write_backup = survey.whole.iter().find(is_write_backup);
    let is_enough = remains.is_complete && remains.has_header();
    let best = if is_enough { None } else { write_backup.or(survey.newest(loaded.state.lineage())) };
    let Some(copy) = best else {
        if let (None, Some((copy, why))) = (&salvaged, survey.last_locked()) {
            bail!("{}, and it takes a key to put its last copy back, {}: {why}", fault.because, copy.id);
        }
        if !copies.others.is_empty() && loaded.state.lineage().is_none() {
            loaded.warn_once([foreign_backups(&copies)]);
        }
        return Ok(salvaged.and_then(|salvaged| salvage(fault, remains, &salvaged, &copies, &survey)));
    };
    let NamedCopy { name, text } = NamedCopy::with_id(&copy.copy.id, &copies)?;
    let time = copy.copy.time.map(|time| format!(" of {time:.0}")).unwrap_or_default();
    let because = format!(
        "{}. The newest whole copy is {name}{time}, with serial {} and {}",
        fault.because,
        copy.summary.serial,
        count(copy.summary.resources, "resource")
    );
    let mut fault = Fault::new(fault.check, because, NEXT);
    if let (CopyKind::Errored, Some(doubt)) = (copy.copy.kind, &copies.errored_doubt) {
        fault.because += &format!(". But {doubt}");
    }
    let rewind = Rewind {
        is_whole: salvaged.is_none(),
        is_named: true,
        is_stale: copy.copy.kind == CopyKind::TerraformBackup,
        is_encrypted: copy.is_encrypted,
        ..Rewind::new(name, RewindSource::Repair)
    };
    let mut way = WayBack { highest_serial: survey.highest_serial, ..WayBack::new(String::new(), rewind) };
    way.check_key(loaded, &survey)?;
    way.follow(&copies.writes(loaded.snapshot.sha256()), &copy.sha256, copy.summary.serial);
    // After a rollback, the copy lacks what our later writes have brought, and a move may have left that nowhere else.
    if write_backup.is_none()
        && let Some(write) = way.rewind.later_writes.last().and_then(|id| copies.entry(id))
    {
        way.rewind.newest = NamedCopy::with_id(&written_id(write), &copies).ok().map(|named| named.text);
    }
    way.text = match &salvaged {
        Some(salvaged) => with_remains(&mut fault, loaded, &State::parse(&text)?, salvaged, consent)?,
        None => text,
    };
    if write_backup.is_some() {
        fault.because += ". It is that write's own backup, so nothing is lost";
        (fault.next, fault.verdict) =
            ("Run the command that was cut short again.".into(), Verdict::Confirmed);
    } else {
        if is_unfinished {
            fault.because += ". That write's own backup was not found, so this copy may be older. If that run had \
                              --backup-dir, give it here too";
        }
        way.doubt_choice(&copies, &survey, Some(&copy.copy));
        way.objections.extend(doubts(loaded, &survey, copy, unconfirmed));
    }
    Ok(Some(Fault { way: Some(way), ..fault }))
}

/// The warning about backups that may be this state's, with the last of each lineage.
fn foreign_backups(copies: &Copies) -> String {
    let mut seen = HashSet::new();
    let describe = |entry: &Entry| {
        let addresses = entry.record.patches.iter().take(3).map(|patch| without_keys(&patch.address));
        format!(
            "{} (lineage {}, written by {}, who changed {})",
            written_id(entry),
            entry.record.lineage.as_deref().unwrap_or("none"),
            entry.who,
            some_of(distinct(addresses))
        )
    };
    format!(
        "{} has backups under this state's name, but nothing shows that they are this state's. The last copy of each lineage \
         is {}. `tfstate-fix restore --from COPY --dry-run` shows what one has, and --other-lineage puts it back",
        copies.location(),
        some_of(copies.others.iter().rev().filter(|entry| seen.insert(&entry.record.lineage)).map(describe))
    )
}

/// The objections to taking `copy` for the state as it last was.
fn doubts(loaded: &Loaded, survey: &Survey, copy: &WholeCopy, unconfirmed: Option<&Entry>) -> Vec<Objection> {
    let (name, mut found) = (&copy.copy.id, Vec::new());
    let lineages = distinct(survey.stored().map(|whole| &whole.summary.lineage));
    if loaded.state.lineage().is_none() && lineages.len() > 1 {
        let reason = format!(
            "the copies here are of {} different states, and nothing shows that {name} is of this one. `tfstate-fix history \
             --all` lists them",
            lineages.len()
        );
        found.push(Objection::new(ObjectionKind::OtherLineage, reason));
    }
    if let Some(write) = unconfirmed.filter(|write| {
        write.record.after_serial > copy.summary.serial
            && copy.copy.time.is_none_or(|time| time.as_second() <= write.time.as_second())
    }) {
        let reason = format!(
            "the write {} was cut short, and may have been made. If it was, the copy {} is newer than {name}",
            write.id,
            written_id(write)
        );
        found.push(Objection::new(ObjectionKind::LaterWork, reason));
    }
    found
}

/// The text of `copy`, in which each resource that is whole in the damaged state takes the place of the older one.
fn with_remains(
    fault: &mut Fault,
    loaded: &Loaded,
    copy: &State,
    salvaged: &State,
    consent: &Consent,
) -> Result<String> {
    let remains = loaded.state.remains();
    fault.because += &format!(
        ". The damaged file is newer, so the repair keeps its {}. The diff shows what the copy adds",
        count(salvaged.instances().count(), "whole instance")
    );
    if let Some(name) = &remains.damaged_resource {
        fault.because +=
            &format!(". The damage is in {name}, so the rest of that can come only from the copy");
    }
    let [old, new] = [copy, salvaged].map(|state| Vec::from_iter(state.instances().map(|(_, entry)| entry)));
    let unpaired = old.iter().zip(successors(&old, &new, false)).filter(|(_, successor)| successor.is_none());
    let unpaired = HashSet::<_>::from_iter(unpaired.map(|(entry, _)| entry.offset()));
    let gone = remains.gone_from(salvaged, copy).into_iter().flat_map(|resource| resource.instances());
    let gone =
        Vec::from_iter(gone.filter(|entry| !entry.resource.is_data && unpaired.contains(&entry.offset())));
    let question = format!(
        "Only the copy has {}. The damaged file would have it before the damage, so the last write removed it, or moved it to \
         an address that is lost now. If it was destroyed or handed to another state, keep `damaged`. If it was renamed, keep `both`",
        some_of(gone.iter().map(|entry| loaded.secrets.mask_address(&entry.address()).to_string()))
    );
    let (input, chosen) = choice(consent, question, vec!["damaged".into(), "both".into()]);
    let rest = copy.without(if chosen.as_deref() == Some("damaged") { &gone } else { &[] })?;
    let sides =
        Merge { base: None, ours: &State::parse(&rest)?, theirs: salvaged, rule: MergeRule::TheirsIsNewer };
    let text = merge(fault, &sides, ["copy", "damaged"], loaded.secrets, consent)?;
    if !gone.is_empty() {
        fault.inputs.push(input);
    }
    Ok(text)
}

/// The repair that needs no copy, or has none. `None` if it would drop what is still in the file.
fn salvage(
    fault: &Fault,
    remains: &Remains,
    salvaged: &State,
    copies: &Copies,
    survey: &Survey,
) -> Option<Fault> {
    // After a slip in the middle, the damaged resource is still there.
    if !remains.has_header() || !(remains.is_cut || remains.is_complete) {
        return None;
    }
    let resources = count(salvaged.instances().count(), "whole instance");
    let rewind = Rewind::new("the damaged file".into(), RewindSource::Repair);
    let mut way =
        WayBack { highest_serial: survey.highest_serial, ..WayBack::new(salvaged.text.into(), rewind) };
    if remains.is_complete {
        let because = format!(
            "{}, but the damage comes after its last resource. It is kept, with {resources}",
            fault.because
        );
        return Some(Fault { way: Some(way), ..Fault::new(fault.check, because, "Run `terraform plan`.") });
    }
    way.doubt_choice(copies, survey, None);
    let lost = match (&remains.damaged_resource, salvaged.resources.last()) {
        (Some(name), _) => format!("The rest of {name} is lost, and so is every resource that came after it"),
        (None, last) => {
            let last = last.map(|last| last.address()).unwrap_or_default();
            format!("Any resource that came after {last} is lost")
        }
    };
    let because = format!("{}, and no copy was found. {resources} can be salvaged. {lost}", fault.because);
    let next = "If you have a copy elsewhere, use `tfstate-fix restore --from` instead. Otherwise run `terraform plan`, and \
                import what it would create again.";
    Some(Fault { way: Some(way), ..Fault::new(fault.check, because, next) })
}
