//! Where states are kept, and how each place is locked and written.

mod discover;
mod local;
mod lock;
mod output;
mod stream;
mod walk;
mod workdir;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use discover::{Source, Workspaces, discover, location_of};
pub use output::write_output;
pub use walk::states_below;

/// A state's bytes at one moment.
pub struct Snapshot {
    pub bytes: Vec<u8>,
}

pub trait Backend {
    /// Fails with [`BackendError::Missing`] if there is no state.
    fn read(&self) -> Result<Snapshot>;

    /// Locks, checks that the state is still `snapshot`, writes `bytes`, reads them back, and unlocks.
    ///
    /// After any error but [`BackendError::Unconfirmed`], the state is as it was.
    fn commit(&self, snapshot: &Snapshot, bytes: &[u8], commit: &mut Commit) -> Result<()>;

    /// The state's file, with links resolved, if it is a local one.
    fn file(&self) -> Option<&Path> {
        None
    }

    fn is_writable(&self) -> bool {
        true
    }
}

pub struct Commit<'a> {
    pub lock_timeout: Duration,
    /// Runs under the lock, once the state is known to be the snapshot. If it fails, nothing is written.
    pub back_up: &'a mut dyn FnMut() -> Result<()>,
    /// Told once, with the holder, when the lock has to be waited for.
    pub on_wait: &'a dyn Fn(&str),
    pub warnings: &'a mut Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    #[error("there is no such state")]
    Missing,
    #[error("the state is locked by {0}. Try again later, or wait with --lock-timeout")]
    Locked(String),
    #[error("the state has changed since it was read, so nothing was written. Run again to see the new diff")]
    Changed,
    #[error(
        "the state was replaced, but the write could not be confirmed; check it, and see `tfstate-fix history`"
    )]
    Unconfirmed,
}
