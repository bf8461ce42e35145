//! The checks of how a state is stored. `plan` reports what they find, and `doctor` repairs it.

mod damaged;
mod digest;
mod errored;
mod merging;

use std::path::Path;

use anyhow::{Context, Result};
use log::debug;

use super::logic::{Decision, Reviewer};
use super::{DOCTOR, MigrationProposer};
use crate::address::ObjectAddress;
use crate::backend::{LockSearch, location_of};
use crate::base::remove_command;
use crate::commands::recover::{UNLOCK, WayBack};
use crate::commands::request::{Request, by_directory};
use crate::migration::StorageCheck;
use crate::model::{
    Consent, Diagnosis, Finding, Ignored, Input, InputUse, KEEP, NotPatched, NotPatchedReason, Origin, Proof,
    Proposal, Verdict, awaited_choice,
};
use crate::redact::KnownSecrets;
use crate::run::Loaded;
use crate::state::{State, StateError, Work};
use crate::sys;

/// Something that is wrong with a state's storage.
struct Fault {
    check: StorageCheck,
    because: String,
    next: String,
    commands: Vec<String>,
    /// What the user must choose before there is a repair.
    inputs: Vec<Input>,
    /// The values of `keep` that the user may give, and need not.
    optional_choices: Vec<String>,
    /// The repair. While a choice is open, it is only shown.
    way: Option<WayBack>,
    errored_sha256: Option<String>,
    /// Confirmed only if there is just one right repair.
    verdict: Verdict,
}

impl Fault {
    fn new(check: StorageCheck, because: String, next: impl ToString) -> Self {
        let next = next.to_string();
        Fault {
            check,
            because,
            next,
            commands: Vec::new(),
            inputs: Vec::new(),
            optional_choices: Vec::new(),
            way: None,
            errored_sha256: None,
            verdict: Verdict::Suspected,
        }
    }

    fn finding(&self, secrets: &KnownSecrets) -> Finding {
        Finding {
            next: secrets.mask_keys(&self.next),
            commands: self.commands.clone(),
            inputs: self.inputs.clone(),
            changes: self
                .way
                .iter()
                .flat_map(|way| &way.rewind.differences)
                .flat_map(|own| own.as_changes(secrets))
                .collect(),
            ..storage_finding(self.check, self.verdict, &self.because, secrets)
        }
    }
}

/// The choice between copies, and what the user has chosen.
fn choice(consent: &Consent, description: String, choices: Vec<String>) -> (Input, Option<String>) {
    let (chosen, name) = (consent.kept_of(&choices), KEEP.into());
    let input = Input {
        name,
        per: None,
        key: None,
        supplied: chosen.is_some(),
        sensitive: false,
        description,
        warning: None,
        choices,
    };
    (input, chosen)
}

/// The checks that one run makes of one state.
pub struct Storage<'a> {
    pub migrations: &'a MigrationProposer<'a>,
}

impl Storage<'_> {
    fn runs(&self, check: StorageCheck) -> bool {
        let (MigrationProposer { consent: Consent { migrations: only, .. }, skip, targets, .. }, id) =
            (self.migrations, check.about().id);
        only.contains(&id) || (only.is_empty() && targets.is_empty() && !skip.contains(&id))
    }

    /// Notes a lock that is held, and tells whether there is one.
    fn note_lock(&self, loaded: &mut Loaded, search: LockSearch) -> bool {
        match loaded.handle.backend.holder(search) {
            Ok(Some(holder)) => {
                let way_out = if loaded.handle.file().is_some() || holder.id.is_empty() {
                    String::new()
                } else {
                    format!(
                        ". If that run is over, release the lock with `{}`",
                        by_run(Request::of(UNLOCK).with("id", [&holder.id]), loaded)
                    )
                };
                loaded.warnings.push(format!("the state is locked by {}{way_out}", holder.with_age()));
                return true;
            }
            Ok(None) => {}
            Err(error) => unchecked(loaded, search, "the lock", &error),
        }
        false
    }

    /// Leaves out the faults that `ignore` blocks cover, and adds them to `ignored`.
    fn is_ignored(&self, check: StorageCheck, loaded: &Loaded, ignored: &mut Vec<Ignored>) -> bool {
        let (MigrationProposer { project, now, uses_ignores, .. }, address) =
            (self.migrations, ObjectAddress::default());
        let (ignores, migration) = (project.ignores_for(loaded.handle, *now), check.about().id);
        let found = ignores.find(&migration, &address.to_string()).filter(|_| *uses_ignores);
        ignored.extend(found.map(|ignore| Ignored {
            migration,
            address,
            reason: ignore.reason.clone(),
            expires: ignore.expires,
        }));
        found.is_some()
    }

    /// What is wrong around a state that can be read, at the cost of one request for the lock and one for the digest.
    fn faults(
        &self,
        loaded: &mut Loaded,
        state: &State,
        search: LockSearch,
        ignored: &mut Vec<Ignored>,
    ) -> Vec<Fault> {
        let is_locked =
            (loaded.is_dry_run || search == LockSearch::Thorough) && self.note_lock(loaded, search);
        let mut faults = Vec::new();
        // A run that holds the lock may be between its write of the state and that of the digest.
        if self.runs(StorageCheck::WrongDigest) && !is_locked {
            faults.extend(
                digest::find(loaded)
                    .inspect_err(|error| unchecked(loaded, search, "the digest", error))
                    .ok()
                    .flatten(),
            );
        }
        faults.extend(self.runs(StorageCheck::Errored).then(|| errored::find(loaded, state)).flatten());
        faults.extend(self.runs(StorageCheck::StrayFile).then(|| stray_file(loaded)).flatten());
        faults.retain(|fault| !self.is_ignored(fault.check, loaded, ignored));
        faults
    }

    /// The findings of `plan` and `apply`, which leave the repair to `doctor`.
    pub fn report(&self, loaded: &mut Loaded, state: &State) -> Proposal {
        let mut proposal = Proposal::default();
        for fault in self.faults(loaded, state, LockSearch::Quick, &mut proposal.ignored) {
            loaded.note_secrets();
            let finding = proposal.findings.push_mut(fault.finding(loaded.secrets));
            if fault.check != StorageCheck::StrayFile {
                (finding.next, finding.commands) = (
                    "Run doctor, which shows the way back.".into(),
                    vec![by_run(Request::of(DOCTOR), loaded)],
                );
                finding.leave(NotPatched::new(NotPatchedReason::Advice, "only `doctor` repairs this"));
            }
            finding.leave(NotPatched::new(NotPatchedReason::Advice, "no patch helps"));
        }
        proposal
    }

    /// The findings of `doctor`, and the repair of the first one that is agreed to.
    pub fn examine(&self, loaded: &mut Loaded, reviewer: &mut dyn Reviewer) -> Result<Proposal> {
        let (mut proposal, state) = (Proposal::default(), loaded.state.get());
        let mut faults = Vec::new();
        match &state {
            Ok(state) => {
                faults.extend(damaged::find_replaced(loaded, state).filter(|own| {
                    self.runs(own.check) && !self.is_ignored(own.check, loaded, &mut proposal.ignored)
                }));
                faults.extend(self.faults(loaded, state, LockSearch::Thorough, &mut proposal.ignored));
            }
            Err(error) if error.is_damage() && !loaded.handle.is_stream() => {
                self.note_lock(loaded, LockSearch::Thorough);
                let stray = stray_file(loaded).filter(|_| loaded.handle.file().is_some());
                let fault = stray.unwrap_or_else(|| damaged::find(loaded, error));
                faults.extend(self.runs(fault.check).then_some(fault));
            }
            Err(_) => {}
        }
        for fault in faults {
            loaded.note_secrets();
            let finding = review(&fault, loaded, state.clone().ok(), reviewer, &mut proposal)?;
            proposal.is_unusable |= finding.is_some()
                && (state.is_err() || fault.check == StorageCheck::WrongDigest)
                && fault.check != StorageCheck::StrayFile;
            // The user has asked for the repair, and a script must not go on as if it had been made.
            proposal.is_unusable |=
                finding.as_ref().is_some_and(|own| own.is_left_as(NotPatchedReason::Input));
            proposal.findings.extend(finding);
        }
        Ok(proposal)
    }
}

/// Works out the repair of a fault, and puts it in `proposal` if the reviewer agrees. `None` if there is no way back.
fn review(
    fault: &Fault,
    loaded: &mut Loaded,
    state: Option<&State>,
    reviewer: &mut dyn Reviewer,
    proposal: &mut Proposal,
) -> Result<Option<Finding>> {
    if fault.check != StorageCheck::StrayFile {
        // A state that can be read is at most put aside for a copy. A damaged one is merged with a copy.
        let is_merged = state.is_none() && !matches!(loaded.state.get(), Err(StateError::Unfinished));
        let work = if is_merged { Work::Merge } else { Work::Compare };
        work.check_size(loaded.snapshot.bytes.len())
            .context("doctor cannot repair it, so use `tfstate-fix restore --from`")?;
    }
    loop {
        let consent = reviewer.consent();
        let mut repaired = match (fault.check, state) {
            _ if !proposal.patch.is_empty() => None,
            (StorageCheck::Damaged, _) => match damaged::repair(fault, loaded, consent)? {
                None => return Ok(None),
                found => found,
            },
            (StorageCheck::Conflict, _) => Some(merging::repair_conflict(fault, loaded, consent)?),
            (StorageCheck::Errored, Some(state)) => Some(errored::repair(fault, loaded, state, consent)?),
            (StorageCheck::WrongDigest, Some(state)) => Some(digest::repair(fault, loaded, state, consent)?),
            _ => None,
        };
        if let Some(way) = repaired.as_mut().and_then(|own| own.way.as_mut()) {
            let journal = loaded.history().and_then(|history| history.journal()).unwrap_or_default();
            way.compare(loaded, &journal.entries, false)?;
        }
        let mut finding = repaired.as_ref().unwrap_or(fault).finding(loaded.secrets);
        match &repaired {
            _ if fault.check == StorageCheck::StrayFile => {
                finding.leave(NotPatched::new(NotPatchedReason::Advice, "no patch helps"))
            }
            None => finding.leave(NotPatched::new(
                NotPatchedReason::Held,
                "another repair comes first; run doctor again after it",
            )),
            Some(_) => {}
        }
        let awaited = Vec::from_iter(
            awaited_choice(&finding.inputs).map(|input| InputUse { shown: input.clone(), key: None }),
        );
        match (reviewer.review(&finding, &awaited)?, repaired) {
            (Decision::Reconsider, _) => continue,
            (Decision::Leave(why), _) => finding.leave(why),
            (Decision::Patch, Some(Fault { way: Some(way), errored_sha256, .. })) if awaited.is_empty() => {
                let Proposal { patch, rewind, objections, warnings, .. } = way.into_proposal(loaded)?;
                *proposal = Proposal {
                    patch,
                    rewind,
                    objections,
                    warnings,
                    errored_sha256,
                    ..std::mem::take(proposal)
                };
            }
            (Decision::Patch, _) => {
                finding.leave(NotPatched::new(NotPatchedReason::Input, "it needs your choice"))
            }
        }
        return Ok(Some(finding));
    }
}

/// A run that only reads may have no right to the lock table, and needs none. So only `doctor` says so.
fn unchecked(loaded: &mut Loaded, search: LockSearch, what: &str, error: &anyhow::Error) {
    debug!("{what} cannot be checked: {error:#}");
    loaded
        .warnings
        .extend((search == LockSearch::Thorough).then(|| format!("{what} cannot be checked: {error:#}")));
}

fn stray_file(loaded: &Loaded) -> Option<Fault> {
    let file = loaded
        .handle
        .unused_file
        .as_ref()
        .filter(|file| file.metadata().is_ok_and(|file| file.is_file() && file.len() == 0))?;
    let because =
        "this directory keeps its state in a remote backend, and Terraform does not use the file".into();
    let fault = Fault::new(
        StorageCheck::StrayFile,
        because,
        "Delete the file, so that nobody takes it for the state.",
    );
    Some(Fault { commands: vec![removal(file)], ..fault })
}

/// A finding about how the state as a whole is stored.
fn storage_finding(check: StorageCheck, verdict: Verdict, because: &str, secrets: &KnownSecrets) -> Finding {
    let about = check.about();
    let because = secrets.mask_keys(because);
    Finding {
        origin: Origin::Migration((&about).into()),
        diagnosis: Some(Diagnosis {
            verdict,
            only_when_named: false,
            moves_secret: false,
            is_conversion: false,
            because,
            effect: about.effect,
            proof: Proof::NotEnough,
        }),
        ..Finding::of_command(DOCTOR, about.summary, ObjectAddress::default(), secrets)
    }
}

/// The command that deletes a file.
fn removal(file: &Path) -> String {
    remove_command(&location_of(&sys::from_start(file)))
}

/// The line of a request for the state at hand.
fn by_run(request: Request, Loaded { handle, options, .. }: &Loaded) -> String {
    request.on(&by_directory(handle)).as_in_run(handle, options).line()
}
