//! The proposer of `adopt`, which first imports what only an `import` block brings.

use std::collections::HashSet;

use anyhow::Result;

use super::{Action, ScratchImporter, Step, Subject, propose_actions};
use crate::commands::edit::{EditProposer, Objects, ValueEdit};
use crate::commands::saved_plan::ReviewedEdits;
use crate::commands::{Replayable, Request};
use crate::evidence::ResourceChange;
use crate::model::Proposal;
use crate::run::{ChangeSet, Loaded, Profile, Proposer, RunOptions, match_targets};
use crate::state::State;
use crate::terraform::Import;

/// The proposer that stores planned values. An object needs an entry for that, so one that has none yet is imported.
pub struct AdoptProposer {
    request: Request,
    edit: Box<dyn Replayable>,
}

impl AdoptProposer {
    pub fn boxed(request: &Request) -> Result<Box<dyn Replayable>> {
        Ok(Box::new(AdoptProposer { request: request.clone(), edit: EditProposer::boxed(request)? }))
    }

    fn propose_for(&self, loaded: &mut Loaded, reviewed: Option<&ReviewedEdits>) -> Result<Proposal> {
        let (Loaded { handle, options, ui, snapshot, .. }, (edit, address)) =
            (&*loaded, ValueEdit::of(&self.request)?);
        let (handle, options, ui, snapshot, mut has_imports) = (*handle, *options, *ui, *snapshot, false);
        let targets = if reviewed.is_some() { &[] } else { std::slice::from_ref(&address) };
        let proposal = loaded.with_state(targets, |state, evidence| {
            let stored = HashSet::<_>::from_iter(state.instances().map(|(_, entry)| entry.address()));
            let is_wanted = |planned: &&ResourceChange| {
                planned.is_replaced_import()
                    && !stored.contains(&planned.address)
                    && address.covers(planned.address.instance.to_string())
            };
            let imports = Vec::from_iter(
                evidence.plan.iter().flat_map(|plan| &plan.changes).filter(is_wanted).map(Import::declared),
            );
            if imports.is_empty() {
                let objects =
                    reviewed.map_or(Objects::Pattern(&address), |edits| Objects::Listed(edits.objects()));
                let (proposal, stats) = edit.propose(state, &objects, evidence)?;
                return Ok(proposal.with_details(stats));
            }
            has_imports = true;
            let actions = [Action::Import(imports), Action::of(&self.request)?];
            let subject = Subject { state, evidence, location: &handle.location };
            let importer = ScratchImporter::new(&[handle], options, ui);
            Ok(propose_actions(&[subject], &actions.each_ref().map(Step::alone), &importer)?
                .proposals
                .remove(0))
        })?;
        if has_imports {
            *loaded.targets =
                match_targets(&State::parse(&proposal.patch.result(&snapshot.bytes)?)?, targets);
        }
        Ok(proposal)
    }
}

impl Proposer for AdoptProposer {
    fn profile(&self) -> Profile<'_> {
        self.edit.profile()
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        self.propose_for(loaded, None)
    }

    fn check(&self, changes: &mut ChangeSet, options: &RunOptions) -> Result<()> {
        self.edit.check(changes, options)
    }
}

impl Replayable for AdoptProposer {
    fn request(&self, changes: &ChangeSet) -> Result<Request> {
        self.edit.request(changes)
    }

    fn propose_again(&self, loaded: &mut Loaded, reviewed: &ReviewedEdits) -> Result<Proposal> {
        self.propose_for(loaded, Some(reviewed))
    }
}
