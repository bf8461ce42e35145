//! Patching and planning in turn, until nothing more is found, and starting over without what the plans speak against.

mod checkup;
mod consents;
mod errors;
mod guard;
mod inquiring;
mod logged;

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::Result;
use guard::{Blocked, Guard};

pub use logged::LogExplainer;

use super::inquiry::Found;
use super::logic::CommandLine;
use super::sources::Sources;
use crate::base::distinct;
use crate::commands::repair::{MigrationContext, Policy, Reviewer, migrate};
use crate::evidence::{Evidence, PlanJson};
use crate::migration::Migration;
use crate::model::{Checkup, Consent, Finding, NotPatchedReason, Proposal, Verdict};
use crate::proof::{PlanMaker, PlanResult, Prover, Rejection, Trial, judge_patch, record_proofs};
use crate::redact::KnownSecrets;
use crate::state::State;

/// How many times one repair may uncover the next. Each round costs a plan.
const MOST_ROUNDS: usize = 6;
/// How many times the patch is made anew with fewer findings, before it is given up.
const MOST_RETRIES: usize = 2;

/// The examination of one state, with all that it needs.
#[derive(Clone, Copy)]
pub struct Examination<'a, 's> {
    pub maker: &'a PlanMaker<'a>,
    pub prover: Prover<'a>,
    pub context: MigrationContext<'a>,
    /// The flags, by which findings are chosen where nobody is asked.
    pub policy: Policy<'a>,
    /// Gives all the evidence, with the given plan in it.
    pub evidence: &'a dyn Fn(Option<Arc<PlanJson>>) -> Result<Evidence>,
    pub command: CommandLine<'a>,
    pub sources: &'a Sources<'s>,
    /// Whether the checks of `doctor` run after the migrations.
    pub inquires: bool,
}

/// The result of an [`Examination`].
pub struct Examined {
    /// The proposal, with its checkup.
    pub proposal: Proposal,
    /// The plan of the patched state, unless that fails.
    pub plan: Option<Arc<PlanJson>>,
}

/// A patch with the state that it gives, and the plans of that.
struct Attempt {
    pub proposal: Proposal,
    pub text: String,
    pub trial: Trial,
    /// What the checks of `doctor` have learnt.
    pub learnt: Found,
}

impl Examination<'_, '_> {
    pub fn run(&self, state: &State, reviewer: &mut dyn Reviewer) -> Result<Examined> {
        let (mut attempt, blocked) = self.settle(state, reviewer)?;
        record_proofs(&mut attempt.proposal.findings, &attempt.trial);
        self.try_together(state, &mut attempt.proposal.findings)?;
        let hidden_findings = self.try_consents(state, &mut attempt.proposal)?;
        let checkup = Checkup { hidden_findings, ..self.checkup(state, &attempt, &blocked)? };
        let Attempt { mut proposal, trial, .. } = attempt;
        for finding in
            proposal.findings.iter_mut().filter(|finding| finding.is_left_as(NotPatchedReason::Held))
        {
            finding.block = None;
        }
        proposal.checkup = Some(checkup);
        // Where a plan is missing, it is because of its errors, and not for want of a flag.
        proposal.needs_evidence.clear();
        Ok(Examined { plan: trial.patched.as_evidence(), proposal })
    }

    /// The values that nothing must repeat.
    fn stored_secrets(&self, original: &State) -> KnownSecrets {
        let by_schemas = (self.evidence)(None).map(|evidence| evidence.sensitive_values(original));
        let known = KnownSecrets::default().with(by_schemas.unwrap_or_default());
        known.with_all_of(original).and(self.policy.inputs.secrets())
    }

    /// The values that the errors of a plan must not repeat. An error does not mark which variables are sensitive.
    fn secrets(&self, original: &State) -> KnownSecrets {
        self.stored_secrets(original).and(&self.maker.secrets())
    }

    /// The patch that the judge passes, of the findings that `reviewer` wants, and the findings that it has rejected.
    fn settle(&self, state: &State, reviewer: &mut dyn Reviewer) -> Result<(Attempt, Blocked)> {
        let (mut blocked, mut retries) = (Blocked::default(), 0..=MOST_RETRIES);
        loop {
            let given_up = "the plans spoke against every patch that was tried; try it alone, with --only";
            let closed = retries.next().is_none().then_some(given_up);
            let (attempt, rejections) = self.judged_attempt(state, reviewer, &blocked, closed)?;
            if rejections.is_empty() {
                return Ok((attempt, blocked));
            }
            for rejection in &rejections {
                blocked.add(&attempt.proposal.findings, rejection, self.context.catalogue);
            }
        }
    }

    /// The patch of all that `reviewer` wants and that is not blocked, and what the judge has against it. `closed` is
    /// a reason to patch nothing.
    fn judged_attempt(
        &self,
        state: &State,
        reviewer: &mut dyn Reviewer,
        blocked: &Blocked,
        closed: Option<&str>,
    ) -> Result<(Attempt, Vec<Rejection>)> {
        let (user_plan, agreed) = (self.prover.users_plan()?, &self.policy.consent.agreed);
        let attempt = self.attempt(state, Guard { reviewer, blocked, closed, user_plan, agreed })?;
        let secrets = OnceCell::new();
        let secrets = || secrets.get_or_init(|| self.secrets(state)).clone();
        let rejections =
            judge_patch(&attempt.proposal.findings, &attempt.trial, &State::parse(&attempt.text)?, &secrets);
        Ok((attempt, rejections))
    }

    /// Makes a patch in rounds. Each patches all that it finds and plans once, until one finds nothing more.
    fn attempt(&self, original: &State, mut guard: Guard) -> Result<Attempt> {
        let (mut total, mut text, mut trial) =
            (Proposal::default(), original.text.to_owned(), self.prover.without_patch()?);
        let (mut learnt, mut awaiting) = (None, Vec::new());
        for round in 1.. {
            if round > MOST_ROUNDS {
                guard.closed.get_or_insert(
                    "it came to light after the last round of repairs; run `tfstate-fix doctor` again",
                );
            }
            let state = State::parse(&text)?;
            let evidence = self.evidence_for(&state, &trial.patched)?;
            let mut found =
                migrate(&state, &MigrationContext { evidence: &evidence, ..self.context }, &mut guard)?;
            total.warnings = distinct(total.warnings.drain(..).chain(found.warnings.drain(..)));
            total.input_uses.append(&mut found.input_uses);
            if found.patch.is_empty() && self.inquires && learnt.is_none() {
                let (mut more, all) =
                    self.inquire(&state, trial.patched.clone(), &found.findings, &mut guard)?;
                // No later round finds these again.
                awaiting.extend(more.findings.extract_if(.., |finding| !finding.is_in_patch()));
                total.ignored = std::mem::take(&mut more.ignored);
                learnt = Some(all);
                if !more.patch.is_empty() {
                    found = more;
                }
            }
            if found.patch.is_empty() {
                let is_mended = |old: &Finding| awaiting.iter().any(|new| new.address == old.address);
                found.findings.retain(|old| !(old.is_left_as(NotPatchedReason::Advice) && is_mended(old)));
                total.findings.append(&mut found.findings);
                total.findings.append(&mut awaiting);
                found.ignored.append(&mut total.ignored);
                let patch = if total.patch.is_empty() { found.patch } else { total.patch };
                total = Proposal { patch, ruled_out: found.ruled_out, ignored: found.ignored, ..total };
                break;
            }
            // What is left is found again in the next round, if it is still there.
            total.findings.extend(found.findings.into_iter().filter(Finding::is_in_patch));
            drop(state);
            text = total.patch.extend(&text, found.patch)?;
            trial = self.prover.trial(&text, &format!("the patched state (round {round})"))?;
        }
        Ok(Attempt { proposal: total, text, trial, learnt: learnt.unwrap_or_default() })
    }

    fn evidence_with(&self, plan: Option<Arc<PlanJson>>, planned: &PlanResult) -> Result<Evidence> {
        let general = planned.errors.iter().filter(|error| error.address.is_none() && error.place.is_none());
        let general_errors = general.map(|error| format!("{} {}", error.summary, error.detail)).collect();
        Ok(Evidence { failing: planned.failing(), general_errors, ..(self.evidence)(plan)? })
    }

    /// The evidence for one round. An unusable value stops the plan that could tell its replacement, so that plan is
    /// made with a stand-in for the value.
    fn evidence_for(&self, state: &State, planned: &PlanResult) -> Result<Evidence> {
        let mut evidence = self.evidence_with(planned.as_evidence(), planned)?;
        if planned.errors.is_empty() || evidence.plan.is_some() {
            return Ok(evidence);
        }
        evidence.is_probe = true;
        let chosen = self.context.migrations;
        let is_chosen =
            |migration: &Migration| chosen.iter().any(|other| other.about.id == migration.about.id);
        // Any other fault could stop that plan too, whatever the run is meant to patch.
        let all = self.context.catalogue.iter();
        let all = Vec::from_iter(
            all.filter(|migration| migration.selector.takes_every_type() || is_chosen(migration)),
        );
        let probing = chosen.iter().filter(|migration| migration.properties.has_stand_in);
        let probing = Vec::from_iter(probing.map(|migration| migration.about.id.clone()));
        let named = [&probing[..], &self.policy.consent.migrations].concat();
        let context =
            MigrationContext { evidence: &evidence, migrations: &all, targets: &[], ..self.context };
        let consent = &Consent { suspected: true, migrations: named, ..self.policy.consent.clone() };
        let probe = migrate(state, &context, &mut Policy { consent, ..self.policy })?;
        let is_stand_in = |finding: &Finding| {
            finding.verdict() == Verdict::Suspected && probing.iter().any(|id| id == finding.origin.name())
        };
        if !probe.chosen().any(is_stand_in) {
            return Ok(Evidence { is_probe: false, ..evidence });
        }
        let text = probe.patch.apply(state.text.as_bytes(), |pieces| pieces.concat())?;
        let plan = self.prover.trial(&text, "the state without its unusable values")?.patched.as_evidence();
        Ok(Evidence { has_failed_probe: plan.is_none(), ..self.evidence_with(plan, planned)? })
    }
}
