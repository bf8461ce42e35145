//! An edit that the user names, as a finding like any other.

mod adopt;
mod assign;
mod locate;
mod types;

use anyhow::{Context as _, Result};

use super::draft::InstanceDraft;
use super::patch::Layer;
use super::{Context, Expectation, Plan};
use crate::base::distinct;
use crate::json::{Lines, Path};
use crate::migration::Effect;
use crate::redact::{Change, KnownSecrets};
use crate::report::{Finding, Outcome, Verdict};
use crate::state::{Action, Edit, State};

pub use assign::{Assignment, RecordedEdit, ValueArg};

pub enum OneOff {
    /// With no path, those that force the replacement.
    Adopt(Vec<Path>),
    Assign(Assignment),
}

/// How the instances at the address fared with an [`Assignment`].
#[derive(Default)]
pub struct AssignStats {
    /// Those that are edited, or are as wanted already.
    pub reached: usize,
    /// Those that lack the path.
    pub missed: usize,
    /// Why an instance was passed over. One that has the path with another value says more than one without it.
    pub reason: Option<(bool, String)>,
    /// One for each resource type.
    pub samples: Vec<RecordedEdit>,
}

impl AssignStats {
    pub fn merge(&mut self, other: AssignStats) {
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
                let mut draft = InstanceDraft::new(state, instance, context.evidence, &secrets)?;
                let mut edits = match self {
                    OneOff::Adopt(paths) => adopt::edits(&mut draft, paths, &mut plan.warnings)?,
                    OneOff::Assign(assignment) => assignment.edits(&mut draft, &mut plan)?,
                };
                edits.sort_by(|a, b| a.path.cmp(&b.path));
                edits.dedup_by(|inner, outer| inner.path.starts_with(&outer.path));
                if !edits.is_empty() {
                    let marks =
                        if let OneOff::Adopt(_) = self { draft.planned_marks(&edits) } else { Vec::new() };
                    let edited = draft.marked(draft.edited(&edits)?, &marks)?;
                    layer.replace_instance(number, instance, edited.text);
                    plan.expectations.extend(
                        edits
                            .iter()
                            .map(|edit| Expectation::of(edit, &draft.object).of_finding(plan.findings.len())),
                    );
                    let mut finding = self.finding(&draft, &edits, lines.of(instance.offset()));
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

    fn finding(&self, draft: &InstanceDraft, edits: &[Edit], line: usize) -> Finding {
        let (name, summary, next) = self.wording();
        let warning = matches!(self, OneOff::Adopt(_)).then(|| adopt::warning(draft, edits)).flatten();
        Finding {
            migration: name.into(),
            revision: 1,
            summary: summary.into(),
            address: draft.address.clone(),
            line,
            configuration: draft.declaration(),
            verdict: Verdict::Confirmed,
            only_when_named: false,
            because: "you named it".into(),
            effect: Effect::Unknown,
            changes: changes(draft, edits),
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

fn changes(draft: &InstanceDraft, edits: &[Edit]) -> Vec<Change> {
    let redactor = draft.redactor();
    let change = |edit: &Edit| match &edit.action {
        Action::Set(value) => redactor.change(&edit.path, value, false),
        _ => redactor.removal(&edit.path),
    };
    edits.iter().map(change).collect()
}
