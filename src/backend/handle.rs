//! One state that a run has found.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::cli::CliRoute;
use super::encrypted::is_encrypted;
use super::lock::{LockAttempt, acquire};
use super::settings::BackendSettings;
use super::{Backend, BackendError, BackendFacts, Encrypts, LockError, LockGuard, Snapshot, StateArg, Wait};
use crate::base::folder_of;
use crate::state::{State, StateError};
use crate::terraform::{Workdir, asks_for_encryption, environment_asks_for_encryption};

/// One state that a run has found, with the backend that reaches it.
pub struct StateHandle {
    /// The state's name in reports.
    pub location: String,
    /// The argument that names the state again, in an undo command or a saved plan.
    pub arg: StateArg,
    pub identity: Identity,
    /// The identity under which its backups are filed, if that is not `identity`. See [`super::former_route`].
    pub directory_identity: Option<Identity>,
    pub backend: Arc<dyn Backend>,
    /// The folder that gets `.tfstate-fix`.
    pub home: PathBuf,
    pub lock_file: Option<PathBuf>,
    /// The working directory, if the state was named by one.
    pub workdir: Option<Workdir>,
    /// The settings of the state's bucket. A bucket for its backups inherits them.
    pub settings: Option<BackendSettings>,
    /// The state's size, if that is known without a read.
    pub size: Option<u64>,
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
    /// Whether OpenTofu encrypts what is written to it. This is set by a read, even one that finds no state.
    pub is_encrypted: bool,
    /// The route that replaces the native backend if the state is encrypted, or is meant to be.
    pub cli_route: Option<CliRoute>,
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
            directory_identity: None,
            backend: backend.into(),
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
    /// From the first read on, a state that is encrypted, or is meant to be, goes through OpenTofu or is not written.
    pub fn read(&mut self, wait: Wait) -> Result<Snapshot> {
        let read = self.read_as_stored(wait);
        let stored = match &read {
            Ok(snapshot) => &snapshot.bytes[..],
            Err(error) if matches!(error.downcast_ref(), Some(BackendError::Missing)) => &[],
            Err(_) => return read,
        };
        let is_stored_encrypted = is_encrypted(stored);
        let needs_opentofu = |route: &mut CliRoute| {
            is_stored_encrypted || asks_for_encryption(&route.workdir.folder) == Some(true)
        };
        let mut pulled = None;
        if let Some(route) = self.cli_route.take_if(needs_opentofu) {
            pulled = self.go_through_opentofu(route, stored)?;
        } else if self.workdir.is_none() && !self.is_stream() {
            self.refuse_plain_writes(stored);
        }
        self.is_encrypted = self.backend.facts().abilities.encrypts.is_some_and(Encrypts::encrypts);
        pulled.map_or(read, Ok)
    }

    /// Changes over to OpenTofu, and gives the pulled state, unless the `stored` bytes are all that there is to read.
    fn go_through_opentofu(&mut self, route: CliRoute, stored: &[u8]) -> Result<Option<Snapshot>> {
        let opentofu = Arc::new(route.open_encrypted(self.backend.provenance().encryption, stored));
        // Some backends would answer a pull by creating the state.
        let pulled = if stored.is_empty() { Ok(None) } else { opentofu.read().map(Some) };
        let error = match pulled {
            Ok(pulled) => {
                self.backend = opentofu;
                return Ok(pulled);
            }
            Err(error) => error,
        };
        self.refuse_writes(format!(
            "only OpenTofu may write this state, since it is meant to be encrypted, and OpenTofu cannot read it. If \
             it is damaged, move it away, and then restore it. The cause: {error:#}"
        ));
        let is_whole =
            State::decode(stored).is_ok_and(|text| matches!(State::parse(&text), Err(StateError::Encrypted)));
        let cause = "this is an encrypted OpenTofu state, which needs `tofu state pull`";
        ensure!(!is_whole, error.context(cause));
        Ok(None)
    }

    /// Keeps a file or a URL, for which no OpenTofu can be run, from getting a plain state where none was.
    fn refuse_plain_writes(&mut self, stored: &[u8]) {
        let is_asked_for = || match self.file() {
            Some(file) => asks_for_encryption(folder_of(file)) == Some(true),
            None => environment_asks_for_encryption(),
        };
        if is_encrypted(stored) || (stored.trim_ascii().is_empty() && is_asked_for()) {
            self.refuse_writes(
                "OpenTofu is set up to encrypt this state, and it would be written in the clear. Name its working \
                 directory, and it is written through OpenTofu"
                    .into(),
            );
        }
    }

    fn refuse_writes(&mut self, reason: String) {
        self.backend = Arc::new(ReadOnly { backend: self.backend.clone(), reason });
    }

    fn read_as_stored(&self, wait: Wait) -> Result<Snapshot> {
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
