//! The order of a run's stages.

mod downstream;
mod find;
mod group;
mod originals;
mod proposing;
mod recording;
mod search;
mod trials;
mod variables;
mod verification;
mod writing;

use anyhow::{Result, anyhow};

use super::{ChangeSet, Goal, Presenter, Proposer, RunOptions, Stage, StateRun, Ui};
use crate::backend::Wait;
use crate::base::printable;
use crate::model::NotPatchedReason;
use crate::sys::interrupt;

/// The stages that every command's states go through.
#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub options: &'a RunOptions,
    pub goal: Goal<'a>,
    pub ui: &'a dyn Ui,
}

impl Pipeline<'_> {
    /// Takes the states that [`Pipeline::find`] gave through all other stages.
    pub fn run(
        &self,
        proposer: &dyn Proposer,
        states: Vec<StateRun>,
        presenter: &mut dyn Presenter,
    ) -> Result<ChangeSet> {
        self.finish(proposer, self.propose_and_check(proposer, states)?, presenter)
    }

    /// The first half of [`Pipeline::run`], which shows nothing and writes nothing.
    pub fn propose_and_check(&self, proposer: &dyn Proposer, states: Vec<StateRun>) -> Result<ChangeSet> {
        let mut changes = self.propose(proposer, states)?;
        let checked = proposer.check(&mut changes, self.options);
        changes.stop_on(checked);
        Ok(changes)
    }

    /// The second half of [`Pipeline::run`]: verify, preview, approve, commit and report.
    pub fn finish(
        &self,
        proposer: &dyn Proposer,
        mut changes: ChangeSet,
        presenter: &mut dyn Presenter,
    ) -> Result<ChangeSet> {
        let profile = proposer.profile();
        let Goal::Write { limit, .. } = self.goal else {
            self.verify(&profile.secrets, &mut changes);
            presenter.show(&changes)?;

            return Ok(changes);
        };
        if limit.is_some() && profile.is_joint {
            let error = anyhow!("these states are written together, so --limit cannot choose among them");
            changes.stop_on(Err(error));
        }
        let pending = changes.states.iter_mut().filter(|state| state.is_pending());
        for state in pending.skip(limit.unwrap_or(usize::MAX)) {
            state.stage = Stage::Skipped;
            let detail = "its state is beyond --limit; run again to go on";
            state.leave_findings(NotPatchedReason::Declined, detail);
        }
        let writable = self.check_writable(changes.states.iter_mut().filter(|state| state.is_pending()));
        changes.stop_on(writable);
        self.verify(&profile.secrets, &mut changes);
        if let Some(error) = profile.all_or_nothing
            && changes.has_errors()
        {
            changes.stop_on(Err(anyhow!(error)));
        }
        presenter.preview(&changes)?;
        if changes.error.is_none() {
            match presenter.approve(&changes) {
                Ok(true) => {}
                Ok(false) => return Ok(changes),
                Err(error) => changes.error = Some(error),
            }
        }
        let has_no_output = matches!(self.goal, Goal::Write { output: None, .. });
        if has_no_output && changes.error.is_none() {
            changes.error = proposer.before_writing(&changes).err();
        }
        let is_in_place = has_no_output && changes.error.is_none();
        interrupt::deferred(|| {
            self.commit(&mut changes);
            if is_in_place {
                let recorded = proposer.after_writing(&changes, self.options);
                changes.stop_on(recorded);
            }
            presenter.conclude(&changes)
        })?;
        Ok(changes)
    }

    /// Writes the states that are ready. No signal gets between a write and the word of how it went.
    pub fn commit_and_conclude(&self, changes: &mut ChangeSet, presenter: &mut dyn Presenter) -> Result<()> {
        interrupt::deferred(|| {
            self.commit(changes);
            presenter.conclude(changes)
        })
    }

    /// Calls `work` with the way to wait for the lock of the state at `location`.
    pub(super) fn waiting<R>(&self, location: &str, work: impl FnOnce(Wait) -> R) -> R {
        let on_start = |holder: &str| {
            self.ui.say(&printable(&format!("{location}: waiting for the lock, which is held by {holder}")));
        };
        work(Wait { timeout: self.options.lock_timeout, on_start: &on_start })
    }
}
