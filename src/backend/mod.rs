//! Where states are kept, and how each place is locked and written.

mod config;
mod content;
mod encrypted;
mod handle;
mod local;
mod lock;
mod output;
mod remote;
mod resolver;
mod settings;
mod state_arg;
mod stream;
mod terraform;
mod walk;
mod workdir;

use anyhow::Result;

pub use config::Config;
pub use content::{Content, Snapshot};
pub use handle::{Identity, StateHandle, Workdir};
pub use lock::{StuckLock, Wait};
pub use output::write_output;
pub use remote::{Bucket, Encryption};
pub use resolver::{Access, StateResolver, Workspaces};
pub use state_arg::{StateArg, is_url, location_of, read_list};
pub use walk::states_below;
pub use workdir::{data_folder, program_for};

pub trait Backend: Send + Sync {
    /// Takes no lock. Fails with [`BackendError::Missing`] if there is no state.
    fn read(&self) -> Result<Snapshot>;

    /// Locks, checks that the state is still `snapshot`, writes `content`, reads it back, and unlocks.
    ///
    /// Sets [`Aftermath::is_sent`] just before the write. From then on, only reading back tells what the state holds.
    fn commit(&self, snapshot: &Snapshot, content: &Content, commit: &mut Commit) -> Result<()>;

    /// Says why a write would be refused, before anything is written.
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// What a write would lose of the state that was last read, for the preview.
    fn write_warning(&self) -> Option<String> {
        None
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
    pub wait: Wait<'a>,
    /// Runs before the write, and under the lock if that is ours to hold. If it fails, nothing is written.
    pub back_up: &'a mut dyn FnMut() -> Result<()>,

    pub aftermath: &'a mut Aftermath,
}

/// What a commit has to say beside success or failure.
#[derive(Default)]
pub struct Aftermath {
    pub warnings: Vec<String>,
    /// The write may have reached the state, so its backup must stay whatever the result.
    pub is_sent: bool,
    /// The server refused it, and the state read back unchanged.
    pub is_refused: bool,
    pub stuck_lock: Option<StuckLock>,
    /// What was stored, where that is not the bytes that were given.
    pub stored: Option<Restamped>,
}

/// A state as it was stored by a backend that rewrites what it is given.
pub struct Restamped {
    pub serial: u64,
    pub lineage: Option<String>,
    pub sha256: String,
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
        "the state has changed since it was read, and does not hold our write. The backup is kept. Run again to see the new diff"
    )]
    Overtaken,
    #[error("the state is being written by {0}. Try again when that run has ended")]
    BeingWritten(String),
    #[error(
        "the write could not be confirmed, and was not repeated. Its backup is kept; `tfstate-fix plan` shows where things stand. The cause"
    )]
    Unconfirmed,
}

impl BackendError {
    pub fn is_locked(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(BackendError::Locked(_) | BackendError::BeingWritten(_)))
    }

    pub fn is_outdated(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(BackendError::Changed | BackendError::Overtaken))
    }
}

/// Reads a state, and waits while another run is in the middle of writing it.
pub fn read_whole(backend: &dyn Backend, wait: Wait) -> Result<Snapshot> {
    let read = lock::acquire(wait, || match backend.read() {
        Err(error) => match error.downcast_ref() {
            Some(BackendError::BeingWritten(holder)) => Ok(lock::Attempt::HeldBy(holder.clone())),
            _ => Err(error),
        },
        snapshot => snapshot.map(lock::Attempt::Taken),
    });
    read.map_err(|error| match error.downcast_ref() {
        Some(BackendError::Locked(holder)) => BackendError::BeingWritten(holder.clone()).into(),
        _ => error,
    })
}

/// No bytes in place of the error for a state that does not exist.
pub fn or_empty(read: Result<Snapshot>) -> Result<Snapshot> {
    match read {
        Err(error) if matches!(error.downcast_ref(), Some(BackendError::Missing)) => Ok(Snapshot::default()),
        snapshot => snapshot,
    }
}
