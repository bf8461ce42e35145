//! The stages that read each state, and have the planner plan for it.

use anyhow::{Context, Result, anyhow, ensure};
use log::debug;

use super::change_set::Basis;
use super::{Batch, Cancelled, ChangeSet, Goal, Group, Loaded, Pipeline, Planner, Stage, StatePlan};
use crate::backend::{Snapshot, or_empty};
use crate::base::Limit;
use crate::migration::StorageCheck;
use crate::model::{About, Operation};
use crate::plan::Proposal;
use crate::state::{StateError, starts_like_a_state};

impl Pipeline<'_> {
    /// Loads each state and has the planner plan for it. One that fails does not stop the rest.
    pub fn plan(&self, planner: &dyn Planner, mut states: Vec<StatePlan>) -> Result<ChangeSet> {
        let (mut batch, is_alone) = (self.options.batch, states.len() == 1 && !planner.is_interactive());
        let plan = |number, state: &mut StatePlan| {
            match self.plan_state(planner, number, state, is_alone) {
                Err(error) if error.is::<Cancelled>() => return Err(error),
                Err(error) if is_foreign(state, &error) => state.stage = Stage::NotAState,
                Err(error) => state.fail(&error),
                Ok(()) => {}
            }
            Ok(())
        };
        let (mut group, mut error) = (None, None);
        if planner.is_joint() {
            match self.plan_jointly(planner, &mut states) {
                Ok(planned) => group = planned,
                Err(failure) => error = Some(failure),
            }
        } else if planner.is_interactive() {
            states.iter_mut().enumerate().try_for_each(|(number, state)| plan(number, state))?;
        } else {
            let progress = self.ui.progress("Reading", states.len());
            let jobs = states.iter_mut().enumerate().collect();
            // Each run of Terraform is heavy on the machine and on the cloud's API.
            let at_once =
                if planner.runs_terraform() || self.options.runs_terraform() { 1 } else { batch.jobs };
            let mut reading = Batch { jobs: at_once, ..batch };
            let results =
                reading.run(&progress, jobs, |(number, state)| (plan(number, state), state.has_error()));
            batch.failures_left = reading.failures_left;
            for (_, unread) in results.into_iter().filter_map(Result::err) {
                unread.stage = Stage::Skipped;
            }
        }
        let others = states.extract_if(.., |state| matches!(state.stage, Stage::NotAState));
        let not_states = others.map(|other| other.location).collect();
        let mut migrations: Vec<_> = planner
            .migrations()
            .iter()
            .flat_map(|all| &all.migrations)
            .map(|each| each.about.clone())
            .collect();
        let is_found = |about: &About| {
            states
                .iter()
                .flat_map(|state| &state.proposal.findings)
                .any(|finding| finding.origin.name() == about.id)
        };
        migrations.extend(StorageCheck::all().map(StorageCheck::about).filter(is_found));
        Ok(ChangeSet {
            operation: planner.operation(),
            states,
            not_states,
            migrations,
            unchecked: planner
                .migrations()
                .filter(|_| !planner.runs_terraform())
                .map(|_| self.options.unchecked()),
            warnings: Vec::new(),
            error,
            undoes: None,
            run: None,
            batch,
            group,
        })
    }

    /// The state's bytes, unless it has failed already.
    fn read(&self, operation: Operation, state: &mut StatePlan) -> Result<Option<Snapshot>> {
        let StatePlan { handle: Some(handle), stage: Stage::Ready, warnings, .. } = state else {
            return Ok(None);
        };
        warnings.clone_from(&handle.warnings);
        ensure!(!handle.may_be_foreign || starts_like_a_state(&handle.backend.peek()?), StateError::Foreign);
        let read = self.waiting(&state.location, |wait| handle.read(wait));
        let may_be_missing = matches!(operation, Operation::Restore | Operation::Doctor) || handle.may_be_new;
        let snapshot = if may_be_missing { or_empty(read) } else { read }?;
        debug!("{}: read {} bytes", handle.location, snapshot.bytes.len());
        handle.size = Some(snapshot.bytes.len() as u64);
        Ok(Some(snapshot))
    }

    fn loaded<'l>(
        &'l self,
        number: usize,
        state: &'l mut StatePlan,
        snapshot: &'l Snapshot,
    ) -> Result<Loaded<'l>> {
        let StatePlan { handle, warnings, secrets, targets, gathered_plan, has_gathered, .. } = state;
        let handle = handle.as_ref().context("the argument names no state")?;
        Ok(Loaded {
            number,
            handle,
            snapshot,
            options: self.options,
            ui: self.ui,
            is_dry_run: !matches!(self.goal, Goal::Write { .. }),
            warnings,
            secrets,
            targets,
            gathered_plan,
            has_gathered,
        })
    }

    fn accept(
        &self,
        state: &mut StatePlan,
        mut proposal: Proposal,
        snapshot: Snapshot,
        keeps_bytes: bool,
    ) -> Result<()> {
        let handle = state.handle()?;
        let write_warning = handle.backend.write_warning().filter(|_| !proposal.patch.is_empty());
        // A pipe cannot be read again.
        let (lock, keeps_bytes) = (handle.backend.lock_mode(), keeps_bytes || handle.is_stream());
        if !matches!(self.goal, Goal::Show) || self.options.verify || proposal.plan_check.is_some() {
            state.basis =
                if keeps_bytes { Basis::Bytes(snapshot) } else { Basis::Checksum(snapshot.sha256().into()) };
        }
        state.gathered_plan.take_if(|_| proposal.patch.is_empty() || !self.options.verify);
        state.warn(proposal.warnings.drain(..).chain(write_warning));
        (state.lock, state.proposal) = (lock, proposal);
        Ok(())
    }

    fn plan_state(
        &self,
        planner: &dyn Planner,
        number: usize,
        state: &mut StatePlan,
        is_alone: bool,
    ) -> Result<()> {
        let snapshot = self.read(planner.operation(), state);
        let unfinished =
            state.handle.iter().flat_map(|handle| self.options.unfinished_warnings(handle, None));
        state.warnings.extend(Vec::from_iter(unfinished));
        let Some(snapshot) = snapshot? else { return Ok(()) };
        let mut loaded = self.loaded(number, state, &snapshot)?;
        let proposal = planner.plan(&mut loaded)?;
        self.accept(state, proposal, snapshot, is_alone)
    }

    /// `None` if one of the states cannot be read.
    fn plan_jointly(&self, planner: &dyn Planner, states: &mut [StatePlan]) -> Result<Option<Group>> {
        let read = |state: &mut StatePlan| {
            self.read(planner.operation(), state).inspect_err(|error| state.fail(error)).ok()?
        };
        let snapshots = Vec::from_iter(states.iter_mut().map(read));
        let Some(snapshots) = Option::<Vec<_>>::from_iter(snapshots) else { return Ok(None) };
        if snapshots.len() > 1 {
            Limit::GROUP
                .check(snapshots.iter().map(|snapshot| snapshot.bytes.len()).sum())
                .context("the size of these states together")?;
        }
        let all = states.iter_mut().zip(&snapshots).enumerate();
        let mut all: Vec<_> = all
            .map(|(number, (state, snapshot))| self.loaded(number, state, snapshot))
            .collect::<Result<_>>()?;
        let planned = planner.plan_together(&mut all);
        let own = planned.as_ref().ok().map(|(_, group)| group);
        for loaded in &mut all {
            loaded.warnings.extend(self.options.unfinished_warnings(loaded.handle, own));
        }
        let masked = |error| {
            anyhow!(all.iter().fold(format!("{error:#}"), |text, each| each.secrets.mask_keys(&text)))
        };
        let (proposals, group) = planned.map_err(masked)?;
        for ((state, proposal), snapshot) in states.iter_mut().zip(proposals).zip(snapshots) {
            self.accept(state, proposal, snapshot, true)?;
        }
        Ok(Some(group))
    }
}

/// Whether `error` says that an object which was found by listing is some other kind of file.
fn is_foreign(state: &StatePlan, error: &anyhow::Error) -> bool {
    state.handle.as_ref().is_some_and(|handle| handle.may_be_foreign)
        && error.downcast_ref().is_some_and(StateError::is_another_kind)
}
