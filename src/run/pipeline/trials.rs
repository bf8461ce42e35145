//! Making the real plans of one state, as it is and as it would be, and having them judged.

use anyhow::{Context, Result, bail};

use super::Pipeline;
use super::downstream::{Downstream, Reader, ReaderState};
use crate::backend::{StateHandle, or_empty};
use crate::model::Finding;
use crate::proof::{
    NoPlan, PlanCache, PlanSource, Prover, Rejection, Trial, judge_outputs, judge_patch, shown_errors,
    updates_warning,
};
use crate::redact::KnownSecrets;
use crate::run::{StateRun, remote_variables};
use crate::state::State;
use crate::terraform::{StopsBeforePlan, Upstream};

/// What all proofs of one run share.
pub(super) struct Proofs<'p> {
    /// What needs the plans, as messages name it.
    pub purpose: &'static str,
    pub inputs: &'p KnownSecrets,
    pub downstream: Downstream,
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
    pub(super) fn judge_state(&self, proofs: &Proofs, index: usize, states: &[StateRun]) -> Result<Judged> {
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
    pub(super) fn judge_reader(
        &self,
        proofs: &Proofs,
        reader: &Reader,
        states: &[StateRun],
    ) -> Result<Judged> {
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
        let trial = if self.options.verify && current != patched {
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
        if let Some(error) = trial.current.errors.iter().find(|error| upstream.hides(error)) {
            bail!(
                "a `terraform_remote_state` cannot read its state, whatever outputs that has:{}",
                shown_errors([error], &secrets)
            );
        }
        if self.options.verify && !upstream.is_empty() && !findings.is_empty() {
            warnings.extend(updates_warning(&trial));
        }
        let mut rejections =
            new.map(|new| judge_patch(findings, &trial, &new, &|| secrets.clone())).unwrap_or_default();
        if rejections.is_empty() && !upstream.is_empty() {
            rejections = judge_outputs(findings, &trial, &secrets);
        }
        Ok(Judged { trial, rejections, secrets, warnings })
    }
}

/// The plans of one state's patch, and what the judge makes of them.
pub(super) struct Judged {
    pub trial: Trial,
    pub rejections: Vec<Rejection>,
    /// What the errors of those plans must not repeat.
    pub secrets: KnownSecrets,
    pub warnings: Vec<String>,
}
