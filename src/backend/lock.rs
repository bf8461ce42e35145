//! Waiting for a lock, and the guard that holds one.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::{BackendError, Content};
use crate::sys::interrupt;

/// A lock of ours that may not have been released.
pub struct StuckLock {
    pub cause: String,
    /// The id that `force-unlock` takes, if it is known.
    pub id: Option<String>,
}

/// The result of one try to take a lock.
pub enum LockAttempt<T> {
    Taken(T),
    HeldBy(String),
}

/// How to wait for a lock that someone else holds.
#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub timeout: Duration,
    /// The callback that is given the holder once, when the wait starts.
    pub on_start: &'a dyn Fn(&str),
}

/// Repeats `attempt` until it takes the lock or the time is up.
pub fn acquire<T>(wait: Wait, mut attempt: impl FnMut() -> Result<LockAttempt<T>>) -> Result<T> {
    let (start, first_pause) = (Instant::now(), Duration::from_millis(25));
    let mut pause = first_pause;
    loop {
        let holder = match attempt()? {
            LockAttempt::Taken(lock) => return Ok(lock),
            LockAttempt::HeldBy(holder) => holder,
        };
        let Some(remaining) = wait.timeout.checked_sub(start.elapsed()) else {
            bail!(BackendError::Locked(holder));
        };
        if pause == first_pause {
            (wait.on_start)(&holder);
        }
        std::thread::sleep(pause.min(remaining));
        pause = (pause * 2).min(Duration::from_millis(500));
        ensure!(!interrupt::is_requested(), "interrupted while waiting for the lock");
    }
}

/// A locked state. [`Backend::lock`] gives one, and the shared commit calls its methods in their order here.
///
/// Dropping the guard releases the lock too, but cannot say if that fails.
pub trait LockGuard {
    /// Fails with [`BackendError::Changed`] unless the state is still the snapshot for which it was locked.
    fn check(&mut self) -> Result<()>;

    /// Checks the state before another is written on the strength of it. A guard that holds no lock does its best.
    fn check_for_group(&mut self) -> Result<()> {
        self.check()
    }

    /// Gets ready to write `new`, and leaves the state as it is. This runs while the backup is being made.
    fn stage(&mut self, _new: &Content) -> Result<()> {
        Ok(())
    }

    /// Writes `new` and reads it back. The result is set if the backend stored something other than those bytes.
    fn write(&mut self, new: &Content, backup: &BackupReceipt) -> Result<Option<Restamped>, WriteError>;

    fn release(self: Box<Self>) -> Released;
}

/// Proof that a backup and its journal entry are stored. Only `history` issues one, as the layer test checks.
pub struct BackupReceipt(());

impl BackupReceipt {
    pub fn issue() -> Self {
        BackupReceipt(())
    }
}

/// What is left to tell the user once a lock has been given up.
#[derive(Default)]
pub struct Released {
    pub warnings: Vec<String>,
    pub stuck_lock: Option<StuckLock>,
}

/// A failure to lock. If a request got no clear answer, the lock may be ours all the same.
pub struct LockError {
    pub error: anyhow::Error,
    pub stuck_lock: Option<StuckLock>,
}

impl From<anyhow::Error> for LockError {
    fn from(error: anyhow::Error) -> Self {
        LockError { error, stuck_lock: None }
    }
}

/// A failure to write, by how far the write got.
pub enum WriteError {
    /// The write never left this program, so its backup can go.
    NotSent(anyhow::Error),
    /// The write may have reached the state.
    Sent(anyhow::Error),
    /// The server refused the write, and the state read back unchanged.
    Refused(anyhow::Error),
}

/// Unless a driver knows better, the write may have happened.
impl From<anyhow::Error> for WriteError {
    fn from(error: anyhow::Error) -> Self {
        WriteError::Sent(error)
    }
}

/// A state as it was stored by a backend that rewrites what it is given.
pub struct Restamped {
    pub serial: u64,
    pub lineage: Option<String>,
    pub sha256: String,
}
