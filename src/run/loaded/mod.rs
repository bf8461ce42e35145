//! One state that has been read, with the evidence about it.

mod gathering;

use anyhow::{Context, Result, ensure};
pub use gathering::{configured_workdir, has_configuration};

use super::open_state::OpenState;
use super::target_match::TargetMatch;
use super::{Gathering, RunOptions, Ui, match_targets};
use crate::address::AddressPattern;
use crate::backend::{Snapshot, StateHandle};
use crate::base::{Limit, distinct};
use crate::evidence::Evidence;
use crate::history::{Copies, History};
use crate::model::{Operation, Proposal, Standing};
use crate::proof::PlanCache;
use crate::redact::KnownSecrets;
use crate::state::State;

/// One state that has been read, for a [`Proposer`].
pub struct Loaded<'a> {
    pub handle: &'a StateHandle,
    /// The stored bytes. There are none if a state that is being restored, or a destination, does not exist.
    pub snapshot: &'a Snapshot,
    pub state: &'a OpenState<'a>,
    pub options: &'a RunOptions,
    pub ui: &'a dyn Ui,
    pub is_dry_run: bool,
    /// Whether the run may have other states.
    pub is_one_of_many: bool,
    pub(super) operation: Operation,
    pub(super) gathering: Gathering,
    /// The warnings, the secrets and the targets are kept even if the proposer fails.
    pub warnings: &'a mut Vec<String>,
    pub secrets: &'a mut KnownSecrets,
    pub targets: &'a mut Vec<TargetMatch>,
    pub plans: &'a PlanCache,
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

    /// Adds the secrets of the state to those that are masked. The pipeline does so for whatever a proposer returns, so a
    /// proposer needs this only to mask something itself.
    pub fn note_secrets(&mut self) {
        if let Ok(state) = self.state.get() {
            *self.secrets = self.secrets.with_all_of(state);
        }
    }

    /// Adds the warnings that it does not have yet. A session may propose for a state several times.
    pub fn warn_once(&mut self, warnings: impl IntoIterator<Item = String>) {
        *self.warnings = distinct(self.warnings.drain(..).chain(warnings));
    }

    /// Gathers the state's evidence, notes which of `targets` it has, and calls `propose`.
    pub fn with_state(
        &mut self,
        targets: &[AddressPattern],
        propose: impl FnOnce(&State, &Evidence) -> Result<Proposal>,
    ) -> Result<Proposal> {
        self.with_parsed(self.state.get()?, targets, propose)
    }

    /// As [`Loaded::with_state`], for `state`, which may stand in for one that does not exist yet.
    pub fn with_parsed(
        &mut self,
        state: &State,
        targets: &[AddressPattern],
        propose: impl FnOnce(&State, &Evidence) -> Result<Proposal>,
    ) -> Result<Proposal> {
        let evidence = self.evidence_for(state)?;
        let mut proposal = propose(state, &evidence)?;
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
        if let Some(plan) = &evidence.plan
            && options.evidence.files.plan_json.is_some()
        {
            plan.check_is_for(state).context("--plan-json")?;
        }
        Ok(evidence)
    }

    pub fn check_size(&self, proposal: &Proposal) -> Result<()> {
        let Loaded { handle, snapshot, .. } = *self;
        if !proposal.patch.is_empty() && handle.file().is_none() && !handle.is_stream() {
            let size = snapshot.bytes.len();
            Limit::REWRITTEN.check(size).context("a remote state of this size cannot be patched")?;
        }
        Ok(())
    }
}
