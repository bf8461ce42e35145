//! The planner of `list`, which only reads.

use anyhow::Result;

use crate::model::Operation;
use crate::plan::{Proposal, Query, Viewer, match_targets};
use crate::run::{ChangeSet, Loaded, Planner};
use crate::state::State;

/// The planner that finds the instances of a [`Query`].
pub struct ListPlanner(pub Query);

impl Planner for ListPlanner {
    fn operation(&self) -> Operation {
        Operation::List
    }

    fn plan(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let text = State::decode(&loaded.snapshot.bytes)?;
        let state = State::parse(&text)?;
        let (rows, warning) = self
            .0
            .run(&state, || Ok(Viewer::new(&state, loaded.options.evidence.about_secrets(loaded.handle)?)))?;
        *loaded.targets = match_targets(&state, &self.0.targets);
        Ok(Proposal { rows, warnings: Vec::from_iter(warning), ..Proposal::default() })
    }

    fn check(&self, changes: &mut ChangeSet) -> Result<()> {
        changes.check_is_complete()?;
        changes.check_targets(&self.0.targets, "--target")
    }
}
