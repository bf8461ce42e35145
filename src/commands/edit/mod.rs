//! The proposer of `set`, `unset` and `adopt`.

mod logic;

use anyhow::{Result, bail, ensure};
pub use logic::{
    AssignStats, Assignment, InstanceDraft, Objects, RecordedEdit, ValueArg, ValueEdit, absence, adopted,
    resolve,
};

use super::saved_plan::{SavedCommand, SavedPlan};
use crate::address::AddressPattern;
use crate::base::count;
use crate::json::Path;
use crate::model::{Details, Operation, Proposal};
use crate::redact::MASK;
use crate::run::{ChangeSet, Loaded, Proposer};

/// The proposer that makes one edit in each instance that an address covers.
pub struct EditProposer {
    request: ValueEdit,
    address: AddressPattern,
}

impl EditProposer {
    pub fn new(request: ValueEdit, address: &str) -> Self {
        EditProposer { request, address: AddressPattern::new(address) }
    }

    /// What the edit did in all the states that have been planned for.
    pub fn stats(changes: &ChangeSet) -> AssignStats {
        let mut total = AssignStats::default();
        for state in &changes.states {
            if let Details::Edit(stats) = &state.proposal.details {
                total.merge(stats.clone());
            }
        }
        total
    }
}

impl Proposer for EditProposer {
    fn operation(&self) -> Operation {
        self.request.operation()
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        loaded.with_state(std::slice::from_ref(&self.address), |state, evidence| {
            let (proposal, stats) =
                self.request.propose(state, &Objects::Pattern(&self.address), evidence)?;
            Ok(Proposal { details: Details::Edit(stats), ..proposal })
        })
    }

    fn check(&self, changes: &mut ChangeSet) -> Result<()> {
        let AssignStats { reached, missed, reason, .. } = EditProposer::stats(changes);
        if reached > 0 && missed > 0 {
            changes.warnings.push(format!("passed over {} without this path", count(missed, "instance")));
        }
        changes.check_is_complete()?;
        changes.check_targets(std::slice::from_ref(&self.address), "the address")?;
        if matches!(self.request, ValueEdit::Assign(_)) && reached == 0 && !changes.has_errors() {
            bail!(reason.map_or("the address has only deposed objects".into(), |(_, reason)| reason));
        }
        Ok(())
    }

    fn save(&self, changes: &ChangeSet, plan: &mut SavedPlan) -> Result<()> {
        const SECRET_PATH: &str = "no plan was saved, because the path holds a key that is a secret";
        let mut command = SavedCommand { name: self.operation().name().into(), ..SavedCommand::default() };
        match &self.request {
            ValueEdit::Adopt(paths) => {
                let mut shown = changes.findings().flat_map(|finding| &finding.changes);
                ensure!(
                    paths.iter().all(|path| path.0.len() == 1)
                        || !shown.any(|change| change.path.contains(MASK)),
                    SECRET_PATH
                );
                command.paths = paths.iter().map(Path::to_string).collect();
            }
            ValueEdit::Assign(assignment) => {
                let recorded = EditProposer::stats(changes).recorded;
                ensure!(!recorded.is_empty(), "no plan was saved, because the edit reaches no instance");
                ensure!(recorded.iter().all(|edit| !edit.has_secret_path), SECRET_PATH);
                command.paths = vec![assignment.path.to_string()];
                command.create = assignment.creates;
                command.sensitive = recorded.iter().any(|edit| edit.is_secret);
                command.json = matches!(assignment.value, Some(ValueArg::Json(_)));
                command.value =
                    assignment.value.as_ref().filter(|_| !command.sensitive).map(|value| match value {
                        ValueArg::Text(text) | ValueArg::Content(text) => text.clone(),
                        ValueArg::Json(value) => value.to_string(),
                    });
            }
        }
        plan.set_command(command);
        Ok(())
    }
}
