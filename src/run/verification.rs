//! The stage of real plans: those of `--verify`, and the one that a file of actions asks for. A state that fails is not
//! written.

use anyhow::{Context, Result};

use super::{ChangeSet, Pipeline, Planner, Stage, StatePlan, remote_variables};
use crate::base::printable;
use crate::model::NotPatchedReason;
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::sys::interrupt;
use crate::terraform::PlanRunner;
use crate::verify::{Verification, check_plan};

impl Pipeline<'_> {
    /// One state at a time, since each plan is heavy on the machine and on the cloud's API.
    pub(super) fn verify(&self, planner: &dyn Planner, changes: &mut ChangeSet) {
        if changes.error.is_some() {
            return;
        }
        let inputs =
            planner.migrations().map(|migrations| migrations.inputs.secrets().clone()).unwrap_or_default();
        let purpose = if self.options.verify { "--verify" } else { "the plan check" };
        let is_due = |state: &&mut StatePlan| {
            state.is_pending() && (self.options.verify || state.proposal.plan_check.is_some())
        };
        for state in changes.states.iter_mut().filter(is_due) {
            if let Err(error) = interrupt::after_cleaning_up(|| self.verify_state(purpose, state, &inputs)) {
                state.stage = Stage::Failed(state.secrets.mask_keys(&format!("{error:#}")));
                state.leave_findings(
                    NotPatchedReason::Held,
                    &format!("{purpose} did not pass its state's patch"),
                );
                changes.batch.failures_left = changes.batch.failures_left.saturating_sub(1);
            }
        }
    }

    fn verify_state(
        &self,
        purpose: &'static str,
        state: &mut StatePlan,
        inputs: &KnownSecrets,
    ) -> Result<()> {
        let handle = state.handle()?;
        let workdir =
            &handle.workdir.clone().with_context(|| format!("{purpose} needs a working directory"))?;
        let runner = PlanRunner::new(
            purpose,
            self.options.program(handle, workdir),
            workdir,
            &self.options.plan_arguments,
        )?;
        let missing =
            remote_variables::warning(handle, &runner).filter(|warning| !state.warnings.contains(warning));
        state.warnings.extend(missing);
        let handle = state.handle()?;
        let announce = |step: &str| self.ui.say(&printable(&format!("{}: {step}", handle.location)));
        let (verification, secrets, warning) = state.with_content(|current, patched| -> Result<_> {
            let (current, patched) = (State::decode(&current.bytes)?, patched.joined());
            let mut secrets = inputs.with(runner.variable_values());
            // A destination may not exist yet.
            for text in [&*current, &*patched].into_iter().filter(|text| !text.is_empty()) {
                secrets = secrets.with_all_of(&State::parse(text)?);
            }
            let warning = state.proposal.plan_check.map(|check| {
                announce(&format!("{} plan, on the new state", runner.name()));
                check_plan(&runner, &patched, check, &secrets)
            });
            let warning = warning.transpose()?.flatten();
            Ok((
                self.options
                    .verify
                    .then(|| {
                        Verification::run(
                            &runner,
                            [&current, &patched],
                            state.gathered_plan.clone(),
                            announce,
                        )
                    })
                    .transpose()?,
                secrets,
                warning,
            ))
        })??;
        drop(runner);
        state.warn(warning);
        let Some(verification) = verification else { return Ok(()) };
        verification.judge(&mut state.proposal.findings);
        state.warn(verification.check(&state.proposal.findings, &secrets)?);
        state.warn(verification.check_findings(&state.proposal.findings)?);
        Ok(())
    }
}
