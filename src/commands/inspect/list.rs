//! The proposer of `list`, which only reads.

use anyhow::Result;

use super::logic::{Query, Viewer};
use crate::model::{Details, Operation, Proposal};
use crate::run::{ChangeSet, Loaded, Proposer, match_targets};

/// The proposer that finds the instances of a [`Query`].
pub struct ListProposer(pub Query);

impl Proposer for ListProposer {
    fn operation(&self) -> Operation {
        Operation::List
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let state = loaded.state.get()?;
        let (rows, unjudged) = self
            .0
            .run(state, || Ok(Viewer::new(state, loaded.options.evidence.about_secrets(loaded.handle)?)))?;
        *loaded.targets = match_targets(state, &self.0.targets);
        Ok(Proposal { details: Details::Listing { rows, unjudged }, ..Proposal::default() })
    }

    fn check(&self, changes: &mut ChangeSet) -> Result<()> {
        // In a search, it is usual for some states to have no such instance.
        let reasons: Option<Vec<_>> = changes
            .states
            .iter()
            .map(|state| match &state.proposal.details {
                Details::Listing { unjudged, .. } => unjudged.as_ref(),
                _ => None,
            })
            .collect();
        let warning = reasons
            .and_then(|all| Some(format!("--where cannot be judged for any instance: {}", all.first()?)));
        changes.warnings.extend(warning);
        changes.check_is_complete()?;
        changes.check_targets(&self.0.targets, "--target")
    }
}
