//! What the pipeline asks of a command.

use anyhow::{Context, Result, bail, ensure};

use super::{ChangeSet, Group, MigrationPlanner, OpenState, RunOptions, SavedPlan, Ui};
use crate::address::AddressPattern;
use crate::backend::{Snapshot, StateHandle};
use crate::base::{Limit, distinct};
use crate::evidence::Evidence;
use crate::history::{Copies, History};
use crate::model::Operation;
use crate::plan::{Consent, Proposal, Reviewer, Standing, TargetMatch, match_targets};
use crate::proof::PlanCache;
use crate::redact::KnownSecrets;
use crate::state::State;

/// The part of a command that is its own: what to do to each state, and what makes a run a mistake.
pub trait Planner: Sync {
    fn operation(&self) -> Operation;

    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal>;

    /// Whether it plans for all states at once, with [`Planner::plan_together`], and has them written as a group.
    fn is_joint(&self) -> bool {
        false
    }

    /// One proposal for each state.
    fn plan_together(&self, _all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        bail!("this command plans for one state at a time")
    }

    /// Looks at the planned run as a whole. An error stops every write.
    fn check(&self, _changes: &mut ChangeSet) -> Result<()> {
        Ok(())
    }

    /// Called once the user has agreed to write states in place. An error stops every write.
    fn before_writing(&self, _changes: &ChangeSet) -> Result<()> {
        Ok(())
    }

    /// Called after those writes, whether or not all were made. An error is the run's error.
    fn after_writing(&self, _changes: &ChangeSet, _options: &RunOptions) -> Result<()> {
        Ok(())
    }

    /// Adds to a plan that is being saved what it takes to make the same proposals again.
    fn save(&self, _changes: &ChangeSet, _plan: &mut SavedPlan) -> Result<()> {
        bail!("this run cannot be saved")
    }

    /// The migrations that it runs, if it runs any.
    fn migrations(&self) -> Option<&MigrationPlanner<'_>> {
        None
    }

    /// Whether it does better with the providers' schemas, so that they are worth gathering.
    fn needs_schemas(&self) -> bool {
        false
    }

    /// Whether it makes real plans of each state itself.
    fn runs_terraform(&self) -> bool {
        false
    }

    /// Whether it asks the user, and so takes one state at a time. It may then fail with [`Cancelled`].
    fn is_interactive(&self) -> bool {
        false
    }

    /// The error for the whole run if any state fails. Without one, the other states are still written.
    fn all_or_nothing(&self) -> Option<&'static str> {
        None
    }

    /// The objections that the user has answered.
    fn consent(&self) -> Consent<'_> {
        Consent::default()
    }

    /// The command that does the same, and answers all objections of `proposal`. `None` if no flag answers them.
    fn command_with(&self, _loaded: &Loaded, _proposal: &Proposal) -> Option<String> {
        None
    }
}

/// A planner that runs migrations, and can leave the choice among their findings to anyone.
pub trait ReviewedPlanner: Planner {
    fn base(&self) -> &MigrationPlanner<'_>;

    /// Plans for one state, with `reviewer` in place of the flags.
    fn plan_with(&self, loaded: &mut Loaded, reviewer: &mut dyn Reviewer) -> Result<Proposal>;

    /// Adds what only the states together can tell.
    fn relate(&self, _changes: &mut ChangeSet) {}
}

/// The error with which an interactive planner ends the run.
#[derive(Debug, thiserror::Error)]
#[error("the user quit")]
pub struct Cancelled;

/// One state that has been read, for a [`Planner`].
pub struct Loaded<'a> {
    pub handle: &'a StateHandle,
    /// It has no bytes if a state that is being restored, or a destination, does not exist.
    pub snapshot: &'a Snapshot,
    pub state: &'a OpenState<'a>,
    pub options: &'a RunOptions,
    pub ui: &'a dyn Ui,
    pub is_dry_run: bool,
    /// These three are kept even if planning fails.
    pub warnings: &'a mut Vec<String>,
    pub secrets: &'a mut KnownSecrets,
    pub(super) targets: &'a mut Vec<TargetMatch>,
    pub(super) plans: &'a PlanCache,
    pub(super) has_gathered: &'a mut bool,
}

impl<'a> Loaded<'a> {
    /// The backups and the journal of this state, and of no other that has the same place for them.
    pub fn history(&self) -> Result<History> {
        Ok(self.options.history(self.handle)?.of_lineage(self.state.lineage()))
    }

    pub fn our_copies(&self) -> Result<Copies<'a>> {
        Ok(Copies::ours(self.handle, self.history()?))
    }

    /// Adds the secrets of the state to those that are masked. The pipeline does so for whatever a planner returns, so a
    /// planner needs this only to mask something itself.
    pub fn note_secrets(&mut self) {
        if let Ok(state) = self.state.get() {
            *self.secrets = self.secrets.with_all_of(state);
        }
    }

    /// Adds the warnings that it does not have yet. A session may plan for a state several times.
    pub fn warn_once(&mut self, warnings: impl IntoIterator<Item = String>) {
        *self.warnings = distinct(self.warnings.drain(..).chain(warnings));
    }

    /// Gathers the state's evidence, notes which of `targets` it has, and calls `plan`.
    pub fn with_state(
        &mut self,
        targets: &[AddressPattern],
        plan: impl FnOnce(&State, &Evidence) -> Result<Proposal>,
    ) -> Result<Proposal> {
        self.with_parsed(self.state.get()?, targets, plan)
    }

    /// The same for `state`, which may stand in for one that does not exist yet.
    pub(super) fn with_parsed(
        &mut self,
        state: &State,
        targets: &[AddressPattern],
        plan: impl FnOnce(&State, &Evidence) -> Result<Proposal>,
    ) -> Result<Proposal> {
        let evidence = self.evidence_for(state)?;
        let mut proposal = plan(state, &evidence)?;
        // A plan in a file may be older than the state. Only `doctor` takes it for what the next plan does.
        if self.options.evidence.files.plan_json.is_none() || proposal.checkup.is_some() {
            proposal.standing = evidence.plan.as_deref().map(Standing::of);
        }
        self.check_size(&proposal)?;
        *self.targets = match_targets(state, targets);
        Ok(proposal)
    }

    /// Gathers the evidence about the state.
    pub fn evidence_for(&mut self, state: &State) -> Result<Evidence> {
        let Loaded { handle, options, .. } = *self;
        if let Some(encoding) = self.state.byte_order_mark {
            self.warnings.push(format!(
                "the file is {encoding} with a byte-order mark, which Terraform refuses; a patch writes it as plain UTF-8"
            ));
        }
        ensure!(
            !options.verify || handle.workdir.is_some(),
            "--verify runs plans, so it needs the state's working directory in place of its file or URL"
        );
        let evidence = options.evidence.about(handle, &self.gather(state)?)?;
        if let Some(plan) = evidence.plan.as_ref().filter(|_| options.evidence.files.plan_json.is_some()) {
            plan.check_is_for(state).context("--plan-json")?;
        }
        Ok(evidence)
    }

    pub fn check_size(&self, proposal: &Proposal) -> Result<()> {
        let Loaded { handle, snapshot, .. } = *self;
        if !proposal.patch.is_empty() && handle.file().is_none() && !handle.is_stream() {
            Limit::REWRITTEN
                .check(snapshot.bytes.len())
                .context("a remote state of this size cannot be patched")?;
        }
        Ok(())
    }
}
