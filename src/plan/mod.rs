//! From a state to findings, and from the chosen findings to a patch.
//!
//! Instances are taken one at a time, and each passes through the migrations in order. A later migration
//! sees only the edits that were chosen, so choosing is part of examining: see [`Reviewer`].

mod detect;
mod findings;
mod inputs;
mod narrow;
mod one_off;
mod patch;
mod presence;
mod probe;
mod review;
mod saved;
mod site;
mod subject;

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;

pub use inputs::{InputUse, Inputs, with_several_keys};
pub use narrow::narrow;
pub use one_off::OneOff;
pub use patch::Patch;
pub use presence::{Presence, targets_present};
pub use probe::Probe;
pub use review::{Decision, Policy, Reviewer};
pub use saved::{Replay, SavedEdit, SavedPlan, SavedState, Stamp};

use crate::evidence::Evidence;
use crate::json::Lines;
use crate::migration::Migration;
use crate::report::{Finding, Ignored, KnownSecrets, Left, LeftReason, Outcome, RuledOut};
use crate::state::{Instance, Object, Refusal, Resource, State, Target};
use crate::team::Ignore;
use findings::Candidate;
use site::Site;
use subject::Subject;

pub struct Context<'a> {
    pub migrations: &'a [&'a Migration],
    /// Empty means every resource.
    pub targets: &'a [Target],
    pub ignores: &'a [&'a Ignore],
    pub evidence: &'a Evidence<'a>,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct Plan {
    pub findings: Vec<Finding>,
    pub ruled_out: Vec<RuledOut>,
    pub ignored: Vec<Ignored>,
    pub input_uses: Vec<InputUse>,
    pub patch: Patch,
    pub probes: Vec<Probe>,
}

pub fn examine(state: &State, context: &Context, reviewer: &mut dyn Reviewer) -> Result<Plan> {
    let mut examiner = Examiner {
        state,
        context,
        reviewer,
        secrets: KnownSecrets::of(state),
        plan: Plan::default(),
        lines: Lines::new(state.text),
    };
    for (resource_number, resource) in state.resources.iter().enumerate() {
        if !context.migrations.iter().any(|migration| migration.selector.takes_resource(resource)) {
            continue;
        }
        for (number, instance) in resource.instances(state.text)?.iter().enumerate() {
            let patched =
                examiner.instance(resource, instance).with_context(|| instance.address.to_string())?;
            if let Some(object) = patched {
                examiner.plan.patch.replace(
                    (resource_number, number),
                    instance.node.span_in(state.text),
                    object.text,
                );
            }
        }
    }
    Ok(examiner.plan)
}

struct Examiner<'a> {
    state: &'a State<'a>,
    context: &'a Context<'a>,
    reviewer: &'a mut dyn Reviewer,
    secrets: KnownSecrets,
    plan: Plan,
    lines: Lines<'a>,
}

impl Examiner<'_> {
    /// The instance after all migrations, if they changed it.
    fn instance(&mut self, resource: &Resource, instance: &Instance) -> Result<Option<Object>> {
        let Context { migrations, targets, .. } = self.context;
        let is_targeted =
            targets.is_empty() || targets.iter().any(|target| target.covers(&instance.address.instance));
        let takes = |m: &&&Migration| {
            m.selector.takes_resource(resource) && m.selector.takes_provider(&instance.provider)
        };
        let mut migrations = migrations.iter().filter(takes).peekable();
        if !is_targeted || migrations.peek().is_none() {
            return Ok(None);
        }
        let mut subject = Subject::new(self.state, resource, instance, self.context.evidence, &self.secrets)?;
        for migration in migrations {
            self.migrate(migration, &mut subject)
                .with_context(|| format!("migration {}", migration.about.id))?;
        }
        Ok(Some(subject.object).filter(|object| object.text != instance.node.text()))
    }

    fn detect(&self, migration: &Migration, subject: &Subject) -> Result<detect::Detected> {
        detect::detect(&Site::new(migration, subject, self.context, self.reviewer.inputs()))
    }

    fn migrate(&mut self, migration: &Migration, subject: &mut Subject) -> Result<()> {
        let address = &subject.instance.address;
        let candidates = loop {
            let detected = self.detect(migration, subject)?;
            let line = if detected.matches.is_empty() { 0 } else { self.lines.of(subject.instance.node) };
            let mut candidates = findings::group(detected.matches, migration, subject, line);
            if let Some(ignore) = self
                .context
                .ignores
                .iter()
                .find(|ignore| ignore.covers(&migration.about.id, &address.instance))
            {
                let ignored = |Candidate { finding, .. }| Ignored {
                    migration: finding.migration,
                    address: finding.address,
                    reason: ignore.reason.clone(),
                    expires: ignore.expires,
                };
                self.plan.ignored.extend(candidates.into_iter().map(ignored));
                return Ok(());
            }
            if self.review(subject, &mut candidates)? {
                let id = &migration.about.id;
                let ruled_out =
                    |because| RuledOut { migration: id.clone(), address: address.clone(), because };
                self.plan.ruled_out.extend(detected.ruled_out.into_iter().map(ruled_out));
                detected.secrets.into_iter().for_each(|secrets| subject.secrets = secrets);
                break candidates;
            }
        };
        let (mut edits, mut matches_left) = (Vec::new(), 0);
        for candidate in candidates {
            if candidate.finding.outcome == Outcome::Planned && candidate.finding.has_all_inputs() {
                self.plan.probes.extend(Probe::all(
                    self.plan.findings.len(),
                    &candidate.edits,
                    &subject.object,
                ));
                edits.extend(candidate.edits);
                subject.tainted.extend(candidate.tainted);
            } else {
                matches_left += candidate.matches;
            }
            if candidate.finding.left.as_ref().is_none_or(|left| left.reason != LeftReason::Declined) {
                self.plan.input_uses.extend(candidate.uses);
            }
            self.plan.findings.push(candidate.finding);
        }
        if !edits.is_empty() {
            subject.object = subject.edited(&edits)?;
            let converges = self.detect(migration, subject)?.matches.len() <= matches_left;
            ensure!(converges, "it does not converge: a second run would change the state again");
        }
        Ok(())
    }

    /// Settles each candidate's outcome. False if the reviewer has new inputs and wants to start over.
    fn review(&mut self, subject: &Subject, candidates: &mut [Candidate]) -> Result<bool> {
        for Candidate { finding, edits, uses, .. } in candidates {
            // Tried first, so that nobody is offered a patch that the state cannot hold.
            if finding.left.is_none()
                && let Err(error) = subject.edited(edits)
            {
                finding.leave(Left::new(LeftReason::Held, error.downcast::<Refusal>()?));
            }
            match self.reviewer.review(finding, uses)? {
                Decision::Reconsider => return Ok(false),
                Decision::Leave(left) if finding.left.is_none() => finding.leave(left),
                _ => {}
            }
        }
        Ok(true)
    }
}
