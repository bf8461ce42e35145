//! One state that a run has found.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::cli::CliRoute;
use super::encrypted::is_encrypted;
use super::lock::{Attempt, acquire};
use super::settings::BackendSettings;
use super::{Backend, BackendError, Snapshot, StateArg, Wait};
use crate::terraform::Workdir;

/// One state that a run has found, with the backend that reaches it.
pub struct StateHandle {
    /// How reports name it.
    pub location: String,
    /// What names it again, in an undo command or a saved plan.
    pub arg: StateArg,
    pub identity: Identity,
    /// What its backups are filed under, if that is its working directory and not `identity`.
    pub directory_identity: Option<Identity>,
    pub backend: Box<dyn Backend>,
    /// The folder that gets `.tfstate-fix`.
    pub home: PathBuf,
    pub lock_file: Option<PathBuf>,
    /// Set if it was named by its working directory.
    pub workdir: Option<Workdir>,
    /// Those of its bucket, which a bucket for its backups starts from.
    pub settings: Option<BackendSettings>,
    /// Where it is known without a read.
    pub size: Option<u64>,
    /// It was found below a prefix.
    pub is_listed: bool,
    /// It was found by listing, and its name does not say that it is a state.
    pub may_be_foreign: bool,
    /// It is the destination of a move, and need not exist yet.
    pub may_be_new: bool,
    /// The local state file of its directory, if that keeps its state in a remote backend. It need not exist.
    pub unused_file: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// The address of its lock, where that is set apart from the state's.
    pub lock_address: Option<String>,
    /// Whether a read has shown that OpenTofu encrypted it.
    pub is_encrypted: bool,
    /// What takes the native backend's place if it is encrypted.
    pub cli_route: Option<CliRoute>,
}

/// What a state is, however it was named.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Identity {
    /// With links resolved.
    File(PathBuf),
    /// It may hold a credential, so it is never shown.
    Url(String),
    /// A working directory and a workspace, where only the CLI knows more.
    Workspace(PathBuf, String),
    /// A pipe, or standard input.
    Stream(Option<PathBuf>),
}

impl StateHandle {
    pub fn new(location: String, arg: StateArg, identity: Identity, backend: Box<dyn Backend>) -> Self {
        StateHandle {
            location,
            arg,
            identity,
            directory_identity: None,
            backend,
            home: ".".into(),
            lock_file: None,
            workdir: None,
            settings: None,
            size: None,
            is_listed: false,
            may_be_foreign: false,
            may_be_new: false,
            unused_file: None,
            warnings: Vec::new(),
            lock_address: None,
            is_encrypted: false,
            cli_route: None,
        }
    }

    /// Reads the state, and waits while another run is in the middle of writing it.
    ///
    /// From the first read on, an encrypted state in a working directory goes through OpenTofu.
    pub fn read(&mut self, wait: Wait) -> Result<Snapshot> {
        let read = acquire(wait, || match self.backend.read() {
            Err(error) => match error.downcast_ref() {
                Some(BackendError::BeingWritten(holder)) => Ok(Attempt::HeldBy(holder.clone())),
                _ => Err(error),
            },
            snapshot => snapshot.map(Attempt::Taken),
        });
        let snapshot = read.map_err(|error| match error.downcast_ref() {
            Some(BackendError::Locked(holder)) => BackendError::BeingWritten(holder.clone()).into(),
            _ => error,
        })?;
        let Some(route) = self.cli_route.take_if(|_| is_encrypted(&snapshot.bytes)) else {
            return Ok(snapshot);
        };
        self.backend = Box::new(route.open(Some(self.backend.provenance().encryption)));
        self.is_encrypted = true;
        self.backend.read().context("this is an encrypted OpenTofu state, which needs `tofu state pull`")
    }

    /// Goes through the CLI from now on, if version 0.1 did so for this state. A checksum that was stored on that route
    /// is that of a pulled state, which differs from the stored bytes.
    pub fn use_former_route(&mut self) {
        if let Some(route) = self.cli_route.take_if(|_| self.directory_identity.is_some()) {
            self.backend = Box::new(route.open(None));
            self.arg.via_cli = true;
        }
    }

    /// Whether a backup that `state pull` printed may be written here. It is in the clear, even if the state was not.
    pub fn takes_pulled_copies(&self) -> bool {
        // An encrypted state has gone over to the CLI when it was read.
        self.backend.provenance().is_pulled || self.directory_identity.is_some()
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.identity, Identity::Stream(_))
    }

    pub fn file(&self) -> Option<&Path> {
        if let Identity::File(file) = &self.identity { Some(file) } else { None }
    }
}
