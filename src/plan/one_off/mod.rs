//! An edit that the user names, as a finding like any other.

mod adopt;

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use super::subject::Subject;
use super::{Context, Plan, Probe, narrow};
use crate::json::{Lines, Path};
use crate::migration::Effect;
use crate::report::{Finding, KnownSecrets, Outcome, Verdict};
use crate::state::{Action, Edit, State};

pub enum OneOff {
    /// With no path, those that force the replacement.
    Adopt(Vec<Path>),
}

impl OneOff {
    /// It stands in place of a migration's id.
    pub fn name(&self) -> &'static str {
        match self {
            OneOff::Adopt(_) => "adopt",
        }
    }

    /// The summary and the next step.
    fn wording(&self) -> (&'static str, &'static str) {
        match self {
            OneOff::Adopt(_) => ("Take the planned value as the real one", adopt::NEXT),
        }
    }

    /// Edits each current instance that the context's targets cover.
    pub fn examine(&self, state: &State, context: &Context) -> Result<Plan> {
        let (mut plan, mut lines, secrets) =
            (Plan::default(), Lines::new(state.text), KnownSecrets::of(state));
        for (resource_number, resource) in state.resources.iter().enumerate() {
            for (number, instance) in resource.instances(state.text)?.iter().enumerate() {
                let address = &instance.address;
                if address.deposed.is_some()
                    || !context.targets.iter().any(|target| target.covers(&address.instance))
                {
                    continue;
                }
                let subject = Subject::new(state, resource, instance, context.evidence, &secrets)?;
                let edits = self.edits(&subject).with_context(|| address.to_string())?;
                if edits.is_empty() {
                    continue;
                }
                let edited = subject.edited(&edits).with_context(|| address.to_string())?;
                plan.patch.replace((resource_number, number), instance.node.span_in(state.text), edited.text);
                plan.probes.extend(Probe::all(plan.findings.len(), &edits, &subject.object));
                plan.findings.push(self.finding(&subject, &edits, lines.of(instance.node)));
            }
        }
        Ok(plan)
    }

    fn edits(&self, subject: &Subject) -> Result<Vec<Edit>> {
        let mut edits = match self {
            OneOff::Adopt(paths) => adopt::edits(subject, paths)?,
        };
        edits.sort_by(|a, b| a.path.cmp(&b.path));
        edits.dedup_by(|inner, outer| inner.path.starts_with(&outer.path));
        Ok(edits)
    }

    fn finding(&self, subject: &Subject, edits: &[Edit], line: usize) -> Finding {
        let (veil, (summary, next)) = (subject.veil(Vec::new()), self.wording());
        let change = |edit: &Edit| match &edit.action {
            Action::Set(value) => veil.change(&edit.path, value, false),
            _ => veil.removal(&edit.path),
        };
        Finding {
            migration: self.name().into(),
            revision: 1,
            summary: summary.into(),
            address: subject.instance.address.clone(),
            line,
            configuration: subject.declaration(),
            verdict: Verdict::Confirmed,
            because: "you named it".into(),
            effect: Effect::Unknown,
            changes: edits.iter().map(change).collect(),
            next: next.into(),
            commands: Vec::new(),
            inputs: Vec::new(),
            outcome: Outcome::Planned,
            left: None,
            verified: None,
        }
    }
}

/// The smallest edits that give `path` the value `new`.
fn setting(subject: &Subject, path: &Path, new: &Value) -> Vec<Edit> {
    narrow(path, path.get(&subject.object.attributes), new, subject.object.is_flat())
}

/// Fails unless `root` has `path`, and then names the nearest that it has.
fn require(subject: &Subject, path: &Path, root: &Value, holder: &str) -> Result<()> {
    let known = (0..path.0.len())
        .map(|length| Path(path.0[..length].to_vec()))
        .rfind(|start| start.get(root).is_some());
    let start = known.unwrap_or_default();
    let hint = || {
        let veil = subject.veil(Vec::new());
        match (start.get(root), &path.0[start.0.len()]) {
            (Some(Value::Array(items)), _) => {
                format!("; {start} is a list of {}, as in {}", items.len(), start.child(0))
            }
            (Some(Value::Object(map)), crate::json::Step::Key(wrong)) => {
                let shown = map
                    .keys()
                    .filter(|key| veil.path(&start.child(key.as_str())) == start.child(key.as_str()));
                crate::text::suggestion(wrong, shown.map(String::as_str))
            }
            (Some(Value::Object(_)), _) => format!("; {start} is not a list"),
            _ => format!("; {start} has nothing in it"),
        }
    };
    ensure!(path.get(root).is_some(), "{holder} has no {path}{}", hint());
    Ok(())
}
