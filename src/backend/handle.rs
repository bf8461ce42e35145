//! One state that a run has found.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;

use super::cli::CliRoute;
use super::lock::{LockAttempt, acquire};
use super::settings::BackendSettings;
use super::{Backend, BackendError, BackendFacts, LockError, LockGuard, Snapshot, StateArg, Wait};
use crate::encryption::Codec;
use crate::terraform::Workdir;

/// What gives the states of a directory in all its workspaces, and in all its environments unless the argument names one.
pub(super) type FindAll = dyn Fn(&StateArg) -> Vec<Result<StateHandle>> + Send + Sync;

/// One state that a run has found, with the backend that reaches it.
pub struct StateHandle {
    /// The state's name in reports.
    pub location: String,
    /// The argument that names the state again, in an undo command or a saved plan.
    pub arg: StateArg,
    pub identity: Identity,
    /// The state's URL or file, if its `location` is its working directory: for an environment, and as in
    /// [`super::former_route`].
    pub native_location: Option<String>,
    /// The identity under which earlier releases filed its backups, if that is not `identity`.
    pub directory_identity: Option<Identity>,
    pub backend: Arc<dyn Backend>,
    /// The folder beside which it lies, or in which it is used. A local state has its `.tfstate-fix` there.
    pub home: PathBuf,
    pub lock_file: Option<PathBuf>,
    /// The working directory, if the state was named by one.
    pub workdir: Option<Workdir>,
    /// The folder of that directory's root module. For Terragrunt, it is in the cache.
    pub module_folder: Option<PathBuf>,
    /// The backend of that directory, as the flags and its environment complete it.
    pub(super) directory_backend: Option<BackendSettings>,
    /// The settings of the state's bucket. A bucket for its backups inherits them.
    pub settings: Option<BackendSettings>,
    /// The state's size, if that is known without a read.
    pub size: Option<u64>,
    /// The time of the state's last write or deletion, if the listing that found it has told that.
    pub last_change: Option<Timestamp>,
    /// Why the search that found the state may have missed others. It is among the `warnings` too.
    pub search_gap: Option<String>,
    /// The state was found below a prefix.
    pub is_listed: bool,
    /// The object was found by listing, and its name does not say that it is a state.
    pub may_be_foreign: bool,
    /// The state is the destination of a move, and need not exist yet.
    pub may_be_new: bool,
    /// The local state file of its directory, if that keeps its state in a remote backend. It need not exist.
    pub unused_file: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// The address of the lock, if that is set apart from the state's address.
    pub lock_address: Option<String>,
    pub codec: Arc<Codec>,
    /// Whether what is written to it is encrypted. This is set by a read, even one that finds no state.
    pub is_encrypted: bool,
    /// It is stored in the clear, which its encryption settings do not allow.
    pub is_wrongly_plain: bool,
    /// The route that replaces the native backend if only OpenTofu can encrypt the state.
    pub cli_route: Option<CliRoute>,
    /// The way to the other states of its directory.
    pub(super) find_all: Option<Arc<FindAll>>,
    /// Whether its directory has a state in another workspace, once that is known.
    pub(super) has_other_workspaces: OnceLock<bool>,
}

/// Which state a handle stands for, however that was named.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Identity {
    /// A file's path, with links resolved.
    File(PathBuf),
    /// A URL. It may hold a credential, so it is never shown.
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
            native_location: None,
            directory_identity: None,
            backend: backend.into(),
            home: ".".into(),
            lock_file: None,
            workdir: None,
            module_folder: None,
            directory_backend: None,
            settings: None,
            size: None,
            last_change: None,
            search_gap: None,
            is_listed: false,
            may_be_foreign: false,
            may_be_new: false,
            unused_file: None,
            warnings: Vec::new(),
            lock_address: None,
            codec: Arc::default(),
            is_encrypted: false,
            is_wrongly_plain: false,
            cli_route: None,
            find_all: None,
            has_other_workspaces: OnceLock::new(),
        }
    }

    /// The handle with the reason, if there is one, for which other states may not have been found.
    pub(super) fn beside_unlisted(mut self, gap: Option<String>) -> Self {
        self.warnings.extend(gap.clone());
        StateHandle { search_gap: gap, ..self }
    }

    /// A handle that reads `bytes`, which are a copy of this state in the clear, and has this state's evidence.
    pub fn of_copy(self, id: &str, bytes: Vec<u8>) -> Self {
        let (location, backend) = (format!("{} ({id})", self.location), Box::new(CopyInMemory(bytes)));
        let copy = StateHandle::new(location, self.arg, Identity::Stream(None), backend);
        StateHandle { lock_file: self.lock_file, workdir: self.workdir, warnings: self.warnings, ..copy }
    }

    pub(super) fn read_as_stored(&self, wait: Wait) -> Result<Snapshot> {
        let read = acquire(wait, || match self.backend.read() {
            Err(error) => match error.downcast_ref() {
                Some(BackendError::BeingWritten(holder)) => Ok(LockAttempt::HeldBy(holder.clone())),
                _ => Err(error),
            },
            snapshot => snapshot.map(LockAttempt::Taken),
        });
        read.map_err(|error| match error.downcast_ref() {
            Some(BackendError::Locked(holder)) => BackendError::BeingWritten(holder.clone()).into(),
            _ => error,
        })
    }

    /// Gives the state the location of its working directory, and keeps its own.
    pub(super) fn rename(&mut self, location: String) {
        self.native_location = Some(std::mem::replace(&mut self.location, location));
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.identity, Identity::Stream(_))
    }

    pub fn file(&self) -> Option<&Path> {
        if let Identity::File(file) = &self.identity { Some(file) } else { None }
    }
}

/// A backend that refuses every write, and passes all else on.
pub struct ReadOnly {
    pub backend: Arc<dyn Backend>,
    pub reason: String,
}

impl Backend for ReadOnly {
    fn lock<'a>(&'a self, _: &'a Snapshot, _: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        Err(anyhow!("{}", self.reason).into())
    }

    fn check_writable(&self) -> Result<()> {
        bail!("{}", self.reason)
    }

    fn read(&self) -> Result<Snapshot> {
        self.backend.read()
    }

    fn facts(&self) -> BackendFacts<'_> {
        self.backend.facts()
    }
}

/// A copy of a state that has been read already.
struct CopyInMemory(Vec<u8>);

const NO_WRITES: &str = "a copy of a state cannot be written";

impl Backend for CopyInMemory {
    fn lock<'a>(&'a self, _: &'a Snapshot, _: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        Err(anyhow!(NO_WRITES).into())
    }

    fn check_writable(&self) -> Result<()> {
        bail!(NO_WRITES)
    }

    fn read(&self) -> Result<Snapshot> {
        Ok(self.0.clone().into())
    }

    fn facts(&self) -> BackendFacts<'_> {
        BackendFacts::default()
    }
}
