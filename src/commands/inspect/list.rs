//! The proposer of `list`, which only reads.

use anyhow::Result;

use super::{Query, Row, Viewer};
use crate::model::{Operation, OperationKind, Proposal};
use crate::run::{ChangeSet, Loaded, Profile, Proposer, RunOptions, StateRun, match_targets};

/// The proposer that finds the instances of a [`Query`].
pub struct ListProposer(pub Query);

/// What `list` has found in one state.
struct Listed {
    rows: Vec<Row>,
    /// Why the condition could be judged for no instance, if so.
    unjudged: Option<String>,
}

/// The instances that `list` has found in a state.
pub fn rows_of(state: &StateRun) -> &[Row] {
    state.proposal.details::<Listed>().map_or(&[], |listed| &listed.rows)
}

impl Proposer for ListProposer {
    fn profile(&self) -> Profile<'_> {
        Profile::of(Operation::new("list", OperationKind::Look))
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        let state = loaded.state.get()?;
        let viewer = || Ok(Viewer::new(state, loaded.options.evidence.without_terraform(loaded.handle)?));
        let (rows, unjudged) = self.0.run(state, viewer)?;
        *loaded.targets = match_targets(state, &self.0.targets);
        Ok(Proposal::default().with_details(Listed { rows, unjudged }))
    }

    fn check(&self, changes: &mut ChangeSet, _: &RunOptions) -> Result<()> {
        // In a search, it is usual for some states to have no such instance.
        let listed = changes.states.iter().map(|state| state.proposal.details::<Listed>());
        let reasons: Option<Vec<_>> = listed.map(|listed| listed?.unjudged.as_ref()).collect();
        let warning = reasons
            .and_then(|all| Some(format!("--where cannot be judged for any instance: {}", all.first()?)));
        changes.warnings.extend(warning);
        changes.check_is_complete()?;
        changes.check_targets(&self.0.targets, "--target")
    }
}
