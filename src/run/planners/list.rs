//! The planner of `list`, which only reads.

use anyhow::Result;

use crate::model::Operation;
use crate::plan::{Details, Proposal, Query, Viewer, match_targets};
use crate::run::{ChangeSet, Loaded, Planner};

/// The planner that finds the instances of a [`Query`].
pub struct ListPlanner(pub Query);

impl Planner for ListPlanner {
    fn operation(&self) -> Operation {
        Operation::List
    }

    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal> {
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
