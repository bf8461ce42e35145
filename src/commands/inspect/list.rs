//! The proposer of `list`, which only reads.

use anyhow::Result;

use super::logic::names_output;
use super::{LaterSecrets, Query, Row, Viewer};
use crate::address::AddressPattern;
use crate::model::{Operation, OperationKind, Proposal};
use crate::run::{ChangeSet, Loaded, Profile, Proposer, RunOptions, StateRun, TargetMatch, match_targets};
use crate::state::State;

/// The proposer that finds the instances of a [`Query`].
pub struct ListProposer {
    pub query: Query,
    pub later: LaterSecrets,
}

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
        let viewer =
            || Ok(Viewer::new(state, loaded.options.evidence.without_terraform(loaded.handle)?, &self.later));
        let (rows, unjudged) = self.query.run(state, viewer)?;
        *loaded.targets = targets_in(state, &self.query.targets);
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
        changes.check_targets(&self.query.targets, "--target")
    }
}

/// Whether a state has each target, as an instance or as an output.
pub(super) fn targets_in(state: &State, targets: &[AddressPattern]) -> Vec<TargetMatch> {
    let outputs = state.outputs().0;
    let with_outputs = |(target, found): (&AddressPattern, _)| {
        if outputs.iter().any(|output| names_output(target, output)) { TargetMatch::Present } else { found }
    };
    targets.iter().zip(match_targets(state, targets)).map(with_outputs).collect()
}
