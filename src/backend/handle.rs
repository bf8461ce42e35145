//! One state that a run has found.

use std::path::{Path, PathBuf};

use super::settings::BackendSettings;
use super::{Backend, StateArg};

pub struct StateHandle {
    /// How reports name it.
    pub location: String,
    /// What names it again, in an undo command or a saved plan.
    pub reference: StateArg,
    pub identity: Identity,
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
    pub warnings: Vec<String>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Workdir {
    pub folder: PathBuf,
    pub workspace: String,
}

/// The same for every way of naming one state.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Identity {
    /// With links resolved.
    File(PathBuf),
    /// It may hold a credential, so it is never shown.
    Url(String),
    /// A working directory and a workspace, where only the CLI knows more.
    Workspace(PathBuf, String),
    Stream(PathBuf),
}

impl StateHandle {
    pub fn new(location: String, reference: StateArg, identity: Identity, backend: Box<dyn Backend>) -> Self {
        let (home, warnings) = (PathBuf::from("."), Vec::new());
        StateHandle {
            location,
            reference,
            identity,
            backend,
            home,
            lock_file: None,
            workdir: None,
            settings: None,
            size: None,
            is_listed: false,
            may_be_foreign: false,
            warnings,
        }
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.identity, Identity::Stream(_))
    }

    pub fn file(&self) -> Option<&Path> {
        if let Identity::File(file) = &self.identity { Some(file) } else { None }
    }
}
