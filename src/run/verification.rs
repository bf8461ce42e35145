//! The stage of `--verify`: a state whose patch fails the proof is not written.

use anyhow::{Context, Result};

use super::{ChangeSet, Pipeline, Planner, Stage, StatePlan};
use crate::base::printable;
use crate::model::NotPatchedReason;
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::sys::interrupt;
use crate::terraform::PlanRunner;
use crate::verify::Verification;

impl Pipeline<'_> {
    /// One state at a time, since each plan is heavy on the machine and on the cloud's API.
    pub(super) fn verify(&self, planner: &dyn Planner, changes: &mut ChangeSet) {
        let Some(arguments) = self.options.verify.as_ref().filter(|_| changes.error.is_none()) else {
            return;
        };
        let inputs =
            planner.migrations().map(|migrations| migrations.inputs.secrets().clone()).unwrap_or_default();
        for state in changes.states.iter_mut().filter(|state| state.is_pending()) {
            if let Err(error) = interrupt::after_cleaning_up(|| self.verify_state(state, arguments, &inputs))
            {
                state.stage = Stage::Failed(state.secrets.mask_keys(&format!("{error:#}")));
                state.leave_findings(NotPatchedReason::Held, "--verify did not pass its state's patch");
                changes.batch.failures_left = changes.batch.failures_left.saturating_sub(1);
            }
        }
    }

    fn verify_state(&self, state: &mut StatePlan, arguments: &[String], inputs: &KnownSecrets) -> Result<()> {
        let handle = state.handle()?;
        let workdir = handle.workdir.as_ref().context("--verify needs a working directory")?;
        let runner = PlanRunner::new(self.options.program(handle, workdir), workdir, arguments)?;
        let announce = |step: &str| self.ui.say(&printable(&format!("{}: {step}", handle.location)));
        let (verification, secrets) = state.with_content(|current, patched| -> Result<_> {
            let (current, patched) = (State::decode(&current.bytes)?, patched.joined());
            let mut secrets = inputs.with(runner.variable_values());
            for text in [&*current, &*patched] {
                secrets = secrets.with_all_of(&State::parse(text)?);
            }
            Ok((Verification::run(&runner, &current, &patched, announce)?, secrets))
        })??;
        drop(runner);
        verification.judge(&mut state.proposal.findings);
        state.warn(verification.check(&secrets)?);
        state.warn(verification.check_findings(&state.proposal.findings)?);
        Ok(())
    }
}
