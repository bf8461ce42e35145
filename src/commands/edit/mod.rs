//! The proposer of `set`, `unset` and `adopt`. That of `edit` is beside it.

mod in_editor;
mod logic;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail, ensure};
pub use in_editor::EditorProposer;
use logic::AssignStats;
pub use logic::{
    ADOPT, EDIT, InstanceDraft, Objects, RecordedEdit, SET, UNSET, ValueEdit, absence, adopted, resolve,
};

use super::saved_plan::ReviewedEdits;
use super::{Replayable, Request};
use crate::address::AddressPattern;
use crate::base::count;
use crate::model::Proposal;
use crate::run::{ChangeSet, Gathering, Loaded, Profile, Proposer, RunOptions};

/// The proposer that makes one edit in each instance that an address covers.
pub struct EditProposer {
    request: Request,
    edit: ValueEdit,
    address: AddressPattern,
}

impl EditProposer {
    pub fn boxed(request: &Request) -> Result<Box<dyn Replayable>> {
        let (edit, address) = ValueEdit::of(request)?;
        Ok(Box::new(EditProposer { request: request.clone(), edit, address }))
    }

    /// What the edit did in all the states that have been proposed for.
    pub fn stats(changes: &ChangeSet) -> AssignStats {
        let mut total = AssignStats::default();
        for stats in changes.states.iter().filter_map(|state| state.proposal.details::<AssignStats>()) {
            total.merge(stats.clone());
        }
        total
    }
}

impl Proposer for EditProposer {
    fn profile(&self) -> Profile<'_> {
        let gathering =
            if self.request.operation == ADOPT { Gathering::NeedsPlan } else { Gathering::SchemasAndProof };
        Profile { gathering, ..Profile::of(self.request.operation) }
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        loaded.with_state(std::slice::from_ref(&self.address), |state, evidence| {
            let (proposal, stats) = self.edit.propose(state, &Objects::Pattern(&self.address), evidence)?;
            Ok(proposal.with_details(stats))
        })
    }

    fn check(&self, changes: &mut ChangeSet, _: &RunOptions) -> Result<()> {
        let AssignStats { reached, missed, reason, .. } = EditProposer::stats(changes);
        if reached > 0 && missed > 0 {
            changes.warnings.push(format!("passed over {} without this path", count(missed, "instance")));
        }
        changes.check_is_complete()?;
        changes.check_targets(std::slice::from_ref(&self.address), "the address")?;
        if matches!(self.edit, ValueEdit::Assign(_)) && reached == 0 && !changes.has_errors() {
            bail!(reason.map_or("the address has only deposed objects".into(), |(_, reason)| reason));
        }
        Ok(())
    }
}

impl Replayable for EditProposer {
    fn request(&self, changes: &ChangeSet) -> Result<Request> {
        const SECRET_PATH: &str = "no plan was saved, because the path holds a key that is a secret";
        let (request, recorded) = (&self.request, EditProposer::stats(changes).recorded);
        if let ValueEdit::Adopt(paths) = &self.edit {
            let mut shown = changes.findings().flat_map(|finding| &finding.changes);
            let is_plain = paths.iter().all(|path| path.0.len() == 1);
            ensure!(is_plain || !shown.any(|change| change.path.has_masked_key()), SECRET_PATH);
            return Ok(request.clone());
        }
        ensure!(!recorded.is_empty(), "no plan was saved, because the edit reaches no instance");
        ensure!(recorded.iter().all(|edit| !edit.has_secret_path), SECRET_PATH);
        // The expected value is left out, since the plan lists the objects that had it.
        let is_secret = recorded.iter().any(|edit| edit.is_secret);
        Ok(Request::new(request.operation, request.arguments.iter().take(if is_secret { 2 } else { 3 }))
            .with_switch("json", request.has("json"))
            .with_switch("create", request.has("create"))
            .with_switch("sensitive", is_secret))
    }

    fn propose_again(&self, loaded: &mut Loaded, reviewed: &ReviewedEdits) -> Result<Proposal> {
        let objects = Objects::Listed(reviewed.objects());
        loaded.with_state(&[], |state, evidence| Ok(self.edit.propose(state, &objects, evidence)?.0))
    }
}

/// Whether a saved request is that of a `set` whose value was a secret, which the user must give again.
pub fn lacks_value(request: &Request) -> bool {
    request.operation == SET && request.arguments.len() == 2
}
