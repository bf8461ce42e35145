//! The stage of real plans: those of `--verify`, and the one that a file of actions asks for. A state that fails is not
//! written.

use anyhow::{Context, Result, ensure};

use super::Pipeline;
use crate::base::distinct;
use crate::model::NotPatchedReason;
use crate::proof::{
    self, Ground, PlanCache, Prover, Rejection, Trial, check_plan, judge_patch, proof_warnings,
    record_proofs, shown_errors,
};
use crate::redact::KnownSecrets;
use crate::run::{ChangeSet, Stage, StateRun, remote_variables};
use crate::state::State;

impl Pipeline<'_> {
    /// Judges the patch of each state by real plans. It takes one state at a time, since each plan is heavy on the machine and on the cloud's API.
    pub(super) fn verify(&self, inputs: &KnownSecrets, changes: &mut ChangeSet) {
        if changes.error.is_some() {
            return;
        }

        let purpose = if self.options.verify { "--verify" } else { "the plan check" };
        let is_due = |state: &&mut StateRun| {
            state.is_pending() && (self.options.verify || state.proposal.plan_check.is_some())
        };
        for state in changes.states.iter_mut().filter(is_due) {
            let verified = self.verify_state(purpose, state, inputs);
            state.plans = PlanCache::default();
            if let Err(error) = verified {
                state.stage = Stage::Failed(state.secrets.mask_keys(&format!("{error:#}")));
                let detail = format!("{purpose} did not pass its state's patch");
                state.leave_findings(NotPatchedReason::Held, &detail);
                changes.batch.failures_left = changes.batch.failures_left.saturating_sub(1);
            }
        }
    }

    fn verify_state(&self, purpose: &'static str, state: &mut StateRun, inputs: &KnownSecrets) -> Result<()> {
        let Judged { trial, rejections, secrets, warnings } = self.judge_state(purpose, state, inputs)?;
        state.warnings = distinct(state.warnings.drain(..).chain(warnings));
        if let Some(check) = state.proposal.plan_check {
            state.warn(check_plan(&trial, &rejections, check, &secrets)?);
        }
        if !self.options.verify {
            return Ok(());
        }
        record_proofs(&mut state.proposal.findings, &trial);
        ensure!(rejections.is_empty(), refusal(&rejections, &trial, &secrets));
        let warnings = proof_warnings(&state.proposal.findings, &trial, &secrets);
        state.warn(warnings.iter().map(|warning| format!("--verify: {warning}")));
        Ok(())
    }

    fn judge_state(&self, purpose: &'static str, state: &StateRun, inputs: &KnownSecrets) -> Result<Judged> {
        let handle = state.handle()?;
        let workdir =
            handle.workdir.as_ref().with_context(|| format!("{purpose} needs a working directory"))?;
        state.with_content(|current, patched| {
            let (current, patched) = (State::decode(&current.bytes)?, patched.joined());
            // A destination may not exist yet.
            let maker = self.options.plan_maker(purpose, (handle, workdir), !current.is_empty(), self.ui)?;
            let prover = Prover { source: &maker, state: &current, cache: &state.plans };
            let trial = if self.options.verify {
                prover.full_trial(&patched, "the new state")?
            } else {
                prover.trial(&patched, "the new state")?
            };
            let new = State::parse(&patched)?;
            let mut secrets = inputs.and(&maker.secrets()).with_all_of(&new);
            if !current.is_empty() {
                secrets = secrets.with_all_of(&State::parse(&current)?);
            }
            let rejections = judge_patch(&state.proposal.findings, &trial, &new, &|| secrets.clone());
            let warnings =
                remote_variables::warning(handle, &maker.runner).into_iter().chain(maker.init_warning());
            Ok(Judged { trial, rejections, secrets, warnings: warnings.collect() })
        })?
    }
}

/// The plans of one state's patch, and what the judge makes of them.
struct Judged {
    trial: Trial,
    rejections: Vec<Rejection>,
    /// What the errors of those plans must not repeat.
    secrets: KnownSecrets,
    warnings: Vec<String>,
}

/// The error with which `--verify` blocks a write.
fn refusal(rejections: &[Rejection], trial: &Trial, secrets: &KnownSecrets) -> String {
    let has = |ground| rejections.iter().any(|rejection| rejection.ground == ground);
    let reasons = proof::list(rejections.iter().map(|rejection| rejection.why.clone()).collect());
    if has(Ground::NoProgress) {
        format!(
            "--verify proves nothing, and so blocks the write. The plan fails with and without the patch:{}\n\
             Pass what the plan needs with --var-file or --plan-arg",
            shown_errors(&trial.patched.errors, secrets)
        )
    } else if has(Ground::Disproved) {
        format!("--verify blocks the write, because the plans speak against the patch:{reasons}")
    } else {
        format!(
            "--verify proves nothing, and so blocks the write:{reasons}\nTo write without a proof, leave out --verify"
        )
    }
}
