//! The proposer of `plan` and `apply`.

mod logic;
mod owners;
mod project;
mod replay;
mod storage;

use std::collections::HashSet;

use anyhow::{Result, bail};
use jiff::Timestamp;
pub use logic::{Decision, Inputs, MigrationContext, Policy, Reviewer, migrate, why_suspected};
pub use owners::Owners;
pub use project::Project;
pub use storage::Storage;

use crate::address::AddressPattern;
use crate::backend::StateHandle;
use crate::evidence::Evidence;
use crate::migration::{Checks, FleetCheck, StateIgnores};
use crate::model::{
    Consent, Finding, NeedsEvidence, NotPatched, NotPatchedReason, ObjectionKind, Operation, OperationKind,
    Proposal, and_others,
};
use crate::redact::KnownSecrets;
use crate::run::{ChangeSet, Gathering, Loaded, Profile, Proposer, RunOptions, StateRun, Ui};
use crate::state::State;

#[cfg(any(test, fuzzing))]
pub use logic::NoConvergence;

pub const APPLY: Operation = Operation::new("apply", OperationKind::Repair);
pub const DOCTOR: Operation = Operation::new("doctor", OperationKind::Repair).running_terraform();

/// The proposer that runs migrations, and patches the findings that the flags choose.
pub struct MigrationProposer<'a> {
    pub project: &'a Project,
    pub checks: Checks<'a>,
    pub skip: &'a [String],
    pub consent: Consent,
    /// The migrations that the user asked for: with `--only`, or by a saved plan.
    pub named: Vec<String>,
    pub targets: Vec<AddressPattern>,
    pub inputs: Inputs,
    pub now: Timestamp,
    /// Whether a missing input is no obstacle, since it will come when the saved plan is applied.
    pub defers_inputs: bool,
    pub uses_ignores: bool,
    pub keeps_ruled_out: bool,
}

impl MigrationProposer<'_> {
    pub fn policy(&self) -> Policy<'_> {
        Policy { inputs: &self.inputs, consent: &self.consent, defers_inputs: self.defers_inputs }
    }

    /// The `ignore` blocks that count for a state in this run.
    fn ignores(&self, handle: &StateHandle) -> Option<StateIgnores> {
        self.uses_ignores.then(|| self.project.ignores_for(handle, self.now))
    }

    /// Calls `work` with what the migrations need for one state.
    pub fn with_context<R>(
        &self,
        handle: &StateHandle,
        evidence: &Evidence,
        work: impl FnOnce(MigrationContext) -> R,
    ) -> R {
        let MigrationProposer { checks: Checks { migrations, .. }, targets, named, project, .. } = self;
        let (catalogue, ignores) = (&project.catalogue.migrations, self.ignores(handle));
        let ignores = ignores.as_ref();
        work(MigrationContext { catalogue, migrations, targets, named, ignores, evidence, now: self.now })
    }

    /// Runs the migrations once, with the evidence as it is.
    pub fn migrate(
        &self,
        state: &State,
        context: MigrationContext,
        reviewer: &mut dyn Reviewer,
    ) -> Result<Proposal> {
        for migration in &self.checks.migrations {
            if self.consent.migrations.contains(&migration.about.id)
                && let Some(need) = context.missing_evidence(migration)
            {
                bail!("{} was named with --only, and needs {}", migration.about.id, need.description());
            }
        }
        let mut proposal = migrate(state, &context, reviewer)?;
        if !self.keeps_ruled_out {
            proposal.ruled_out.clear();
        }
        Ok(proposal)
    }

    /// Warns once for each migration that lacks evidence, however many states have its symptom.
    pub fn warn_of_missing_evidence(&self, changes: &mut ChangeSet) {
        for migration in &self.checks.migrations {
            let all = changes.states.iter().flat_map(|state| &state.proposal.needs_evidence);
            let mut symptoms = all.filter(|symptom| symptom.migration == migration.about.id);
            let Some(NeedsEvidence { migration, need, address }) = symptoms.next() else { continue };
            let others = and_others(symptoms.count());
            changes.warnings.push(format!(
                "{migration} may apply to {address}{others}; to tell, it needs {}",
                need.description()
            ));
        }
    }
}

impl ReviewedProposer for MigrationProposer<'_> {
    fn base(&self) -> &MigrationProposer<'_> {
        self
    }

    fn propose_with(&self, loaded: &mut Loaded, reviewer: &mut dyn Reviewer) -> Result<Proposal> {
        let Loaded { handle, state, .. } = *loaded;
        let state = state.get()?;
        let mut proposal = loaded.with_parsed(state, &self.targets, |state, evidence| {
            self.with_context(handle, evidence, |context| self.migrate(state, context, reviewer))
        })?;
        proposal.prepend(Storage { migrations: self }.report(loaded, state));
        // A write has no use for advice about other states, unless the user asks for it.
        if loaded.is_dry_run || self.named.contains(&FleetCheck::TwoOwners.about().id) {
            proposal.holdings = Owners { migrations: self }.holdings(loaded, state);
        }
        Ok(proposal)
    }

    fn relate(&self, changes: &mut ChangeSet, options: &RunOptions) {
        Owners { migrations: self }.compare(changes, options);
    }
}

impl Proposer for MigrationProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        let migrations = self.checks.migrations.iter().map(|migration| &migration.about);
        let storage = self.checks.storage.iter().map(|check| check.about());
        let of_fleet = self.checks.of_fleet.iter().map(|check| check.about());
        Profile {
            gathering: Gathering::ForProof,
            migrations: migrations.chain(storage).chain(of_fleet).cloned().collect(),
            variables: self.project.catalogue.variable_names(),
            secrets: self.inputs.secrets().clone(),
            ..Profile::of(APPLY)
        }
    }

    fn prepare(&self, states: &[StateRun], ui: &dyn Ui) -> Result<()> {
        self.project.check_settings(states, self.now, ui)
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        self.propose_with(loaded, &mut self.policy())
    }

    fn check(&self, changes: &mut ChangeSet, options: &RunOptions) -> Result<()> {
        self.relate(changes, options);
        let warnings = self.checks.migrations.iter().flat_map(|migration| &migration.warnings);
        changes.warnings.extend(warnings.cloned());
        self.warn_of_missing_evidence(changes);
        changes.check_is_complete()?;
        self.inputs.check_single_values(changes.input_uses())?;
        for finding in changes.findings() {
            let id = finding.origin.name();
            if let Some(NotPatched { reason: NotPatchedReason::Input | NotPatchedReason::Held, detail }) =
                &finding.not_patched
                && self.consent.migrations.iter().any(|named| named == id)
            {
                bail!("{id} was named with --only, but cannot patch {}: {detail}", finding.masked_address());
            }
        }
        let mut unknown =
            Vec::from_iter(self.consent.agreed.iter().filter(|name| !ObjectionKind::is_named_by(name)));
        if !unknown.is_empty() {
            let found = HashSet::<_>::from_iter(changes.findings().map(Finding::name));
            unknown.retain(|name| !found.contains(*name));
        }
        let unknown = unknown.iter().map(|name| format!("--agree {name} names no finding of this run"));
        changes.warnings.extend(unknown.map(|warning| KnownSecrets::default().mask_keys(&warning)));
        changes.check_targets(&self.targets, "--target")
    }
}

/// A proposer that runs migrations, and can leave the choice among their findings to anyone.
pub trait ReviewedProposer: Proposer {
    fn base(&self) -> &MigrationProposer<'_>;

    /// Makes the proposal for one state, with `reviewer` in place of the flags.
    fn propose_with(&self, loaded: &mut Loaded, reviewer: &mut dyn Reviewer) -> Result<Proposal>;

    /// Adds what only the states together can tell.
    fn relate(&self, changes: &mut ChangeSet, options: &RunOptions);
}
