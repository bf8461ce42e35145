//! Finding the locks that other runs hold, and releasing one that a run has left.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use crate::backend::{Backend, LockSearch, StateHandle};
use crate::commands::Request;
use crate::commands::request::by_directory;
use crate::model::{Operation, OperationKind};
use crate::run::{Job, RunOptions, Stage, StateRun, Ui};
use crate::state::starts_like_a_state;
use crate::terraform::LockInfo;

const UNLOCK: Operation = Operation::new("unlock", OperationKind::Look);

/// The lock of one state.
pub struct HeldLock<'a> {
    pub handle: &'a StateHandle,
    pub holder: LockInfo,
}

impl HeldLock<'_> {
    /// The command that releases it. `None` if it has no id, or is that of a file, which ends with its process.
    pub fn command(&self, options: &RunOptions) -> Option<String> {
        let HeldLock { handle, holder } = self;
        let request = Request::of(UNLOCK).with("id", [&holder.id]).on(&by_directory(handle));
        (handle.file().is_none() && !holder.id.is_empty())
            .then(|| request.with_run_flags(handle, options).line())
    }
}

/// The locks of many states.
#[derive(Default)]
pub struct LockSurvey<'a> {
    /// The locks that are held, the oldest first. Those that do not tell their age come last.
    pub held: Vec<HeldLock<'a>>,
    /// How many states are known to be locked or free.
    pub checked: usize,
    /// The locations of the other states, by the reason. All states below a prefix may have the same one.
    pub unchecked: BTreeMap<String, Vec<&'a str>>,
}

impl Job for &StateRun {}

impl<'a> LockSurvey<'a> {
    pub fn of(states: &'a [StateRun], options: &RunOptions, ui: &dyn Ui) -> Self {
        let look = |state: &'a StateRun| {
            let found = lock_of(state);
            let has_failed = found.is_err();
            (found, has_failed)
        };
        let (mut batch, mut survey) = (options.batch, LockSurvey::default());
        let results = batch.run(&ui.progress("Reading", states.len()), states.iter().collect(), look);
        for (state, result) in states.iter().zip(results) {
            match result.unwrap_or_else(|_| bail!("skipped, since the run was stopped")) {
                Ok(Look::NoState) => {}
                Ok(Look::State(lock)) => {
                    survey.checked += 1;
                    survey.held.extend(lock.map(|lock| *lock));
                }
                Err(error) => survey.unchecked.entry(format!("{error:#}")).or_default().push(&state.location),
            }
        }
        survey.held.sort_by_key(|lock| lock.holder.since().unwrap_or(Timestamp::MAX));
        survey
    }
}

/// What a look at one object has shown.
enum Look<'a> {
    /// It was found below a prefix, and is some other kind of file.
    NoState,
    State(Option<Box<HeldLock<'a>>>),
}

fn lock_of(state: &StateRun) -> Result<Look<'_>> {
    if let Stage::Failed(error) = &state.stage {
        bail!("{error}");
    }
    let handle = state.handle()?;
    if handle.may_be_foreign && !starts_like_a_state(&handle.backend.peek()?) {
        return Ok(Look::NoState);
    }
    handle.backend.check_lock_mode()?;
    let holder = handle.backend.holder(LockSearch::Thorough)?;
    Ok(Look::State(holder.map(|holder| HeldLock { handle, holder }.into())))
}

/// Releases the lock of `holder`. It looks before and after, since some servers release any lock, and some none.
pub fn release_lock(backend: &dyn Backend, holder: &LockInfo) -> Result<()> {
    match backend.holder(LockSearch::Thorough)? {
        None => return Ok(()),
        Some(now) if now.id != holder.id => {
            bail!("{now} has taken the lock meanwhile, so it was not released")
        }
        Some(_) => backend.break_lock(holder)?,
    }
    let is_held = backend.holder(LockSearch::Thorough)?.is_some_and(|now| now.id == holder.id);
    ensure!(!is_held, "the backend has kept the lock. It may belong to a connection that is still open");
    Ok(())
}
