//! The proposer for an edit that the user names: `set`, `unset`, `adopt` and `edit`.

mod adopt;
mod assign;
mod instance_draft;
mod locate;
mod rewrite;
pub mod sheet;
mod stats;
mod types;
mod value;

use anyhow::{Context as _, Result, bail};
use assign::Assignment;
pub use instance_draft::InstanceDraft;
pub use locate::{absence, resolve};
use serde_json::Value;
pub use stats::{AssignStats, RecordedEdit};
use value::ValueArg;

use crate::address::{AddressPattern, ObjectAddress};
use crate::base::distinct;
use crate::commands::Request;
use crate::evidence::Evidence;
use crate::json::{Lines, Path};
use crate::model::{Expectation, Finding, Operation, OperationKind, Proposal};
use crate::redact::{Change, KnownSecrets, MaskedAddresses};
use crate::state::{Draft, Edit, EditAction, State};

pub const SET: Operation = Operation::new("set", OperationKind::Edit);
pub const UNSET: Operation = Operation::new("unset", OperationKind::Edit);
pub const EDIT: Operation = Operation::new("edit", OperationKind::Edit);
pub const ADOPT: Operation = Operation::new("adopt", OperationKind::Edit).running_terraform();

/// An edit of attributes, which is made in each selected instance.
pub enum ValueEdit {
    /// The paths to adopt. With none, those that force the replacement.
    Adopt(Vec<Path>),
    Assign(Assignment),
    /// All attributes as the user has left them in an editor, with the masks still in them.
    Rewrite(Value),
}

/// The objects to which an [`ValueEdit`] applies.
pub enum Objects<'a> {
    /// The objects that a pattern covers. A deposed one counts only if its value is expected.
    Pattern(&'a AddressPattern),
    /// Exactly the objects that a saved plan lists.
    Listed(MaskedAddresses),
}

impl ValueEdit {
    /// The edit that a request of `set`, `unset` or `adopt` asks for, and its address.
    pub fn of(request: &Request) -> Result<(Self, AddressPattern)> {
        let (address, rest) = request.arguments.split_first().ok_or_else(|| request.misfit())?;
        let (address, path) =
            (AddressPattern::new(address), |text: &String| Path::parse(text).context("PATH"));
        let parse = |text: &str| ValueArg::parse(text, request.has("json"));
        let (target, value) = match (request.operation, rest, &request.secret) {
            (ADOPT, paths, _) => {
                return Ok((ValueEdit::Adopt(paths.iter().map(path).collect::<Result<_>>()?), address));
            }
            (UNSET, [target], _) => (target, None),
            (SET, [target, value], _) => (target, Some(parse(value))),
            (SET, [target], Some(secret)) => (target, Some(parse(secret))),
            _ => bail!(request.misfit()),
        };
        let expected =
            request.values("expect").into_iter().map(|text| parse(text).context("the expected value"));
        let assignment = Assignment {
            path: path(target)?,
            value: value.transpose().context("VALUE")?,
            expected: expected.collect::<Result<_>>()?,
            creates: request.has("create"),
            is_secret: request.has("sensitive"),
            came_hidden: request.secret.is_some(),
        };
        Ok((ValueEdit::Assign(assignment), address))
    }

    pub fn operation(&self) -> Operation {
        match self {
            ValueEdit::Adopt(_) => ADOPT,
            ValueEdit::Assign(Assignment { value: Some(_), .. }) => SET,
            ValueEdit::Assign(_) => UNSET,
            ValueEdit::Rewrite(_) => EDIT,
        }
    }

    pub fn propose(
        &self,
        state: &State,
        selection: &Objects,
        evidence: &Evidence,
    ) -> Result<(Proposal, AssignStats)> {
        let (mut proposal, draft, stats) =
            self.draft(state, selection, evidence, matches!(selection, Objects::Listed(_)))?;
        proposal.patch.finish(state, &draft)?;
        Ok((proposal, stats))
    }

    /// The same as [`ValueEdit::propose`], but the edits are not in the proposal's patch yet. `is_reviewed` says
    /// that a saved plan has shown them.
    pub fn draft(
        &self,
        state: &State,
        selection: &Objects,
        evidence: &Evidence,
        is_reviewed: bool,
    ) -> Result<(Proposal, Draft, AssignStats)> {
        let (mut proposal, mut stats, mut edited) =
            (Proposal::default(), AssignStats::default(), Draft::default());
        let lines = Lines::new(state.text);
        let takes_deposed = matches!(self, ValueEdit::Assign(assignment) if !assignment.expected.is_empty());
        let is_selected = |address: &ObjectAddress| match selection {
            Objects::Pattern(pattern) => {
                (address.deposed.is_none() || takes_deposed) && pattern.covers(&address.instance)
            }
            Objects::Listed(addresses) => addresses.names(&address.to_string(), || KnownSecrets::of(state)),
        };
        for (number, instance) in state.instances().filter(|(_, instance)| is_selected(&instance.address())) {
            let mut edit = || -> Result<()> {
                let mut draft = InstanceDraft::new(state, instance, evidence, &KnownSecrets::default())?;
                let edits = outermost(match self {
                    ValueEdit::Adopt(paths) => adopt::edits(&mut draft, paths, &mut proposal.warnings)?,
                    ValueEdit::Assign(assignment) => {
                        assignment.edits(&mut draft, &mut stats, &mut proposal.warnings, is_reviewed)?
                    }
                    ValueEdit::Rewrite(edited) => rewrite::edits(&mut draft, edited, &mut proposal.warnings)?,
                });
                if !edits.is_empty() {
                    let text = match self {
                        ValueEdit::Adopt(_) => adopt::text_after(&draft, &edits)?,
                        ValueEdit::Assign(_) => draft.marked(draft.edited(&edits)?, &[])?.text,
                        ValueEdit::Rewrite(_) => rewrite::text_after(&draft, &edits)?,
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
            ValueEdit::Rewrite(_) => ("Edit the attributes", NEXT.into()),
        };
        Finding {
            line,
            declaration: draft.declaration(),
            changes: changes(draft, edits, matches!(self, ValueEdit::Rewrite(_))),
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

fn changes(draft: &InstanceDraft, edits: &[Edit], is_from_editor: bool) -> Vec<Change> {
    let redactor = draft.redactor();
    let change = |edit: &Edit| match &edit.action {
        EditAction::Set(value) if is_from_editor => redactor.change_in_editor(&edit.path, value),
        EditAction::Set(value) => redactor.change(&edit.path, value, false),
        _ => redactor.removal(&edit.path),
    };
    edits.iter().map(change).collect()
}
