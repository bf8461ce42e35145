//! An edit that the user names, as a finding like any other.

mod adopt;
mod assign;
mod locate;
mod types;

use anyhow::{Context as _, Result};

pub use assign::{Assignment, Given, Sample};

use super::findings::distinct;
use super::patch::Layer;
use super::subject::Subject;
use super::{Context, Plan, Probe};
use crate::json::{Lines, Path};
use crate::migration::Effect;
use crate::report::{Change, Finding, KnownSecrets, Outcome, Verdict};
use crate::state::{Action, Edit, State};

pub enum OneOff {
    /// With no path, those that force the replacement.
    Adopt(Vec<Path>),
    Assign(Assignment),
}

/// How the instances at the address fared with an [`Assignment`].
#[derive(Default)]
pub struct Tally {
    /// Those that are edited, or are as wanted already.
    pub reached: usize,
    /// Those that lack the path.
    pub missed: usize,
    /// Why an instance was passed over. One that has the path with another value says more than one without it.
    pub reason: Option<(bool, String)>,
    /// One for each resource type.
    pub samples: Vec<Sample>,
}

impl Tally {
    pub fn merge(&mut self, other: Tally) {
        (self.reached, self.missed) = (self.reached + other.reached, self.missed + other.missed);
        if other.reason.as_ref().map(|(has_path, _)| has_path)
            > self.reason.as_ref().map(|(has_path, _)| has_path)
        {
            self.reason = other.reason;
        }
        for sample in other.samples {
            match self.samples.iter_mut().find(|known| known.kind == sample.kind) {
                Some(known) => {
                    known.is_secret |= sample.is_secret;
                    known.has_secret_path |= sample.has_secret_path;
                    known.repeats |= sample.repeats;
                    known.length = known.length.filter(|_| known.length == sample.length);
                }
                None => self.samples.push(sample),
            }
        }
    }
}

impl OneOff {
    /// What stands in place of a migration's id, its summary and its next step.
    fn wording(&self) -> (&'static str, &'static str, &'static str) {
        const NEXT: &str = "Run `terraform plan`. The edit changes the state only, and no real object.";
        match self {
            OneOff::Adopt(_) => ("adopt", "Take the planned value as the real one", adopt::NEXT),
            OneOff::Assign(Assignment { value: Some(_), .. }) => ("set", "Set a value", NEXT),
            OneOff::Assign(_) => ("unset", "Remove a value", NEXT),
        }
    }

    /// Edits each instance that the context's targets cover. A deposed one counts only if its value is expected.
    pub fn examine(&self, state: &State, context: &Context) -> Result<Plan> {
        let (mut plan, mut layer) = (Plan::default(), Layer::default());
        let lines = Lines::new(state.text);
        let secrets = match self {
            OneOff::Assign(Assignment { is_saved: true, .. }) => KnownSecrets::default().with_all_of(state),
            _ => KnownSecrets::of(state),
        };
        let takes_deposed =
            matches!(self, OneOff::Assign(Assignment { expected, .. }) if !expected.is_empty());
        for (number, instance) in state.instances() {
            let address = instance.address();
            if (address.deposed.is_some() && !takes_deposed)
                || !context.targets.iter().any(|target| target.covers(state, &address.instance))
            {
                continue;
            }
            let mut edit = || -> Result<()> {
                let mut subject = Subject::new(state, instance, context.evidence, &secrets)?;
                let mut edits = match self {
                    OneOff::Adopt(paths) => adopt::edits(&mut subject, paths, &mut plan.warnings)?,
                    OneOff::Assign(assignment) => assignment.edits(&mut subject, &mut plan)?,
                };
                edits.sort_by(|a, b| a.path.cmp(&b.path));
                edits.dedup_by(|inner, outer| inner.path.starts_with(&outer.path));
                if !edits.is_empty() {
                    let marks =
                        if let OneOff::Adopt(_) = self { subject.planned_marks(&edits) } else { Vec::new() };
                    let edited = subject.marked(subject.edited(&edits)?, &marks)?;
                    layer.replace_instance(number, instance, edited.text);
                    plan.probes.extend(
                        edits
                            .iter()
                            .map(|edit| Probe::of(edit, &subject.object).of_finding(plan.findings.len())),
                    );
                    let mut finding = self.finding(&subject, &edits, lines.of(instance.offset()));
                    finding.mask_keys(&secrets);
                    plan.findings.push(finding);
                }
                Ok(())
            };
            edit().with_context(|| address.to_string())?;
        }
        plan.patch.finish(state, layer)?;
        plan.warnings = distinct(plan.warnings.into_iter());
        Ok(plan)
    }

    fn finding(&self, subject: &Subject, edits: &[Edit], line: usize) -> Finding {
        let (name, summary, next) = self.wording();
        let warning = matches!(self, OneOff::Adopt(_)).then(|| adopt::warning(subject, edits)).flatten();
        Finding {
            migration: name.into(),
            revision: 1,
            summary: summary.into(),
            address: subject.address.clone(),
            line,
            configuration: subject.declaration(),
            verdict: Verdict::Confirmed,
            only_when_named: false,
            because: "you named it".into(),
            effect: Effect::Unknown,
            changes: changes(subject, edits),
            next: warning.map_or(next.into(), |warning| format!("{warning}\n{next}")),
            commands: Vec::new(),
            inputs: Vec::new(),
            outcome: Outcome::Planned,
            left: None,
            verified: None,
            exact: None,
        }
    }
}

fn changes(subject: &Subject, edits: &[Edit]) -> Vec<Change> {
    let veil = subject.veil();
    let change = |edit: &Edit| match &edit.action {
        Action::Set(value) => veil.change(&edit.path, value, false),
        _ => veil.removal(&edit.path),
    };
    edits.iter().map(change).collect()
}
