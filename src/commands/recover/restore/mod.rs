//! The proposer of `restore`.

mod choice;
mod signs;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use choice::Chosen;

use super::WayBack;
use crate::address::AddressPattern;
use crate::backend::Place;
use crate::commands::Request;
use crate::history::{Copies, CopyKind, Entry, EntryStatus, Runs, Survey, written_id};
use crate::model::{Operation, OperationKind, Proposal, Rewind, RewindSource};
use crate::run::{Loaded, NamedCopy, Profile, Proposer};
use crate::state::{Merged, State, StateError, Work, bring_back};

/// The proposer that puts a copy of a state back, or some of its resources.
pub struct RestoreProposer<'a> {
    pub source: RestoreSource<'a>,
    pub targets: Vec<AddressPattern>,
}

/// How the user has named the copy.
#[derive(Clone, Copy)]
pub enum RestoreSource<'a> {
    /// A backup's id or number, or `None` for the latest. This takes back our own writes, and objects to any other.
    Backup(Option<&'a str>),
    /// A file, a URL, or the id of any copy.
    Copy(&'a Path),
}

pub const RESTORE: Operation = Operation::new("restore", OperationKind::WayBack);

impl RestoreProposer<'_> {
    fn is_strict(&self) -> bool {
        matches!(self.source, RestoreSource::Backup(_))
    }

    /// Fails if the state cannot be replaced, whatever the copy.
    fn check_state(&self, loaded: &Loaded) -> Result<()> {
        Work::Compare.check_size(loaded.snapshot.bytes.len())?;
        match loaded.state.get() {
            Ok(now) if self.targets.is_empty() => Work::Compare.check(now),
            Ok(now) => Work::Merge.check(now),
            Err(_) if self.targets.is_empty() => Ok(()),
            Err(_) => bail!(
                "--target keeps the rest of the state, which cannot be read. Restore all of it, or run `tfstate-fix doctor`"
            ),
        }
    }

    /// Notes what has happened to the state since the copy. Gives true if no value may be shown.
    fn weigh_later_writes(
        &self,
        way: &mut WayBack,
        loaded: &mut Loaded,
        (copy, sha256): (&State, &str),
        writes: &[&Entry],
        survey: &Survey,
    ) -> bool {
        let is_chain = way.follow(writes, sha256, copy.serial);
        let others = signs::work_of_others(loaded, &way.rewind.copy, copy, writes, is_chain, survey);
        let is_torn_later =
            loaded.state.remains().serial > writes.last().map(|last| last.record.after_serial);
        way.rewind.is_named = others.is_none() && !is_torn_later;
        let mut later = writes.iter().filter(|write| way.rewind.later_writes.contains(&write.id));
        let unknown = later.rfind(|write| !loaded.options.knows(&write.record.operation));
        loaded.warnings.extend(unknown.map(|Entry { id, .. }| {
            format!("write {id} was made by a newer tfstate-fix. If it changed other states too, they stay as they are")
        }));
        // A state does not mark all its secrets, and only our own writes have noted theirs.
        let hides_values =
            self.is_strict() && (others.is_some() || unknown.is_some() || loaded.state.get().is_err());
        if self.is_strict() || loaded.state.get().is_err_and(|error| !error.is_damage()) {
            way.objections.extend(others);
        }
        hides_values
    }
}

/// The text that a lost state had last, as far as its copies tell. `None` if that is the copy with this checksum.
fn last_text(
    copies: &Copies,
    survey: &Survey,
    writes: &[&Entry],
    (copy, sha256): (&State, &str),
) -> Result<Option<String>> {
    let Some(newest) = survey.newest(copy.lineage.as_deref()) else { return Ok(None) };
    // A write that was cut short may have been made, and may have brought what no other state has any more.
    let unconfirmed = writes
        .last()
        .filter(|last| last.status != EntryStatus::Written && last.before_sha256 == newest.sha256);
    if let Some(written) = unconfirmed.and_then(|write| NamedCopy::with_id(&written_id(write), copies).ok()) {
        return Ok(Some(written.text));
    }
    if newest.sha256 == sha256 {
        return Ok(None);
    }
    Ok(Some(NamedCopy::with_id(&newest.copy.id, copies).context("the newest copy")?.text))
}

impl Proposer for RestoreProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        Profile { takes_lost_state: true, ..Profile::of(RESTORE) }
    }

    /// Proposes the copy. The proposal is empty if the state has the copy's content already.
    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        self.check_state(loaded)?;
        let (now, mut copies, mut survey) =
            (loaded.state.get().ok(), loaded.our_copies()?, Survey::default());
        let is_lost = now.is_none() || loaded.state.is_blank();
        if is_lost || !self.is_strict() {
            copies = copies.with_all(loaded.state.serial());
            survey = copies.survey(loaded.snapshot.sha256());
        }
        let own_lineages = Vec::from_iter(copies.entries.iter().map(|entry| entry.record.lineage.clone()));
        let Chosen { name, text, sha256, is_encrypted } = self.source.choose(loaded, &mut copies)?;
        let is_locked = matches!(loaded.state.get(), Err(StateError::Encrypted));
        ensure!(
            !is_locked || (is_encrypted && copies.entry(&name).is_none_or(|entry| entry.backup_encrypted)),
            "the state cannot be decrypted, and {name} is in the clear, so nothing shows that the key at hand is the right one"
        );
        let is_adopted = copies.entries.len() > own_lineages.len();
        loaded.warn_once(copies.unsearched.iter().cloned().chain(survey.warnings()));
        let (copy, writes) = (State::parse(&text)?, copies.writes(loaded.snapshot.sha256()));
        if now.is_some_and(|now| now.has_content_of(&copy)) && self.targets.is_empty() {
            return Ok(Proposal::default());
        }
        let objection = signs::other_lineage(loaded, &name, &copy, &own_lineages, &survey, is_adopted);
        let source = if self.is_strict() { RewindSource::Backup } else { RewindSource::Copy };
        let mut way = WayBack {
            text: String::new(),
            rewind: Rewind { is_whole: self.targets.is_empty(), is_encrypted, ..Rewind::new(name, source) },
            highest_serial: survey.highest_serial,
            objections: Vec::from_iter(objection),
        };
        let hides_values = self.weigh_later_writes(&mut way, loaded, (&copy, &sha256), &writes, &survey);
        if is_lost && !is_locked {
            way.check_key(loaded, &survey)?;
        }
        if is_lost && self.is_strict() {
            let newest = survey.newest(copy.lineage.as_deref()).map(|whole| &whole.copy);
            way.doubt_choice(&copies, &survey, newest);
            if let Some(written) = newest.filter(|newest| newest.kind == CopyKind::Written) {
                loaded.warnings.push(format!(
                    "this backup is from before our last write, so that write is taken back too. To keep it, run `{}`",
                    restore_from(&written.id, loaded)
                ));
            }
        }
        way.text = match now {
            Some(now) if !self.targets.is_empty() => {
                let Merged { text, conflicts } = bring_back(now, &copy, &self.targets)?;
                way.doubt_namesakes(&conflicts);
                text
            }
            _ => {
                if is_lost {
                    way.rewind.newest = last_text(&copies, &survey, &writes, (&copy, &sha256))?;
                }
                drop(copy);
                text
            }
        };
        way.compare(loaded, &copies.entries, hides_values)?;
        if !self.targets.is_empty() && way.rewind.differences.is_empty() {
            return Ok(Proposal::default());
        }
        let better_way =
            if self.is_strict() && !is_lost { undoing(&way.rewind, &writes, loaded) } else { None };
        Ok(Proposal { better_way, ..way.into_proposal(loaded)? })
    }

    fn command_with(&self, loaded: &Loaded, proposal: &Proposal) -> Option<String> {
        let request = Request::of(RESTORE).on(&loaded.handle.arg);
        let request = match self.source {
            RestoreSource::Backup(_) => request.with("backup", [&proposal.rewind.as_ref()?.copy]),
            RestoreSource::Copy(place) => request.with("from", [Place::parse(place).safe_argument()]),
        };
        let targets = self.targets.iter().map(|target| loaded.secrets.mask_keys(&target.text));
        let consent = loaded.options.consent.forcing(&proposal.objections);
        let request =
            request.with("target", targets).again(loaded.options).with_consent(&consent, loaded.secrets);
        Some(request.with_run_flags(loaded.handle, loaded.options).line())
    }
}

/// The command that puts a copy in the place of a state.
pub fn restore_from(copy: &str, Loaded { handle, options, .. }: &Loaded) -> String {
    Request::of(RESTORE).on(&handle.arg).with("from", [copy]).with_run_flags(handle, options).line()
}

/// The advice to undo, if the backup takes back just one write, of a run that `undo` can find from here.
fn undoing(rewind: &Rewind, writes: &[&Entry], Loaded { handle, options, .. }: &Loaded) -> Option<String> {
    let [only] = &rewind.later_writes[..] else { return None };
    let record = &writes.iter().find(|write| write.id == *only)?.record;
    let runs = Runs::of(&options.backups, Some(handle), &options.resolver).ok()?;
    let run = runs.to_undo(Some(record.before_serial.and(record.audit.run.as_deref())?)).ok()?;
    Some(format!("To take back only that run, and keep all else, run `{}`", runs.undo_command(&run)))
}
