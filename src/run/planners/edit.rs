//! The planner of `set`, `unset` and `adopt`.

use anyhow::{Result, bail, ensure};

use crate::address::AddressPattern;
use crate::base::count;
use crate::json::Path;
use crate::model::Operation;
use crate::plan::{AssignStats, Details, EditRequest, Proposal, Selection, ValueArg};
use crate::run::saved_plan::SavedCommand;
use crate::run::{ChangeSet, Loaded, Planner, SavedPlan};

/// The planner that makes one edit in each instance that an address covers.
pub struct EditPlanner {
    request: EditRequest,
    address: AddressPattern,
}

impl EditPlanner {
    pub fn new(request: EditRequest, address: &str) -> Self {
        EditPlanner { request, address: AddressPattern::new(address) }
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

impl Planner for EditPlanner {
    fn operation(&self) -> Operation {
        self.request.operation()
    }

    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal> {
        loaded.with_state(std::slice::from_ref(&self.address), |state, evidence| {
            let (proposal, stats) = self.request.plan(state, &Selection::Pattern(&self.address), evidence)?;
            Ok(Proposal { details: Details::Edit(stats), ..proposal })
        })
    }

    fn check(&self, changes: &mut ChangeSet) -> Result<()> {
        let AssignStats { reached, missed, reason, .. } = EditPlanner::stats(changes);
        if reached > 0 && missed > 0 {
            changes.warnings.push(format!("passed over {} without this path", count(missed, "instance")));
        }
        changes.check_is_complete()?;
        changes.check_targets(std::slice::from_ref(&self.address), "the address")?;
        if matches!(self.request, EditRequest::Assign(_)) && reached == 0 && !changes.has_errors() {
            bail!(reason.map_or("the address has only deposed objects".into(), |(_, reason)| reason));
        }
        Ok(())
    }

    fn save(&self, changes: &ChangeSet, plan: &mut SavedPlan) -> Result<()> {
        const SECRET_PATH: &str = "no plan was saved, because the path holds a key that is a secret";
        let mut command = SavedCommand { name: self.operation().name().into(), ..SavedCommand::default() };
        match &self.request {
            EditRequest::Adopt(paths) => {
                let mut shown = changes.findings().flat_map(|finding| &finding.changes);
                ensure!(
                    paths.iter().all(|path| path.0.len() == 1)
                        || !shown.any(|change| change.path.has_masked_key()),
                    SECRET_PATH
                );
                command.paths = paths.iter().map(Path::to_string).collect();
            }
            EditRequest::Assign(assignment) => {
                let recorded = EditPlanner::stats(changes).recorded;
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
