//! The working memory of a run. The report is derived from it.

use anyhow::{Context, Result, bail, ensure};

use super::target_match::TargetMatch;
use super::{Batch, Group, Job, Written};
use crate::address::AddressPattern;
use crate::backend::{BackendError, Content, Snapshot, StateHandle, or_empty};
use crate::base::{quoted, suggestion};
use crate::history::{RunRecord, StoredState};
use crate::model::{About, Finding, InputUse, NotPatched, NotPatchedReason, Operation, Proposal, Standing};
use crate::proof::PlanCache;
use crate::redact::KnownSecrets;
use crate::state::StateError;

/// What a run means to do to all its states, and how far it has got.
pub struct ChangeSet {
    pub operation: Operation,
    pub states: Vec<StateRun>,
    /// The locations of objects below a prefix that are some other kind of file.
    pub not_states: Vec<String>,
    /// The locations of encrypted states below a prefix for which there is no key.
    pub not_checked: Vec<String>,
    /// The migrations that ran.
    pub migrations: Vec<About>,
    /// The line on what the migrations could not check.
    pub unchecked: Option<String>,
    pub warnings: Vec<String>,
    /// What stopped the run as a whole. Once it is set, nothing is written.
    pub error: Option<anyhow::Error>,
    /// The run that this one takes back.
    pub undoes: Option<String>,
    /// The record of the run, which it gets with its first backup.
    pub run: Option<RecordedRun>,
    pub batch: Batch,
    /// The group in which its states are written, if they are written together.
    pub group: Option<Group>,
}

/// One state of a run.
#[derive(Default)]
pub struct StateRun {
    pub location: String,
    /// What reaches the state. `None` for an argument that names no state.
    pub handle: Option<StateHandle>,
    pub stage: Stage,
    pub proposal: Proposal,
    /// How a write to a remote state is locked.
    pub lock: Option<String>,
    pub warnings: Vec<String>,
    /// What to do about a lock of ours that may remain.
    pub stuck_lock: Option<String>,
    /// The secrets of the state, by which the keys of the addresses in its messages are masked.
    pub secrets: KnownSecrets,
    /// Whether the state has each of the patterns that the proposer was given.
    pub targets: Vec<TargetMatch>,
    /// The real plans that have been made for it, for as long as a later stage may need them.
    pub plans: PlanCache,
    /// Whether any of its evidence came from Terraform or from a provider.
    pub has_gathered: bool,
    /// The other states of its unfinished moves.
    pub peers: Vec<StoredState>,
    pub basis: Basis,
}

/// What a run keeps of the bytes that it proposed for.
#[derive(Default)]
pub enum Basis {
    /// Nothing, since the run does not come back to the bytes.
    #[default]
    Nothing,
    /// Only the checksum, in a run of many states, so that memory does not grow with their number.
    Checksum(String),
    Bytes(Snapshot),
}

/// How far a state has got. The texts are errors, with secret keys masked.
#[derive(Default)]
pub enum Stage {
    /// Nothing has stopped it so far.
    #[default]
    Ready,
    NotAState,
    /// It was found by listing, and is encrypted with a key that is not at hand, for this reason.
    NoKey(String),
    /// The run stopped, or was told to stop, before its turn.
    Skipped,
    Locked(String),
    /// It changed after it was proposed for, and so was not written.
    Outdated(String),
    Failed(String),
    Written(Written),
}

impl ChangeSet {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.states.iter().flat_map(|state| &state.proposal.findings)
    }

    pub fn input_uses(&self) -> impl Iterator<Item = &InputUse> {
        self.states.iter().flat_map(|state| &state.proposal.input_uses)
    }

    pub fn has_errors(&self) -> bool {
        self.error.is_some() || self.states.iter().any(StateRun::has_error)
    }

    /// Whether it takes up a move that an earlier run left unfinished.
    pub fn is_resumed(&self) -> bool {
        self.group.as_ref().is_some_and(Group::is_resumed)
    }

    /// Stops the run if `check` failed. The first error stands.
    pub fn stop_on(&mut self, check: Result<()>) {
        self.error = self.error.take().or(check.err());
    }

    /// Fails if the run has not seen the states that it was meant for.
    pub fn check_is_complete(&self) -> Result<()> {
        ensure!(
            !self.states.is_empty() || !self.not_checked.is_empty(),
            "there is no state here, only other files"
        );
        ensure!(
            self.batch.failures_left > 0,
            "stopped by --max-failures while reading, so nothing is written"
        );
        Ok(())
    }

    /// Fails on a pattern that matches nothing, so that a mistyped one does not read as a clean state.
    pub fn check_targets(&self, targets: &[AddressPattern], label: &str) -> Result<()> {
        // A pattern may match in a state that could not be read.
        if self.has_errors() || !self.not_checked.is_empty() {
            return Ok(());
        }
        for (number, target) in targets.iter().enumerate() {
            let matches = self.states.iter().filter_map(|state| state.targets.get(number));
            let Some(near) = matches.map(TargetMatch::nearest_if_absent).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let nearest = suggestion(&target.text, near.into_iter().flatten());
            let hint = if target.text.contains('[') {
                "; put it in single quotes, so that the shell keeps its double quotes"
            } else {
                ""
            };
            let pattern = quoted(&KnownSecrets::default().mask_keys(&target.text));
            bail!("{label} {pattern} matches no resource{nearest}{hint}");
        }
        Ok(())
    }
}

impl From<StateHandle> for StateRun {
    fn from(handle: StateHandle) -> Self {
        StateRun { location: handle.location.clone(), handle: Some(handle), ..StateRun::default() }
    }
}

impl Job for (usize, &mut StateRun) {
    fn size(&self) -> u64 {
        self.1.handle.as_ref().and_then(|handle| handle.size).unwrap_or(0)
    }
}

impl StateRun {
    pub fn is_ready(&self) -> bool {
        matches!(self.stage, Stage::Ready)
    }

    /// Whether it is ready, and has something to write.
    pub fn is_pending(&self) -> bool {
        self.is_ready() && !self.proposal.patch.is_empty()
    }

    pub fn is_written(&self) -> bool {
        matches!(self.stage, Stage::Written(_))
    }

    pub fn has_error(&self) -> bool {
        matches!(self.stage, Stage::Locked(_) | Stage::Outdated(_) | Stage::Failed(_))
            || self.stuck_lock.is_some()
    }

    /// What the plan of the state does after the run, as far as the run has seen that.
    pub fn standing(&self) -> Option<&Standing> {
        let is_written = self.is_written();
        let of_doctor = self.proposal.checkup.as_ref().and_then(|checkup| checkup.standing(is_written));
        if is_written { of_doctor } else { of_doctor.or(self.proposal.standing.as_ref()) }
    }

    /// Whether `doctor` has seen its plan fail, and has not cured that.
    pub fn has_failing_plan(&self) -> bool {
        self.standing().is_some_and(|standing| standing.errors > 0)
            || (self.proposal.is_unusable && !self.is_written())
            || self
                .proposal
                .forecast
                .as_ref()
                .and_then(|forecast| forecast.comparison())
                .is_some_and(|plans| plans.upgraded.errors > 0)
    }

    /// The checksum of the bytes that were proposed for.
    pub fn sha256(&self) -> &str {
        match &self.basis {
            Basis::Nothing => "",
            Basis::Checksum(sha256) => sha256,
            Basis::Bytes(snapshot) => snapshot.sha256(),
        }
    }

    /// Keeps only the checksum of the bytes that a write has replaced.
    pub fn release_bytes(&mut self) {
        if self.is_written() {
            self.basis = Basis::Checksum(self.sha256().into());
        }
    }

    pub fn handle(&self) -> Result<&StateHandle> {
        self.handle.as_ref().context("the argument names no state")
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        let mut message = self.secrets.mask_keys(&format!("{error:#}"));
        // The error of an unfinished write names its way back itself.
        let is_damage = |error: &StateError| error.is_damage() && !matches!(error, StateError::Unfinished);
        if error.downcast_ref().is_some_and(is_damage)
            || matches!(error.downcast_ref(), Some(BackendError::Missing))
        {
            message += ". `tfstate-fix doctor` finds the best way to bring a state back";
        }
        self.stage = match error.downcast_ref() {
            Some(BackendError::Locked(_) | BackendError::BeingWritten(_)) => Stage::Locked(message),
            Some(BackendError::Changed | BackendError::Overtaken) => Stage::Outdated(message),
            _ => Stage::Failed(message),
        };
    }

    /// Adds warnings that may name addresses.
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings.into_iter().map(|warning| self.secrets.mask_keys(&warning)));
    }

    /// Keeps all its findings from being patched.
    pub fn leave_findings(&mut self, reason: NotPatchedReason, detail: &str) {
        for finding in &mut self.proposal.findings {
            finding.leave(NotPatched::new(reason, detail));
        }
    }

    /// Calls `work` with the state as it was proposed for, and with the text that replaces it.
    pub fn with_content<R>(&self, work: impl FnOnce(&Snapshot, &Content) -> R) -> Result<R> {
        let again;
        let snapshot = match &self.basis {
            Basis::Bytes(snapshot) => snapshot,
            _ => {
                again = match or_empty(self.handle()?.read_again()) {
                    Err(error) if matches!(error.downcast_ref(), Some(BackendError::BeingWritten(_))) => {
                        bail!(BackendError::Changed)
                    }
                    again => again?,
                };
                ensure!(again.sha256() == self.sha256(), BackendError::Changed);
                &again
            }
        };
        self.proposal.patch.apply(&snapshot.bytes, |pieces| work(snapshot, &Content(pieces)))
    }
}

/// A run that `undo` can take back.
pub struct RecordedRun {
    pub record: RunRecord,
    /// The command that takes it back.
    pub undo: String,
}
