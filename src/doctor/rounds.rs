//! Patching and planning in turn, until nothing more is found, and starting over without what the plans speak against.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::errors::ErrorExplainer;
use super::{Gatherer, proof};
use crate::address::ObjectAddress;
use crate::base::distinct;
use crate::evidence::{Evidence, PlanJson};
use crate::migration::{Migration, Search};
use crate::model::{NotPatched, NotPatchedReason, Verdict};
use crate::plan::{
    Checkup, CommandLine, Decision, Finding, InputUse, Inputs, MigrationContext, Policy, Proposal, Reviewer,
    Standing, explain, migrate,
};
use crate::redact::KnownSecrets;
use crate::state::State;
use crate::verify::{Comparison, Planned};

/// How many times one repair may uncover the next. Each round costs a plan.
const MOST_ROUNDS: usize = 6;
/// How many times the patch is made anew with fewer findings, before it is given up.
const MOST_RETRIES: usize = 2;

/// What it takes to examine one state.
pub struct Examination<'a> {
    pub gatherer: &'a Gatherer<'a>,
    pub context: MigrationContext<'a>,
    /// The flags, by which findings are chosen where nobody is asked.
    pub policy: Policy<'a>,
    /// All the evidence, with this plan in it.
    pub evidence: &'a dyn Fn(Option<Arc<PlanJson>>) -> Result<Evidence>,
    pub command: CommandLine<'a>,
}

/// The result of an [`Examination`].
pub struct Examined {
    /// It has a checkup.
    pub proposal: Proposal,
    /// The plan of the patched state, unless that fails.
    pub plan: Option<Arc<PlanJson>>,
}

/// A patch with the state that it gives, and the plan of that.
struct Attempt {
    proposal: Proposal,
    text: String,
    planned: Arc<Planned>,
}

/// Why findings must stay out of the patch, by their migration and their address.
type Blocked = HashMap<(String, ObjectAddress), String>;

/// The [`Reviewer`] that keeps blocked findings from another.
struct Guard<'g> {
    reviewer: &'g mut dyn Reviewer,
    blocked: &'g Blocked,
    /// Why no finding at all may be patched.
    closed: Option<&'g str>,
}

impl Reviewer for Guard<'_> {
    fn inputs(&self) -> &Inputs {
        self.reviewer.inputs()
    }

    fn review(&mut self, finding: &Finding, uses: &[InputUse]) -> Result<Decision> {
        let own =
            self.blocked.get(&(finding.origin.name().into(), finding.address.clone())).map(String::as_str);
        let decision = if own.is_some() { Decision::Patch } else { self.reviewer.review(finding, uses)? };
        Ok(match (own.or(self.closed), decision) {
            (Some(why), Decision::Patch) => Decision::Leave(NotPatched::new(NotPatchedReason::Held, why)),
            (_, decision) => decision,
        })
    }
}

impl Examination<'_> {
    pub fn run(&self, state: &State, reviewer: &mut dyn Reviewer) -> Result<Examined> {
        let current = self.gatherer.plan(state, "the current state")?;
        let converts =
            |own: &&Migration| own.searches(Search::WrongTypes) || own.searches(Search::FlatAttributes);
        let conversions =
            Vec::from_iter(self.context.catalogue.iter().filter(converts).map(|own| own.about.id.as_str()));
        let (mut blocked, mut retries) = (Blocked::new(), 0..=MOST_RETRIES);
        let mut attempt = loop {
            let closed = retries
                .next()
                .is_none()
                .then_some("the plans spoke against every patch that was tried; try it alone, with --only");
            let attempt = self.attempt(state, &current, Guard { reviewer, blocked: &blocked, closed })?;
            let (findings, comparison) =
                (&attempt.proposal.findings, Comparison { current: &current, patched: &attempt.planned });
            let objections =
                proof::objections(findings, &conversions, comparison, &State::parse(&attempt.text)?);
            if objections.is_empty() {
                break attempt;
            }
            for (finding, why) in objections {
                blocked.entry((finding.origin.name().into(), finding.address.clone())).or_insert(why);
            }
        };
        let comparison = Comparison { current: &current, patched: &attempt.planned };
        for finding in
            attempt.proposal.findings.iter_mut().filter(|own| own.is_left_as(NotPatchedReason::Held))
        {
            finding.block = None;
        }
        proof::record(&mut attempt.proposal.findings, comparison);
        attempt.proposal.checkup = Some(self.checkup(state, &attempt, comparison)?);
        // Where a plan is missing, it is because of its errors, and not for want of a flag.
        attempt.proposal.needs_evidence.clear();
        Ok(Examined { plan: attempt.planned.as_evidence(), proposal: attempt.proposal })
    }

    /// Each round patches all that it finds, and plans once. The last one finds nothing more to patch.
    fn attempt(&self, original: &State, current: &Arc<Planned>, mut guard: Guard) -> Result<Attempt> {
        let (mut total, mut text, mut planned) =
            (Proposal::default(), original.text.to_owned(), current.clone());
        for round in 1.. {
            if round > MOST_ROUNDS {
                guard.closed.get_or_insert(
                    "it came to light after the last round of repairs; run `tfstate-fix doctor` again",
                );
            }
            let state = State::parse(&text)?;
            let evidence = self.evidence_for(&state, &planned)?;
            let mut own =
                migrate(&state, &MigrationContext { evidence: &evidence, ..self.context }, &mut guard)?;
            total.warnings = distinct(total.warnings.drain(..).chain(own.warnings.drain(..)));
            total.input_uses.append(&mut own.input_uses);
            if own.patch.is_empty() {
                total.findings.append(&mut own.findings);
                let patch = if total.patch.is_empty() { own.patch } else { total.patch };
                total = Proposal { patch, ruled_out: own.ruled_out, ignored: own.ignored, ..total };
                break;
            }
            // What is left is found again in the next round, if it is still there.
            total.findings.extend(own.findings.into_iter().filter(Finding::is_in_patch));
            drop(state);
            text = total.patch.extend(&text, own.patch)?;
            planned =
                self.gatherer.plan(&State::parse(&text)?, &format!("the patched state (round {round})"))?;
        }
        Ok(Attempt { proposal: total, text, planned })
    }

    fn evidence_with(&self, plan: Option<Arc<PlanJson>>, planned: &Planned) -> Result<Evidence> {
        Ok(Evidence { failing: planned.failing(), ..(self.evidence)(plan)? })
    }

    /// An unusable value stops the plan that could tell its replacement, so that plan is made without the value.
    fn evidence_for(&self, state: &State, planned: &Planned) -> Result<Evidence> {
        let mut evidence = self.evidence_with(planned.as_evidence(), planned)?;
        if planned.errors.is_empty() || evidence.plan.is_some() {
            return Ok(evidence);
        }
        evidence.is_probe = true;
        // Any other fault could stop that plan too, whatever the run is meant to patch.
        let mut all =
            Vec::from_iter(self.context.catalogue.iter().filter(|own| own.selector.takes_every_type()));
        all.retain(|own| self.context.migrations.iter().all(|chosen| chosen.about.id != own.about.id));
        all.extend(self.context.migrations);
        all.sort_by_key(|own| self.context.catalogue.iter().position(|other| other.about.id == own.about.id));
        let searching = self.context.migrations.iter().filter(|own| own.searches(Search::WrongTypes));
        let named = Vec::from_iter(
            searching.map(|own| own.about.id.clone()).chain(self.policy.named.iter().cloned()),
        );
        let context =
            MigrationContext { evidence: &evidence, migrations: &all, targets: &[], ..self.context };
        let probe =
            migrate(state, &context, &mut Policy { include_suspected: true, named: &named, ..self.policy })?;
        let has_stand_in =
            probe.planned().filter(|finding| finding.verdict() == Verdict::Suspected).any(|finding| {
                self.context
                    .migrations
                    .iter()
                    .any(|own| own.about.id == finding.origin.name() && own.searches(Search::WrongTypes))
            });
        if !has_stand_in {
            return Ok(Evidence { is_probe: false, ..evidence });
        }
        let text = probe.patch.apply(state.text.as_bytes(), |pieces| pieces.concat())?;
        let plan =
            self.gatherer.plan(&State::parse(&text)?, "the state without its unusable values")?.as_evidence();
        Ok(Evidence { has_failed_probe: plan.is_none(), ..self.evidence_with(plan, planned)? })
    }

    fn checkup(&self, original: &State, attempt: &Attempt, comparison: Comparison) -> Result<Checkup> {
        let (Attempt { proposal, planned, text }, runner) = (attempt, &self.gatherer.runner);
        let (state, evidence) = (State::parse(text)?, self.evidence_with(planned.as_evidence(), planned)?);
        let standing = |planned: &Planned| match planned.whole() {
            Some(summary) => Standing::of(&summary.plan),
            None => Standing { errors: planned.errors.len(), ..Standing::default() },
        };
        let left = Vec::from_iter(proposal.findings.iter().filter(|finding| !finding.is_in_patch()));
        let losses = planned.summary.as_ref().map(|summary| {
            explain(
                &state,
                &evidence,
                &summary.plan,
                &left,
                (&|| KnownSecrets::default().with_all_of(original), self.command),
            )
        });
        let errors = if comparison.current.errors.is_empty() {
            Vec::new()
        } else {
            let secrets = KnownSecrets::default()
                .with(runner.variable_values())
                .with(evidence.sensitive_values(original));
            let secrets = secrets.with_all_of(original).and(self.policy.inputs.secrets());
            ErrorExplainer { gatherer: self.gatherer, state: &state, secrets, command: self.command }
                .explain(comparison, &proposal.findings)?
        };
        let unchecked = [
            (
                !planned.errors.is_empty() && evidence.plan.is_none(),
                "renames and replacements, which need a plan without errors",
            ),
            (
                planned.has_own_path,
                "values that come from the directory's absolute path, since the plans ran in a copy. Your own plan may show fewer changes",
            ),
        ];
        Ok(Checkup {
            program: runner.name(),
            current: Some(standing(comparison.current)),
            patched: (!proposal.patch.is_empty()).then(|| standing(planned)),
            errors,
            losses: losses.transpose()?.unwrap_or_default(),
            unchecked: unchecked
                .into_iter()
                .filter(|(is_so, _)| *is_so)
                .map(|(_, what)| what.into())
                .collect(),
            fix_command: None,
        })
    }
}
