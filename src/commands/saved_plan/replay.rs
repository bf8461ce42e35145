//! The proposer of `apply --plan`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::{Replayable, ReviewedEdits};
use crate::history::{SavedPlan, SavedState};
use crate::model::Proposal;
use crate::run::{ChangeSet, Gathering, Group, Loaded, Profile, Proposer, RunOptions, StateRun, Ui};
use crate::state::Draft;

const NOT_AS_REVIEWED: &str = "the plan cannot be applied as it was reviewed, so nothing was written";

/// The proposer that makes the proposals of a saved plan again. If any state is not as it was reviewed, the run as a
/// whole fails.
pub struct ReplayProposer<'a> {
    saved: HashMap<&'a str, &'a SavedState>,
    original: Box<dyn Replayable + 'a>,
    has_gathered: bool,
}

impl<'a> ReplayProposer<'a> {
    /// `original` is the proposer of the plan's request.
    pub fn new(
        plan: &'a SavedPlan,
        mut original: Box<dyn Replayable + 'a>,
        options: &RunOptions,
    ) -> Result<Self> {
        original.restore(plan, options)?;
        let saved = plan.states.iter().map(|saved| (saved.location.as_str(), saved)).collect();
        Ok(ReplayProposer { saved, original, has_gathered: plan.evidence.gathered })
    }

    /// Fails unless the state is as it was reviewed. True if an earlier run of this plan has written it already.
    fn check_state(&self, state: &StateRun, options: &RunOptions) -> Result<bool> {
        let saved = self
            .saved
            .get(state.location.as_str())
            .context("the plan was made for a state in another place. Plan again")?;
        let Some(difference) = saved.difference(state) else {
            return saved.check_findings(&state.proposal).map(|()| false);
        };
        let last = options
            .history(state.handle()?)
            .and_then(|history| history.of_lineage(state.proposal.patch.lineage.as_deref()).journal())
            .ok()
            .and_then(|mut journal| journal.entries.pop());
        let is_done =
            last.is_some_and(|last| saved.was_written_by(&last) && last.after_sha256 == state.sha256());
        ensure!(is_done, "the state has changed since the plan: {difference}. Plan again");
        Ok(true)
    }
}

impl Proposer for ReplayProposer<'_> {
    fn profile(&self) -> Profile<'_> {
        let original = self.original.profile();
        let gathering = if self.has_gathered { original.gathering } else { Gathering::Nothing };
        Profile { gathering, all_or_nothing: Some(NOT_AS_REVIEWED), ..original }
    }

    fn prepare(&self, states: &[StateRun], ui: &dyn Ui) -> Result<()> {
        self.original.prepare(states, ui)
    }

    fn propose(&self, loaded: &mut Loaded) -> Result<Proposal> {
        match self.saved.get(loaded.handle.location.as_str()) {
            Some(saved) if saved.sha256 == loaded.snapshot.sha256() => {
                self.original.propose_again(loaded, &ReviewedEdits::of(saved))
            }
            // Made a second time, a swap would swap back, and the removal of an element would take the next one.
            _ => {
                let mut proposal = Proposal::default();
                proposal.patch.finish(loaded.state.get()?, &Draft::default()).map(|()| proposal)
            }
        }
    }

    fn propose_together(&self, all: &mut [Loaded]) -> Result<(Vec<Proposal>, Group)> {
        ensure!(all.len() == self.saved.len(), NOT_AS_REVIEWED);
        self.original.propose_together(all).context(NOT_AS_REVIEWED)
    }

    fn check(&self, changes: &mut ChangeSet, options: &RunOptions) -> Result<()> {
        let mut done = 0;
        for state in changes.states.iter_mut().filter(|state| state.is_ready()) {
            match self.check_state(state, options) {
                Ok(false) => {}
                // So running the plan again finishes the job.
                Ok(true) => {
                    done += 1;
                    let was = self.saved[state.location.as_str()].serial;
                    let now = state.proposal.patch.serial_before.unwrap_or_default();
                    state.warnings.push(format!("already patched: its serial was {was} and is now {now}"));
                }
                Err(error) => state.fail(&error),
            }
        }
        let checked = self.original.check_again(changes);
        ensure!(
            changes.states.len() == self.saved.len() && changes.states.iter().all(StateRun::is_ready),
            NOT_AS_REVIEWED
        );
        ensure!(
            done == 0 || done < self.saved.len() || changes.is_resumed(),
            "the plan has been applied already, and its states have changed since it was saved"
        );
        checked
    }

    fn before_writing(&self, changes: &ChangeSet) -> Result<()> {
        self.original.before_writing(changes)
    }

    fn after_writing(&self, changes: &ChangeSet, options: &RunOptions) -> Result<()> {
        self.original.after_writing(changes, options)
    }
}
