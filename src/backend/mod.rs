//! Where states are kept, and how they are found, locked and written.

mod abilities;
mod access;
mod cli;
mod config;
mod content;
mod declared;
mod decoding;
mod directories;
mod encrypted;
mod environments;
mod former_route;
mod handle;
mod local;
mod lock;
mod loose_copies;
#[cfg(test)]
mod memory;
mod output;
mod remote;
mod resolver;
mod server_encryption;
mod settings;
mod siblings;
mod state_arg;
mod state_name;
mod stream;
mod unit;
mod version;
mod walk;
mod working_directory;
mod workspaces;

use abilities::{Abilities, Encrypts, LineageRecord, Locks, Peek, RemoteRuns, Versioning};
pub use abilities::{Digest, LockSearch, RemoteVariables};
pub use access::{AccessFlags, Reach};
use anyhow::{Result, bail};
pub use config::Config;
pub use content::{Content, Snapshot};
pub use declared::{backend_of, is_hosted, recorded};
pub use directories::{Directories, DirectoryBlock};
pub use handle::{Identity, StateHandle};
pub use lock::{BackupReceipt, LockError, LockGuard, Released, Restamped, StuckLock, Wait, WriteError};
pub use loose_copies::loose_copies_below;
#[cfg(test)]
pub use memory::MemoryBackend;
pub use output::write_output;
pub use remote::{BackupBucket, Bucket, SharedObject, is_kept_copy, narrow_organization};
pub use resolver::StateResolver;
pub use server_encryption::Encryption;
pub use state_arg::{Place, StateArg, location_of, read_list, without_credentials};
pub use state_name::{StateName, reading_arguments};
pub use version::{Version, VersionKind, VersionList, Writer, WriterSource};
pub use walk::folder_beyond;
pub use workspaces::{Workspaces, directory_of};

/// The storage of one state. What only some backends can do is in [`Abilities`].
pub trait Backend: Send + Sync {
    /// Reads the state without a lock. Fails with [`BackendError::Missing`] if there is none.
    fn read(&self) -> Result<Snapshot>;

    /// Says why a write would be refused, before anything is written.
    fn check_writable(&self) -> Result<()>;

    /// Takes Terraform's own lock, in order to replace `old`.
    fn lock<'a>(&'a self, old: &'a Snapshot, wait: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError>;

    /// What is known of the backend since its last read. This asks no server.
    fn facts(&self) -> BackendFacts<'_>;
}

/// What a backend tells about itself. The defaults suit a local file, and name no ability.
#[derive(Default)]
pub struct BackendFacts<'a> {
    /// How a write is locked, for the preview. `None` for a local file, where there is no choice.
    lock_mode: Option<String>,
    /// Other writers can get in while its [`LockGuard`] lives.
    lacks_lock: bool,
    /// Why the lock cannot be looked for, as an error's message.
    lock_problem: Option<String>,
    /// What a write would lose of the state that was last read, for the preview.
    write_warning: Option<String>,
    provenance: Provenance,
    abilities: Abilities<'a>,
}

/// The [`BackendFacts`], one at a time.
impl dyn Backend + '_ {
    pub fn lock_mode(&self) -> Option<String> {
        self.facts().lock_mode
    }

    pub fn holds_lock(&self) -> bool {
        !self.facts().lacks_lock
    }

    pub fn check_lock_mode(&self) -> Result<()> {
        self.facts().lock_problem.map_or(Ok(()), |problem| bail!(problem))
    }

    pub fn write_warning(&self) -> Option<String> {
        self.facts().write_warning
    }

    pub fn provenance(&self) -> Provenance {
        self.facts().provenance
    }
}

/// How the bytes that were read relate to those that are stored.
#[derive(Clone, Default)]
pub struct Provenance {
    pub encryption: Encryption,
    /// The state came from `state pull`, which decrypts and rewrites it.
    pub is_pulled: bool,
    /// The serial that the server has on record, which a write must exceed even if the state cannot be read.
    pub serial: Option<u64>,
}

/// The failures of a backend on which a run acts.
#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    #[error("there is no such state")]
    Missing,
    #[error(
        "the state is locked by {0}. Try again later, or wait with --lock-timeout. If that run is over, see `tfstate-fix unlock`"
    )]
    Locked(String),
    #[error("the state has changed since it was read, so nothing was written. Run again to see the new diff")]
    Changed,
    #[error(
        "the state has changed since it was read, and does not hold our write. The backup is kept. Run \
         again to see the new diff"
    )]
    Overtaken,
    #[error("the state is being written by {0}. Try again when that run has ended")]
    BeingWritten(String),
    #[error(
        "the write could not be confirmed, and was not repeated. Its backup is kept; `tfstate-fix plan` \
         shows where things stand. The cause"
    )]
    Unconfirmed,
}

/// The result of a read, with an empty snapshot for a state that does not exist.
pub fn or_empty(read: Result<Snapshot>) -> Result<Snapshot> {
    match read {
        Err(error) if matches!(error.downcast_ref(), Some(BackendError::Missing)) => Ok(Snapshot::default()),
        snapshot => snapshot,
    }
}
