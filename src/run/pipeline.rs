//! The order of a run's stages.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use log::debug;

use super::{
    Batch, Cancelled, ChangeSet, GivenEvidence, Loaded, Planner, Presenter, Stage, StatePlan, Ui, saved_plan,
};
use crate::backend::{StateResolver, Wait, or_empty};
use crate::base::{distinct, printable, shell_line};
use crate::history::BackupPlace;
use crate::model::{NotPatchedReason, Operation};
use crate::plan::with_several_keys;
use crate::state::{StateError, starts_like_a_state};
use crate::sys::interrupt;

/// What every command's flags say about reaching, proving and writing states.
pub struct RunOptions {
    pub resolver: StateResolver,
    pub batch: Batch,
    /// How long to wait for a lock, or for a state that another run is in the middle of writing.
    pub lock_timeout: Duration,
    pub backups: BackupPlace,
    pub evidence: GivenEvidence,
    /// With `--verify`, the arguments for its plans.
    pub verify: Option<Vec<String>>,
}

/// Where a run ends.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Show,
    /// Show it, and save it as a plan in this file.
    Save(&'a Path),
    Write {
        /// Where the one state goes, in place of over its source.
        output: Option<&'a Path>,
        /// How many states are written at most.
        limit: Option<usize>,
    },
}

impl Goal<'_> {
    pub const WRITE_ALL: Self = Goal::Write { output: None, limit: None };
}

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
        planner: &dyn Planner,
        states: Vec<StatePlan>,
        presenter: &mut dyn Presenter,
    ) -> Result<ChangeSet> {
        self.finish(planner, self.plan_and_check(planner, states)?, presenter)
    }

    /// The first half of [`Pipeline::run`], which shows nothing and writes nothing.
    pub fn plan_and_check(&self, planner: &dyn Planner, states: Vec<StatePlan>) -> Result<ChangeSet> {
        let mut changes = self.plan(planner, states)?;
        let checked = planner.check(&mut changes);
        changes.stop_on(checked);
        Ok(changes)
    }

    /// The second half of [`Pipeline::run`]: verify, preview, approve, commit and report.
    pub fn finish(
        &self,
        planner: &dyn Planner,
        mut changes: ChangeSet,
        presenter: &mut dyn Presenter,
    ) -> Result<ChangeSet> {
        let Goal::Write { limit, .. } = self.goal else {
            self.verify(planner, &mut changes);
            presenter.show(&changes)?;
            if let Goal::Save(path) = self.goal {
                saved_plan::save(path, planner, &changes, self.options)?;
                if let Some((name, keys)) = with_several_keys(changes.input_uses()) {
                    let per = keys.values().find_map(|input| input.per.as_deref()).unwrap_or_default();
                    self.ui.warn(&format!("this plan needs {name} for more than one {per}, so `apply` will need a map in a --var-file"));
                }
                let command = shell_line(&["tfstate-fix", "apply", &format!("--plan={}", path.display())]);
                self.ui.say(&format!("\nSaved the plan. To apply exactly this:\n  {command}"));
            }
            return Ok(changes);
        };
        for state in
            changes.states.iter_mut().filter(|state| state.is_pending()).skip(limit.unwrap_or(usize::MAX))
        {
            state.stage = Stage::Skipped;
            state.leave_findings(
                NotPatchedReason::Declined,
                "its state is beyond --limit; run again to go on",
            );
        }
        let writable = self.check_writable(changes.states.iter_mut().filter(|state| state.is_pending()));
        changes.stop_on(writable);
        self.verify(planner, &mut changes);
        if let Some(error) = planner.all_or_nothing().filter(|_| changes.has_errors()) {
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
        self.commit_and_conclude(&mut changes, presenter)?;
        Ok(changes)
    }

    /// Writes the states that are ready. No signal gets between a write and the word of how it went.
    pub fn commit_and_conclude(&self, changes: &mut ChangeSet, presenter: &mut dyn Presenter) -> Result<()> {
        interrupt::deferred(|| {
            self.commit(changes);
            presenter.conclude(changes)
        })
    }

    /// Loads each state and has the planner plan for it. One that fails does not stop the rest.
    pub fn plan(&self, planner: &dyn Planner, mut states: Vec<StatePlan>) -> Result<ChangeSet> {
        let (mut batch, is_alone) = (self.options.batch, states.len() == 1 && !planner.is_interactive());
        let warnings =
            distinct(states.iter().filter_map(|state| Some(state.handle.as_ref()?.run_warning?.to_owned())));
        let plan = |number, state: &mut StatePlan| {
            match self.plan_state(planner, number, state, is_alone) {
                Err(error) if error.is::<Cancelled>() => return Err(error),
                Err(error) if is_foreign(state, &error) => state.stage = Stage::NotAState,
                Err(error) => state.fail(&error),
                Ok(()) => {}
            }
            Ok(())
        };
        if planner.is_interactive() {
            states.iter_mut().enumerate().try_for_each(|(number, state)| plan(number, state))?;
        } else {
            let progress = self.ui.progress("Reading", states.len());
            let jobs = states.iter_mut().enumerate().collect();
            let results =
                batch.run(&progress, jobs, |(number, state)| (plan(number, state), state.has_error()));
            for (_, unread) in results.into_iter().filter_map(Result::err) {
                unread.stage = Stage::Skipped;
            }
        }
        let others = states.extract_if(.., |state| matches!(state.stage, Stage::NotAState));
        let not_states = others.map(|other| other.location).collect();
        let migrations = planner
            .migrations()
            .iter()
            .flat_map(|all| &all.migrations)
            .map(|each| each.about.clone())
            .collect();
        Ok(ChangeSet {
            operation: planner.operation(),
            states,
            not_states,
            migrations,
            warnings,
            error: None,
            batch,
        })
    }

    fn plan_state(
        &self,
        planner: &dyn Planner,
        number: usize,
        state: &mut StatePlan,
        is_alone: bool,
    ) -> Result<()> {
        let StatePlan { handle: Some(handle), stage: Stage::Ready, warnings, secrets, targets, .. } = state
        else {
            return Ok(());
        };
        warnings.clone_from(&handle.warnings);
        ensure!(!handle.may_be_foreign || starts_like_a_state(&handle.backend.peek()?), StateError::Foreign);
        let read = self.waiting(&state.location, |wait| handle.read(wait));
        let snapshot = if planner.operation() == Operation::Restore { or_empty(read) } else { read }?;
        debug!("{}: read {} bytes", handle.location, snapshot.bytes.len());

        let comes_back = !matches!(self.goal, Goal::Show) || self.options.verify.is_some();
        let mut loaded =
            Loaded { number, handle, snapshot: &snapshot, options: self.options, warnings, secrets, targets };
        state.proposal = snapshot.hashing_meanwhile(comes_back, || planner.plan(&mut loaded))?;
        state.lock = handle.backend.lock_mode();
        handle.size = Some(snapshot.bytes.len() as u64);
        let write_warning = handle.backend.write_warning().filter(|_| !state.proposal.patch.is_empty());
        if comes_back {
            state.sha256 = snapshot.sha256().into();
            // A pipe cannot be read again.
            state.snapshot = (is_alone || handle.is_stream()).then_some(snapshot);
        }
        let warnings = std::mem::take(&mut state.proposal.warnings);
        state.warn(warnings.into_iter().chain(write_warning));
        Ok(())
    }

    /// Calls `work` with the way to wait for the lock of the state at `location`.
    pub(super) fn waiting<R>(&self, location: &str, work: impl FnOnce(Wait) -> R) -> R {
        let on_start = |holder: &str| {
            self.ui.say(&printable(&format!("{location}: waiting for the lock, which is held by {holder}")));
        };
        work(Wait { timeout: self.options.lock_timeout, on_start: &on_start })
    }
}

/// Whether `error` says that an object which was found by listing is some other kind of file.
fn is_foreign(state: &StatePlan, error: &anyhow::Error) -> bool {
    state.handle.as_ref().is_some_and(|handle| handle.may_be_foreign)
        && error.downcast_ref().is_some_and(StateError::is_another_kind)
}
