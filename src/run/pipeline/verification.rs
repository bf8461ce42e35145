//! The stage of real plans: those of `--verify`, and the one that a file of actions asks for. A state that fails is not
//! written.

use anyhow::{Context, Result, bail, ensure};

use super::Pipeline;
use super::downstream::{Downstream, Reader, ReaderState};
use crate::backend::{StateHandle, or_empty};
use crate::base::distinct;
use crate::model::{Finding, NotPatchedReason, PlanCheck, Remark};
use crate::proof::{
    self, Ground, NoPlan, PlanCache, PlanSource, Prover, Rejection, Trial, check_plan, judge_outputs,
    judge_patch, proof_warnings, record_proofs, shown_errors,
};
use crate::redact::KnownSecrets;
use crate::run::{ChangeSet, Stage, StateRun, remote_variables};
use crate::state::State;
use crate::terraform::{StopsBeforePlan, Upstream};

/// What all proofs of one run share.
struct Proofs<'p> {
    /// What needs the plans, as messages name it.
    purpose: &'static str,
    inputs: &'p KnownSecrets,
    downstream: Downstream,
}

/// One state that is to be planned as it is and as it would be.
#[derive(Clone, Copy)]
struct Subject<'s> {
    handle: &'s StateHandle,
    /// The two texts. The first is empty if the state does not exist yet.
    texts: [&'s str; 2],
    findings: &'s [Finding],
    plans: &'s PlanCache,
    /// How it reads the states whose outputs the run changes.
    reader: Option<&'s Reader>,
}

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
            sources.retain(|index| due.contains(index));
            if !has_patch && failures.is_empty() && !sources.is_empty() {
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
            state
                .leave_findings(NotPatchedReason::Held, &format!("{purpose} did not pass its state's patch"));
            changes.batch.failures_left = changes.batch.failures_left.saturating_sub(1);
        }
    }

    fn conclude(&self, judged: Judged, state: &mut StateRun) -> Result<()> {
        let Judged { trial, rejections, secrets, warnings } = judged;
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

    /// Fails if the plans of a reader speak against the new outputs of `state`. A directory that the run does not write
    /// may need other variables or credentials, so it stops nothing if its plans tell nothing.
    fn conclude_reader(&self, judged: &Result<Judged>, reader: &Reader, state: &mut StateRun) -> Result<()> {
        let name = &reader.name;
        let untold = |why: String| {
            [format!("{name} reads outputs that change, and its plan is not proven, since {why}")]
        };
        let Judged { trial, rejections, secrets, .. } = match judged {
            Ok(judged) => judged,
            Err(error) => return Ok(state.warn(untold(format!("{error:#}")))),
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
                "nothing is written, because {name} reads outputs of this state, and its plan speaks against the new ones:\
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

    fn judge_state(&self, proofs: &Proofs, index: usize, states: &[StateRun]) -> Result<Judged> {
        let (state, reader) = (&states[index], proofs.downstream.reader_at(index));
        state.with_content(|current, patched| {
            let (current, patched) = (State::decode(&current.bytes)?, patched.joined());
            let (findings, plans) = (&state.proposal.findings, &state.plans);
            self.judge(
                proofs,
                Subject { handle: state.handle()?, texts: [&current, &patched], findings, plans, reader },
                states,
            )
        })?
    }

    /// Judges the new outputs by the plans of a state that the run does not change.
    fn judge_reader(&self, proofs: &Proofs, reader: &Reader, states: &[StateRun]) -> Result<Judged> {
        let handle = match &reader.state {
            ReaderState::OfRun(index) => states[*index].handle()?,
            ReaderState::OfRepository(handle) => handle,
        };
        let text = State::into_text(or_empty(handle.read_again())?.bytes)?;
        let (texts, plans) = ([text.as_str(); 2], &PlanCache::default());
        self.judge(proofs, Subject { handle, texts, findings: &[], plans, reader: Some(reader) }, states)
    }

    fn judge(&self, proofs: &Proofs, subject: Subject, states: &[StateRun]) -> Result<Judged> {
        let (
            Proofs { purpose, inputs, downstream },
            Subject { handle, texts: [current, patched], findings, reader, .. },
        ) = (proofs, subject);
        let workdir =
            handle.workdir.as_ref().with_context(|| format!("{purpose} needs a working directory"))?;
        let upstream = reader
            .map(|reader| self.upstream(downstream, (reader, handle), states))
            .transpose()?
            .unwrap_or_default();
        let maker = |upstream| {
            self.options.plan_maker_reading(
                purpose,
                (handle, workdir),
                !current.is_empty(),
                upstream,
                self.ui,
            )
        };
        let (stored, no_plan) = (Upstream::default(), NoPlan(StopsBeforePlan.to_string()));
        // A unit gets no plan while a dependency lacks an output.
        let maker_or_none = |wanted| match maker(wanted) {
            Err(error) if error.is::<StopsBeforePlan>() && !upstream.dependencies.is_empty() => Ok(None),
            maker => maker.map(Some),
        };
        let first = maker_or_none(&stored)?;
        let source = first.as_ref().map_or(&no_plan as &dyn PlanSource, |maker| maker);
        let prover = Prover { source, state: current, cache: subject.plans };
        let mut second = None;
        if !upstream.is_empty() {
            // Terragrunt makes its files anew for the second maker, so the first must be done with them.
            prover.trial(current, "the current state")?;
            second = maker_or_none(&upstream)?;
        }
        let source = second.as_ref().map_or(&no_plan as &dyn PlanSource, |maker| maker);
        let reading = Prover { source, state: patched, cache: &PlanCache::default() };
        let (other, which) = match (upstream.is_empty(), findings) {
            (true, _) => (&prover, "the new state"),
            (false, []) => (&reading, "the current state with the new outputs of others"),
            (false, _) => (&reading, "the new state with the new outputs of others"),
        };
        let trial = if self.options.verify && !findings.is_empty() {
            prover.full_trial(other, patched, which)?
        } else {
            prover.trial_by(other, patched, which)?
        };
        if let Some((reader, summary)) = reader.zip(trial.patched.summary.as_ref()) {
            downstream.check_were_read(reader, handle, &summary.plan)?;
        }
        let (mut secrets, mut warnings) = ((*inputs).clone(), Vec::new());
        for maker in first.iter().chain(&second) {
            secrets = secrets.and(&maker.secrets());
            warnings.extend(
                remote_variables::warning(handle, &maker.runner).into_iter().chain(maker.init_warning()),
            );
        }
        // An error may repeat an output of another state.
        secrets = reader
            .iter()
            .flat_map(|reader| downstream.sources_of(reader))
            .fold(secrets, |all, index| all.and(&states[index].secrets));
        let parse = |text| if str::is_empty(text) { Ok(None) } else { State::parse(text).map(Some) };
        let (old, new) = (parse(current)?, parse(patched)?);
        let secrets = old.iter().chain(&new).fold(secrets, |all, state| all.with_all_of(state));
        let mut rejections =
            new.map(|new| judge_patch(findings, &trial, &new, &|| secrets.clone())).unwrap_or_default();
        if rejections.is_empty() && !upstream.is_empty() {
            rejections = judge_outputs(findings, &trial, &secrets);
        }
        Ok(Judged { trial, rejections, secrets, warnings })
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
