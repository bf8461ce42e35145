//! The stages that read each state, have the proposer propose for it, and account for what it would do.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use log::debug;

use super::Pipeline;
use crate::backend::{Snapshot, or_empty};
use crate::base::{Limit, count, some_of};
use crate::encryption::NoKey;
use crate::model::{NotPatchedReason, OperationKind, Proposal};
use crate::proof::PlanCache;
use crate::run::accounting::account;
use crate::run::change_set::Basis;
use crate::run::open_state::OpenState;
use crate::run::{Batch, Cancelled, ChangeSet, Goal, Group, Loaded, Profile, Proposer, Stage, StateRun};
use crate::state::{State, StateError, starts_like_a_state};

/// What stops the write of one state.
struct Refusal {
    error: String,
    /// The short reason that each finding gets.
    detail: &'static str,
}

impl Pipeline<'_> {
    /// Loads each state and has the proposer propose for it. One that fails does not stop the rest.
    pub fn propose(&self, proposer: &dyn Proposer, mut states: Vec<StateRun>) -> Result<ChangeSet> {
        let profile = &proposer.profile();
        let gathering = self.options.gathering(profile.gathering, self.goal);
        self.check_plan_arguments(profile, gathering)?;
        proposer.prepare(&states, self.ui)?;
        // Terragrunt has the module of a unit only once it has run.
        let is_early = !self.has_terragrunt_unit(&states);
        let mut warnings =
            if is_early { self.check_variables(&profile.variables, &states)? } else { Vec::new() };
        let (mut batch, is_alone) = (self.options.batch, states.len() == 1 && !profile.is_interactive);
        let propose = |state: &mut StateRun| {
            match self.propose_for(proposer, profile, state, is_alone) {
                Err(error) if error.is::<Cancelled>() => return Err(error),
                Err(error) if is_foreign(state, &error) => state.stage = Stage::NotAState,
                Err(error) if error.is::<NoKey>() && state.handle.iter().any(|handle| handle.is_listed) => {
                    state.stage = Stage::NoKey(error.to_string())
                }
                Err(error) => state.fail(&error),
                Ok(()) => {}
            }
            Ok(())
        };
        let (mut group, mut error) = (None, None);
        if profile.is_joint {
            match self.propose_jointly(proposer, profile, &mut states) {
                Ok(planned) => group = planned,
                Err(failure) => error = Some(failure),
            }
        } else if profile.is_interactive {
            states.iter_mut().try_for_each(propose)?;
        } else {
            let progress = self.ui.progress("Reading", states.len());
            let jobs = states.iter_mut().enumerate().collect();
            // Each run of Terraform is heavy on the machine and on the cloud's API.
            let at_once =
                if profile.makes_plans || self.options.runs_terraform(gathering) { 1 } else { batch.jobs };
            let mut reading = Batch { jobs: at_once, ..batch };
            let results = reading.run(&progress, jobs, |(_, state)| (propose(state), state.has_error()));
            batch.failures_left = reading.failures_left;
            for (_, unread) in results.into_iter().filter_map(Result::err) {
                unread.stage = Stage::Skipped;
            }
        }
        if !is_early {
            warnings = self.check_variables(&profile.variables, &states)?;
        }
        let others = states.extract_if(.., |state| matches!(state.stage, Stage::NotAState));
        let not_states = others.map(|other| other.location).collect();
        let not_checked = without_keys(&mut states, &mut warnings);
        let has_limits = profile.operation.kind == OperationKind::Repair && !profile.makes_plans;
        Ok(ChangeSet {
            operation: profile.operation,
            states,
            not_states,
            not_checked,
            migrations: profile.migrations.clone(),
            unchecked: has_limits.then(|| self.options.unchecked(gathering)),
            warnings,
            error,
            undoes: None,
            run: None,
            batch,
            group,
        })
    }

    /// The state's bytes, unless it has failed already.
    fn read(&self, profile: &Profile, state: &mut StateRun) -> Result<Option<Snapshot>> {
        let StateRun { handle: Some(handle), stage: Stage::Ready, warnings, .. } = state else {
            return Ok(None);
        };
        warnings.clone_from(&handle.warnings);
        ensure!(!handle.may_be_foreign || starts_like_a_state(&handle.backend.peek()?), StateError::Foreign);
        let mut read = self.waiting(&state.location, |wait| handle.read(wait));
        // Damage to an encrypted state cannot be told from a wrong key, until that key opens a copy.
        if let Err(error) = &read
            && error.is::<NoKey>()
            && profile.takes_lost_state
            && profile.operation.kind == OperationKind::WayBack
        {
            warnings.push(format!("{error:#}"));
            read = handle.backend.read();
        }
        if handle.is_wrongly_plain {
            warnings.push("it is stored in the clear, which its encryption settings do not allow".into());
        }
        let may_be_missing = profile.takes_lost_state || handle.may_be_new;
        let snapshot = if may_be_missing { or_empty(read) } else { read }?;
        debug!("{}: read {} bytes", handle.location, snapshot.bytes.len());
        handle.size = Some(snapshot.bytes.len() as u64);
        Ok(Some(snapshot))
    }

    fn loaded<'l>(
        &'l self,
        profile: &Profile,
        state: &'l mut StateRun,
        snapshot: &'l Snapshot,
        open: &'l OpenState<'l>,
    ) -> Result<Loaded<'l>> {
        let StateRun { handle, warnings, secrets, targets, plans, has_gathered, .. } = state;
        let handle = handle.as_ref().context("the argument names no state")?;
        Ok(Loaded {
            state: open,
            handle,
            snapshot,
            options: self.options,
            ui: self.ui,
            is_dry_run: !matches!(self.goal, Goal::Write { .. }),
            is_one_of_many: true,
            operation: profile.operation,
            gathering: self.options.gathering(profile.gathering, self.goal),
            warnings,
            secrets,
            targets,
            plans,
            has_gathered,
        })
    }

    fn accept(
        &self,
        state: &mut StateRun,
        (mut proposal, refusal): (Proposal, Option<Refusal>),
        snapshot: Snapshot,
        keeps_bytes: bool,
    ) -> Result<()> {
        let handle = state.handle()?;
        let write_warning = if proposal.patch.is_empty() { None } else { handle.backend.write_warning() };
        let other_init = handle.workdir.as_ref().and_then(|workdir| workdir.environment.as_ref());
        let other_init = other_init.filter(|each| !each.is_current && !proposal.findings.is_empty()).map(|each| {
            format!(
                "the directory is not initialised for this environment. Before you run Terraform there yourself, run \
                 `init -reconfigure` with the backend settings of {}",
                each.name
            )
        });
        // A pipe cannot be read again.
        let (lock, keeps_bytes) = (handle.backend.lock_mode(), keeps_bytes || handle.is_stream());
        if !matches!(self.goal, Goal::Show) || self.options.verify || proposal.plan_check.is_some() {
            state.basis =
                if keeps_bytes { Basis::Bytes(snapshot) } else { Basis::Checksum(snapshot.sha256().into()) };
        }
        if proposal.patch.is_empty() || !self.options.verify {
            state.plans = PlanCache::default();
        }
        state.warn(proposal.warnings.drain(..).chain(write_warning).chain(other_init));
        (state.lock, state.proposal) = (lock, proposal);
        // The proposal stays, so that the preview shows what the refusal is about.
        if let Some(Refusal { error, detail }) = refusal {
            state.fail(&anyhow!(error));
            state.leave_findings(NotPatchedReason::Held, detail);
        }
        Ok(())
    }

    fn propose_for(
        &self,
        proposer: &dyn Proposer,
        profile: &Profile,
        state: &mut StateRun,
        is_alone: bool,
    ) -> Result<()> {
        let snapshot = self.read(profile, state);
        self.options.note_unfinished(state, None);
        let Some(snapshot) = snapshot? else { return Ok(()) };
        let judged = {
            let text = State::decode(&snapshot.bytes);
            let open = OpenState::new(&snapshot.bytes, &text);
            let mut loaded =
                Loaded { is_one_of_many: !is_alone, ..self.loaded(profile, state, &snapshot, &open)? };
            let proposal = proposer.propose(&mut loaded);
            // Most states of a scan have nothing to show, and are not searched for secrets.
            if !proposal.as_ref().is_ok_and(Proposal::is_silent) {
                loaded.note_secrets();
            }
            let mut proposal = proposal?;
            account(std::slice::from_ref(&loaded), std::slice::from_mut(&mut proposal), None)?;
            weigh(proposer, &loaded, proposal, Some(&[]))?
        };
        self.accept(state, judged, snapshot, is_alone)
    }

    /// Has the proposer propose for all states at once. `None` if one of them cannot be read.
    fn propose_jointly(
        &self,
        proposer: &dyn Proposer,
        profile: &Profile,
        states: &mut [StateRun],
    ) -> Result<Option<Group>> {
        let read =
            |state: &mut StateRun| self.read(profile, state).inspect_err(|error| state.fail(error)).ok()?;
        let snapshots = Vec::from_iter(states.iter_mut().map(read));
        let Some(snapshots) = Option::<Vec<_>>::from_iter(snapshots) else { return Ok(None) };
        if snapshots.len() > 1 {
            let size = snapshots.iter().map(|snapshot| snapshot.bytes.len()).sum();
            Limit::GROUP.check(size).context("the size of these states together")?;
        }
        let planned = {
            let texts = Vec::from_iter(snapshots.iter().map(|snapshot| State::decode(&snapshot.bytes)));
            let decoded = snapshots.iter().zip(&texts);
            let open = Vec::from_iter(decoded.map(|(snapshot, text)| OpenState::new(&snapshot.bytes, text)));
            let all = states.iter_mut().zip(&snapshots).zip(&open);
            let mut all: Vec<_> = all
                .map(|((state, snapshot), open)| self.loaded(profile, state, snapshot, open))
                .collect::<Result<_>>()?;
            all.iter_mut().for_each(Loaded::note_secrets);
            proposer.propose_together(&mut all).and_then(|(mut proposals, group)| {
                account(&all, &mut proposals, Some(&group))?;
                // A move that is half done must be finished, whatever a provider says.
                let others = (!group.is_resumed()).then_some(&all[..]);
                let weighed =
                    all.iter().zip(proposals).map(|(loaded, each)| weigh(proposer, loaded, each, others));
                Ok((weighed.collect::<Result<Vec<_>>>()?, group))
            })
        };
        // A run that an objection stops finishes no move.
        let goes_ahead =
            |(judged, _): &&(Vec<(_, Option<_>)>, _)| judged.iter().all(|(_, refusal)| refusal.is_none());
        let finishing = planned.as_ref().ok().filter(goes_ahead).map(|(_, group)| group);
        for state in states.iter_mut() {
            self.options.note_unfinished(state, finishing);
        }
        let masked = |error| {
            anyhow!(states.iter().fold(format!("{error:#}"), |text, each| each.secrets.mask_keys(&text)))
        };
        let (judged, group) = planned.map_err(masked)?;
        for ((state, judged), snapshot) in states.iter_mut().zip(judged).zip(snapshots) {
            self.accept(state, judged, snapshot, true)?;
        }
        Ok(Some(group))
    }
}

/// The proposal, and the error that stops its write: that of a provider, or of an objection. The providers are asked only
/// if `others` has the states that are written with it.
fn weigh(
    proposer: &dyn Proposer,
    loaded: &Loaded,
    mut proposal: Proposal,
    others: Option<&[Loaded]>,
) -> Result<(Proposal, Option<Refusal>)> {
    let check = others.map(|others| loaded.ask_providers(&proposal, others)).transpose()?.unwrap_or_default();
    proposal.warnings.extend(check.warnings);
    if let Some(error) = check.refusal {
        return Ok((proposal, Some(Refusal { error, detail: "the provider could not read the result" })));
    }
    let (proposal, error) = weigh_objections(proposer, loaded, proposal);
    Ok((proposal, error.map(|error| Refusal { error, detail: "an objection stops the write" })))
}

/// The proposal, and the error that stops its write if the user has not answered each of its objections.
fn weigh_objections(
    proposer: &dyn Proposer,
    loaded: &Loaded,
    mut proposal: Proposal,
) -> (Proposal, Option<String>) {
    let (answered, open): (Vec<_>, Vec<_>) =
        proposal.objections.iter().partition(|objection| loaded.options.consent.answers(objection));
    if open.is_empty() || proposal.patch.is_empty() {
        let warnings = answered.iter().map(|objection| format!("going ahead although {}", objection.reason));
        proposal.warnings.extend(Vec::from_iter(warnings));
        return (proposal, None);
    }
    let reasons = Vec::from_iter(
        open.iter().map(|objection| format!("{} (objection {})", objection.reason, objection.kind.id())),
    );
    let agreeing = || {
        let command = proposer.command_with(loaded, &proposal)?;
        Some(format!("To write all the same, after a look at what changes, run `{command}`"))
    };
    let way_on = open
        .iter()
        .find_map(|objection| objection.better_way.clone())
        .or(proposal.better_way.clone())
        .or_else(agreeing);
    let refusal = reasons.join(". Also, ") + &way_on.map(|way| format!(". {way}")).unwrap_or_default();
    (proposal, Some(refusal))
}

/// Takes out the states for which there is no key, adds a warning for each reason, and gives their locations.
fn without_keys(states: &mut Vec<StateRun>, warnings: &mut Vec<String>) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for state in states.extract_if(.., |state| matches!(state.stage, Stage::NoKey(_))) {
        if let Stage::NoKey(reason) = state.stage {
            by_reason.entry(reason).or_default().push(state.location);
        }
    }
    for (reason, locations) in &by_reason {
        let each = if locations.len() > 1 { "The reason for each: " } else { "" };
        warnings.push(format!(
            "{} not checked: {}. {each}{reason}",
            count(locations.len(), "state"),
            some_of(locations)
        ));
    }
    by_reason.into_values().flatten().collect()
}

/// Whether `error` says that an object which was found by listing is some other kind of file.
fn is_foreign(state: &StateRun, error: &anyhow::Error) -> bool {
    state.handle.as_ref().is_some_and(|handle| handle.may_be_foreign)
        && error.downcast_ref().is_some_and(StateError::is_another_kind)
}
