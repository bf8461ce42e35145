//! The proposer for an edit that the user names: `set`, `unset` and `adopt`.

mod adopt;
mod assign;
mod instance_draft;
mod locate;
mod stats;
mod types;
mod value;

use std::collections::HashSet;

use anyhow::{Context as _, Result};
pub use assign::Assignment;
pub use instance_draft::InstanceDraft;
pub use locate::{absence, resolve};
pub use stats::{AssignStats, RecordedEdit};
pub use value::ValueArg;

use crate::address::{AddressPattern, ObjectAddress};
use crate::base::distinct;
use crate::evidence::Evidence;
use crate::json::{Lines, Path};
use crate::model::{Expectation, Finding, Operation, Proposal};
use crate::redact::{Change, KnownSecrets};
use crate::state::{Action, Draft, Edit, State};

/// An edit of attributes, which is made in each selected instance.
pub enum ValueEdit {
    /// With no path, those that force the replacement.
    Adopt(Vec<Path>),
    Assign(Assignment),
}

/// The objects to which an [`ValueEdit`] applies.
pub enum Objects<'a> {
    /// Those that a pattern covers. A deposed one counts only if its value is expected.
    Pattern(&'a AddressPattern),
    /// Exactly those that a saved plan lists.
    Listed(HashSet<String>),
}

impl ValueEdit {
    pub fn operation(&self) -> Operation {
        match self {
            ValueEdit::Adopt(_) => Operation::Adopt,
            ValueEdit::Assign(Assignment { value: Some(_), .. }) => Operation::Set,
            ValueEdit::Assign(_) => Operation::Unset,
        }
    }

    pub fn propose(
        &self,
        state: &State,
        selection: &Objects,
        evidence: &Evidence,
    ) -> Result<(Proposal, AssignStats)> {
        let (mut proposal, draft, stats) = self.draft(state, selection, evidence)?;
        proposal.patch.finish(state, &draft)?;
        Ok((proposal, stats))
    }

    /// The same as [`ValueEdit::plan`], but the edits are not in the proposal's patch yet.
    pub fn draft(
        &self,
        state: &State,
        selection: &Objects,
        evidence: &Evidence,
    ) -> Result<(Proposal, Draft, AssignStats)> {
        let (mut proposal, mut stats, mut edited) =
            (Proposal::default(), AssignStats::default(), Draft::default());
        let lines = Lines::new(state.text);
        let takes_deposed = matches!(self, ValueEdit::Assign(assignment) if !assignment.expected.is_empty());
        let is_selected = |address: &ObjectAddress| match selection {
            Objects::Pattern(pattern) => {
                (address.deposed.is_none() || takes_deposed) && pattern.covers(&address.instance)
            }
            Objects::Listed(addresses) => addresses.contains(&address.to_string()),
        };
        for (number, instance) in state.instances().filter(|(_, instance)| is_selected(&instance.address())) {
            let mut edit = || -> Result<()> {
                let mut draft = InstanceDraft::new(state, instance, evidence, &KnownSecrets::default())?;
                let edits = outermost(match self {
                    ValueEdit::Adopt(paths) => adopt::edits(&mut draft, paths, &mut proposal.warnings)?,
                    ValueEdit::Assign(assignment) => {
                        assignment.edits(&mut draft, &mut stats, &mut proposal.warnings)?
                    }
                });
                if !edits.is_empty() {
                    let text = match self {
                        ValueEdit::Adopt(_) => adopt::text_after(&draft, &edits)?,
                        ValueEdit::Assign(_) => draft.marked(draft.edited(&edits)?, &[])?.text,
                    };
                    edited.replace_instance(number, instance, &text);
                    proposal.add(self.finding(&draft, &edits, lines.of(instance.offset())))?;
                }
                Ok(())
            };
            edit().with_context(|| instance.address().to_string())?;
        }
        evidence.check_limits()?;
        proposal.warnings = distinct(proposal.warnings);
        Ok((proposal, edited, stats))
    }

    fn finding(&self, draft: &InstanceDraft, edits: &[Edit], line: usize) -> Finding {
        const NEXT: &str = "Run `terraform plan`. The edit changes the state only, and no real object.";
        let (summary, next) = match self {
            ValueEdit::Adopt(_) => {
                let warning = adopt::warning(draft, edits).map(|warning| warning + "\n");
                ("Take the planned value as the real one", warning.unwrap_or_default() + adopt::NEXT)
            }
            ValueEdit::Assign(Assignment { value: Some(_), .. }) => ("Set a value", NEXT.into()),
            ValueEdit::Assign(_) => ("Remove a value", NEXT.into()),
        };
        Finding {
            line,
            declaration: draft.declaration(),
            changes: changes(draft, edits),
            next,
            expectations: edits.iter().map(|edit| Expectation::of(edit, &draft.object)).collect(),
            ..Finding::of_command(self.operation(), summary.into(), draft.address.clone(), &draft.secrets())
        }
    }
}

/// The edits without those that lie within another.
fn outermost(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_by(|a, b| a.path.cmp(&b.path));
    edits.dedup_by(|inner, outer| inner.path.starts_with(&outer.path));
    edits
}

/// The text that `adopt` would give an instance. `None` if it has the planned values already.
pub fn adopted(draft: &mut InstanceDraft, paths: &[Path]) -> Result<Option<String>> {
    let edits = outermost(adopt::edits(draft, paths, &mut Vec::new())?);
    if edits.is_empty() { Ok(None) } else { adopt::text_after(draft, &edits).map(Some) }
}

fn changes(draft: &InstanceDraft, edits: &[Edit]) -> Vec<Change> {
    let redactor = draft.redactor();
    let change = |edit: &Edit| match &edit.action {
        Action::Set(value) => redactor.change(&edit.path, value, false),
        _ => redactor.removal(&edit.path),
    };
    edits.iter().map(change).collect()
}
