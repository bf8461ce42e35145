//! The stage of real plans: those of `--verify`, and the one that a file of actions asks for. A state that fails is not
//! written.

use anyhow::{Result, bail, ensure};

use super::Pipeline;
use super::downstream::{Reader, ReaderState};
use super::trials::{Judged, Proofs};
use crate::base::distinct;
use crate::model::{Intent, NotPatchedReason, PlanCheck, Remark};
use crate::proof::{
    self, Ground, PlanCache, Rejection, Trial, check_plan, hint_on_variables, proof_warnings, record_proofs,
    shown_errors,
};
use crate::redact::KnownSecrets;
use crate::run::{ChangeSet, Stage, StateRun};

impl Pipeline<'_> {
    /// Judges the patch of each state by real plans, which read the outputs that the other states will have. It takes
    /// one state at a time, since each plan is heavy on the machine and on the cloud's API.
    pub(super) fn verify(&self, inputs: &KnownSecrets, changes: &mut ChangeSet) {
        if changes.error.is_some() {
            return;
        }
        let purpose = if self.options.verify { "--verify" } else { "the plan check" };
        let proofs = Proofs { purpose, inputs, downstream: self.downstream(changes) };
        let is_due = |state: &StateRun| {
            state.is_pending() && (self.options.verify || state.proposal.plan_check.is_some())
        };
        let (states, mut failures) = (&mut changes.states, Vec::new());
        let due = Vec::from_iter((0..states.len()).filter(|index| is_due(&states[*index])));
        for &index in &due {
            let judged = self.judge_state(&proofs, index, states);
            states[index].plans = PlanCache::default();
            failures.extend(
                judged
                    .and_then(|judged| self.conclude(judged, &mut states[index]))
                    .err()
                    .map(|error| (index, error)),
            );
        }
        for reader in &proofs.downstream.readers {
            let has_patch = matches!(reader.state, ReaderState::OfRun(index) if states[index].is_pending());
            let mut sources = proofs.downstream.sources_of(reader);
            // In a group, one failure stops every write.
            let has_failed =
                |index: &usize| failures.iter().any(|(failed, _)| failed == index || changes.group.is_some());
            sources.retain(|index| due.contains(index) && !has_failed(index));
            if !has_patch && !sources.is_empty() {
                let judged = self.judge_reader(&proofs, reader, states);
                for index in sources {
                    failures.extend(
                        self.conclude_reader(&judged, reader, &mut states[index])
                            .err()
                            .map(|error| (index, error)),
                    );
                }
            }
        }
        for (index, error) in failures {
            let state = &mut states[index];
            state.stage = Stage::Failed(state.secrets.mask_keys(&format!("{error:#}")));
            state.leave_findings(
                NotPatchedReason::Held,
                &format!("{purpose} has stopped the write of this state"),
            );
            changes.batch.failures_left = changes.batch.failures_left.saturating_sub(1);
        }
    }

    fn conclude(&self, judged: Judged, state: &mut StateRun) -> Result<()> {
        let Judged { trial, rejections, secrets, warnings } = judged;
        state.warnings = distinct(state.warnings.drain(..).chain(warnings));
        if let Some(check) = state.proposal.plan_check {
            state.warn(check_plan(&trial, &rejections, check, &secrets)?);
        }
        // An empty plan shows that the configurations have followed a move between states already.
        if rejections.is_empty() && trial.patched.standing() == Default::default() {
            let crosses = |intent: &Intent| {
                matches!(intent, Intent::Move { state: Some(_), .. } | Intent::Arrive { .. })
            };
            for finding in &mut state.proposal.findings {
                if finding.output().is_some() || finding.intent.as_ref().is_some_and(crosses) {
                    finding.next.clear();
                }
            }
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

    /// Fails if the plans of a reader speak against the new outputs of `state`. A directory that the run does not write
    /// may need other variables or credentials, so it stops nothing if its plans tell nothing.
    fn conclude_reader(&self, judged: &Result<Judged>, reader: &Reader, state: &mut StateRun) -> Result<()> {
        let name = &reader.name;
        let untold = |why: String| {
            [format!("{name} reads outputs that change, and its plan is not proven, since {why}")]
        };
        let Judged { trial, rejections, secrets, .. } = match judged {
            Ok(judged) => judged,
            Err(error) => {
                state.warn(untold(format!("{error:#}")));
                return Ok(());
            }
        };
        let reasons =
            secrets.mask_keys(&proof::list(rejections.iter().map(|each| each.why.clone()).collect()));
        let is_forced = !self.options.verify && state.proposal.plan_check == Some(PlanCheck::Succeeds);
        if !trial.patched.doubts.errors.is_empty() {
            state.warn(untold("its private copy does not plan as the directory does".into()));
        } else if is_forced && trial.patched.errors.is_empty() && !rejections.is_empty() {
            state.warn([format!("the plan of {name} gets changes, which `force` allows:{reasons}")]);
        } else if !rejections.is_empty() {
            bail!(
                "nothing is written, because {name} reads outputs of this state, and would break or change:\
                 {reasons}\nChange the configuration of {name} first"
            );
        } else if !trial.patched.errors.is_empty() {
            state.warn(untold(format!(
                "it fails with the old and the new outputs:{}",
                shown_errors(&trial.patched.errors, secrets)
            )));
        } else {
            let outcome = match trial.patched.standing() {
                standing if standing == Default::default() => "has no changes",
                _ if trial.current.errors.is_empty() => "gets no new change",
                _ => "has changes, but replaces and destroys nothing",
            };
            let text = format!("{name} reads outputs that change. With the new ones, its plan {outcome}.");
            state.proposal.remarks.push(Remark { text, block: String::new() });
        }
        Ok(())
    }
}

/// The error with which `--verify` blocks a write.
fn refusal(rejections: &[Rejection], trial: &Trial, secrets: &KnownSecrets) -> String {
    let has = |ground| rejections.iter().any(|rejection| rejection.ground == ground);
    let reasons = proof::list(rejections.iter().map(|rejection| rejection.why.clone()).collect());
    if has(Ground::NoProgress) {
        format!(
            "--verify proves nothing, and so blocks the write. The plan fails with and without the patch:{}{}",
            shown_errors(&trial.patched.errors, secrets),
            hint_on_variables(&trial.patched.errors)
        )
    } else if has(Ground::Disproved) {
        format!("--verify blocks the write, because the plans speak against the patch:{reasons}")
    } else {
        format!(
            "--verify proves nothing, and so blocks the write:{reasons}\nTo write without a proof, leave out --verify"
        )
    }
}
