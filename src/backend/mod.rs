//! Where states are kept, and how each place is locked and written.

mod config;
mod content;
mod discover;
mod encrypted;
mod local;
mod lock;
mod output;
mod reference;
mod remote;
mod settings;
mod source;
mod stream;
mod terraform;
mod walk;
mod workdir;

use std::time::Duration;

use anyhow::Result;

pub use config::Config;
pub use content::{Content, Snapshot};
pub use discover::{Access, Opener, Workspaces};
pub use output::write_output;
pub use reference::{Reference, is_url, location_of, read_list};
pub use remote::{Bucket, Encryption};
pub use source::{Identity, Source, Workdir};
pub use walk::states_below;
pub use workdir::{STATE_FILE, WORKSPACE_FOLDER, program_for};

pub trait Backend: Send + Sync {
    /// Takes no lock. Fails with [`BackendError::Missing`] if there is no state.
    fn read(&self) -> Result<Snapshot>;

    /// Locks, checks that the state is still `snapshot`, writes `content`, reads it back, and unlocks.
    ///
    /// After any error but [`BackendError::Unconfirmed`], the state is as it was.
    fn commit(&self, snapshot: &Snapshot, content: &Content, commit: &mut Commit) -> Result<()>;

    /// Says why a write would be refused, before anything is written.
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// How a write is locked, for the preview. `None` for a local file, where there is no choice.
    fn lock_mode(&self) -> Option<String> {
        None
    }

    /// The lock's own address, where that is set apart from the state's.
    fn lock_address(&self) -> Option<String> {
        None
    }

    /// Whether what was last read is encrypted, which only OpenTofu does.
    fn is_for_opentofu(&self) -> bool {
        false
    }

    /// How what was last read relates to what is stored.
    fn provenance(&self) -> Provenance {
        Provenance::default()
    }

    /// The start of the state, for an object that may be something else, and large.
    fn peek(&self) -> Result<Vec<u8>> {
        Ok(self.read()?.bytes.to_vec())
    }
}

#[derive(Clone, Default)]
pub struct Provenance {
    pub encryption: Encryption,
    /// It came from `state pull`, which decrypts and rewrites it.
    pub is_pulled: bool,
}

pub struct Commit<'a> {
    pub lock_timeout: Duration,
    /// Runs before the write, and under the lock if that is ours to hold. If it fails, nothing is written.
    pub back_up: &'a mut dyn FnMut() -> Result<()>,
    /// Told once, with the holder, when the lock has to be waited for.
    pub on_wait: &'a dyn Fn(&str),
    pub aftermath: &'a mut Aftermath,
}

/// What a commit has to say beside success or failure.
#[derive(Default)]
pub struct Aftermath {
    pub warnings: Vec<String>,
    /// Set if our lock could not be released, with the way to clear it.
    pub stuck_lock: Option<String>,
    /// The serial and SHA-256 of what was stored, where that is not the bytes that were given.
    pub stored: Option<(u64, String)>,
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
        "the write could not be confirmed, and was not repeated. Its backup is kept; `tfstate-fix plan` shows where things stand"
    )]
    Unconfirmed,
}

/// A state that does not exist reads as no bytes.
pub fn read_or_empty(backend: &dyn Backend) -> Result<Snapshot> {
    match backend.read() {
        Err(error) if matches!(error.downcast_ref(), Some(BackendError::Missing)) => Ok(Snapshot::default()),
        snapshot => snapshot,
    }
}
