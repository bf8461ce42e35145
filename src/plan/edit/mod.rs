//! The planner for an edit that the user names: `set`, `unset` and `adopt`.

mod adopt;
mod assign;
pub(super) mod locate;
mod stats;
mod types;

use std::collections::HashSet;

use anyhow::{Context as _, Result};
pub use assign::{Assignment, ValueArg};
pub use stats::{AssignStats, RecordedEdit};

use super::instance_draft::InstanceDraft;
use super::{Expectation, Finding, Proposal};
use crate::address::{AddressPattern, ObjectAddress};
use crate::base::distinct;
use crate::evidence::Evidence;
use crate::json::{Lines, Path};
use crate::model::Operation;
use crate::redact::{Change, KnownSecrets};
use crate::state::{Draft, Edit, EditAction, State};

/// An edit of attributes, which is made in each selected instance.
pub enum EditRequest {
    /// With no path, those that force the replacement.
    Adopt(Vec<Path>),
    Assign(Assignment),
}

/// The objects to which an [`EditRequest`] applies.
pub enum Selection<'a> {
    /// Those that a pattern covers. A deposed one counts only if its value is expected.
    Pattern(&'a AddressPattern),
    /// Exactly those that a saved plan lists.
    Listed(HashSet<String>),
}

impl EditRequest {
    pub fn operation(&self) -> Operation {
        match self {
            EditRequest::Adopt(_) => Operation::Adopt,
            EditRequest::Assign(Assignment { value: Some(_), .. }) => Operation::Set,
            EditRequest::Assign(_) => Operation::Unset,
        }
    }

    pub fn plan(
        &self,
        state: &State,
        selection: &Selection,
        evidence: &Evidence,
    ) -> Result<(Proposal, AssignStats)> {
        let (mut proposal, draft, stats) = self.draft(state, selection, evidence)?;
        proposal.patch.finish(state, &draft)?;
        Ok((proposal, stats))
    }

    /// The same as [`EditRequest::plan`], but the edits are not in the proposal's patch yet.
    pub(super) fn draft(
        &self,
        state: &State,
        selection: &Selection,
        evidence: &Evidence,
    ) -> Result<(Proposal, Draft, AssignStats)> {
        let (mut proposal, mut stats, mut edited) =
            (Proposal::default(), AssignStats::default(), Draft::default());
        let lines = Lines::new(state.text);
        let takes_deposed =
            matches!(self, EditRequest::Assign(assignment) if !assignment.expected.is_empty());
        let is_selected = |address: &ObjectAddress| match selection {
            Selection::Pattern(pattern) => {
                (address.deposed.is_none() || takes_deposed) && pattern.covers(&address.instance)
            }
            Selection::Listed(addresses) => addresses.contains(&address.to_string()),
        };
        for (number, instance) in state.instances().filter(|(_, instance)| is_selected(&instance.address())) {
            let mut edit = || -> Result<()> {
                let mut draft = InstanceDraft::new(state, instance, evidence, &KnownSecrets::default())?;
                let edits = outermost(match self {
                    EditRequest::Adopt(paths) => adopt::edits(&mut draft, paths, &mut proposal.warnings)?,
                    EditRequest::Assign(assignment) => {
                        assignment.edits(&mut draft, &mut stats, &mut proposal.warnings)?
                    }
                });
                if !edits.is_empty() {
                    let text = match self {
                        EditRequest::Adopt(_) => adopt::text_after(&draft, &edits)?,
                        EditRequest::Assign(_) => draft.marked(draft.edited(&edits)?, &[])?.text,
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
            EditRequest::Adopt(_) => {
                let warning = adopt::warning(draft, edits).map(|warning| warning + "\n");
                ("Take the planned value as the real one", warning.unwrap_or_default() + adopt::NEXT)
            }
            EditRequest::Assign(Assignment { value: Some(_), .. }) => ("Set a value", NEXT.into()),
            EditRequest::Assign(_) => ("Remove a value", NEXT.into()),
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
pub(super) fn adopted(draft: &mut InstanceDraft, paths: &[Path]) -> Result<Option<String>> {
    let edits = outermost(adopt::edits(draft, paths, &mut Vec::new())?);
    if edits.is_empty() { Ok(None) } else { adopt::text_after(draft, &edits).map(Some) }
}

fn changes(draft: &InstanceDraft, edits: &[Edit]) -> Vec<Change> {
    let redactor = draft.redactor();
    let change = |edit: &Edit| match &edit.action {
        EditAction::Set(value) => redactor.change(&edit.path, value, false),
        _ => redactor.removal(&edit.path),
    };
    edits.iter().map(change).collect()
}
