//! Running the checks of how a state is stored. `plan` reports what they find, and `doctor` repairs it.

mod damaged;
mod digest;
mod errored;
mod fault;
mod lineage;
mod merging;
mod review;
mod stray;

use anyhow::Result;
use fault::Fault;
use log::debug;

use super::{DOCTOR, MigrationProposer, Reviewer};
use crate::address::ObjectAddress;
use crate::backend::LockSearch;
use crate::commands::Request;
use crate::commands::recover::HeldLock;
use crate::commands::request::by_directory;
use crate::migration::StorageCheck;
use crate::model::{NotPatched, NotPatchedReason, Proposal};
use crate::run::Loaded;
use crate::state::State;

/// The storage checks that one run makes of one state.
pub struct Storage<'a> {
    pub migrations: &'a MigrationProposer<'a>,
}

impl Storage<'_> {
    fn runs(&self, check: StorageCheck) -> bool {
        self.migrations.checks.storage.contains(&check)
    }

    /// The faults around a state that can be read, at the cost of one request for the lock and one for the digest.
    /// Those that `ignore` blocks cover are recorded in `proposal` instead.
    fn faults(
        &self,
        loaded: &mut Loaded,
        state: &State,
        search: LockSearch,
        proposal: &mut Proposal,
    ) -> Vec<Fault> {
        let is_thorough = search == LockSearch::Thorough;
        let is_locked = (loaded.is_dry_run || is_thorough) && note_lock(loaded, search);
        let mut faults = Vec::new();
        if is_thorough && self.runs(StorageCheck::Damaged) {
            faults.extend(damaged::find_replaced(loaded, state));
        }
        // A run that holds the lock may be between its write of the state and that of the digest.
        if self.runs(StorageCheck::WrongDigest) && !is_locked {
            match digest::find(loaded) {
                Ok(fault) => faults.extend(fault),
                Err(error) => note_unchecked(loaded, search, "the digest", &error),
            }
        }
        faults.extend(self.runs(StorageCheck::Errored).then(|| errored::find(loaded, state)).flatten());
        // The repair of any other fault is a write too, and so mends the record.
        if is_thorough && faults.is_empty() && self.runs(StorageCheck::WrongLineage) {
            faults.extend(lineage::find(loaded, &self.migrations.consent));
        }
        faults.extend(self.runs(StorageCheck::StrayFile).then(|| stray::find(loaded)).flatten());
        faults.retain(|fault| {
            let (id, whole_state) = (&fault.check.about().id, ObjectAddress::default());
            let ignores = self.migrations.ignores(loaded.handle);
            let ignore = ignores.as_ref().and_then(|ignores| ignores.find(id, &whole_state));
            proposal.ignored.extend(ignore.map(|ignore| ignore.record(id, whole_state)));
            ignore.is_none()
        });
        faults
    }

    /// The findings of `plan` and `apply`, which leave the repair to `doctor`.
    pub fn report(&self, loaded: &mut Loaded, state: &State) -> Proposal {
        let mut proposal = Proposal::default();
        for fault in self.faults(loaded, state, LockSearch::Quick, &mut proposal) {
            loaded.note_secrets();
            let finding = proposal.findings.push_mut(fault.finding(loaded.secrets));
            if !fault.is_advice() {
                finding.next = "Run doctor, which shows the way back.".into();
                finding.commands = vec![by_run(Request::of(DOCTOR), loaded)];
                finding.leave(NotPatched::new(NotPatchedReason::Advice, "only `doctor` repairs this"));
            }
        }
        proposal
    }

    /// The findings of `doctor`, and the repair of the first one that is agreed to.
    pub fn examine(&self, loaded: &mut Loaded, reviewer: &mut dyn Reviewer) -> Result<Proposal> {
        let (mut proposal, state) = (Proposal::default(), loaded.state.get());
        let faults = match &state {
            Ok(state) => self.faults(loaded, state, LockSearch::Thorough, &mut proposal),
            Err(error) if error.is_damage() && !loaded.handle.is_stream() => {
                note_lock(loaded, LockSearch::Thorough);
                let stray = if loaded.handle.file().is_some() { stray::find(loaded) } else { None };
                let fault = stray.unwrap_or_else(|| damaged::find(loaded, error));
                Vec::from_iter(self.runs(fault.check).then_some(fault))
            }
            Err(_) => Vec::new(),
        };
        for fault in faults {
            loaded.note_secrets();
            let found = review::review(&fault, loaded, state.clone().ok(), reviewer, &mut proposal)?;
            let Some(finding) = found else { continue };
            proposal.is_unusable |=
                !fault.is_advice() && (state.is_err() || fault.check == StorageCheck::WrongDigest);
            // The user has asked for the repair, and a script must not go on as if it had been made.
            proposal.is_unusable |= finding.is_left_as(NotPatchedReason::Input);
            let may_be_refused = fault.check == StorageCheck::Errored
                && !finding.is_in_patch()
                && self.runs(StorageCheck::WrongLineage)
                && loaded.handle.backend.records_lineage();
            let cause = may_be_refused.then(|| lineage::possible_cause(loaded, &finding, reviewer.consent()));
            proposal.findings.push(finding);
            proposal.findings.extend(cause);
        }
        Ok(proposal)
    }
}

/// Warns of a lock that is held, and tells whether there is one.
fn note_lock(loaded: &mut Loaded, search: LockSearch) -> bool {
    let holder = loaded.handle.backend.holder(search);
    let holder = holder.inspect_err(|error| note_unchecked(loaded, search, "the lock", error));
    let Ok(Some(holder)) = holder else { return false };
    let mut warning = format!("the state is locked by {}", holder.with_age());
    if let Some(unlock) = (HeldLock { handle: loaded.handle, holder }).command(loaded.options) {
        warning += &format!(". If that run is over, release the lock with `{unlock}`");
    }
    loaded.warnings.push(warning);
    true
}

/// Warns of a check that failed. Only `doctor` does, since a run that only reads needs no right to the lock table.
fn note_unchecked(loaded: &mut Loaded, search: LockSearch, what: &str, error: &anyhow::Error) {
    debug!("{what} cannot be checked: {error:#}");
    if search == LockSearch::Thorough {
        loaded.warnings.push(format!("{what} cannot be checked: {error:#}"));
    }
}

/// The line of a request for the state at hand.
fn by_run(request: Request, Loaded { handle, options, .. }: &Loaded) -> String {
    request.on(&by_directory(handle)).with_run_flags(handle, options).line()
}
