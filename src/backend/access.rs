//! The flags that say how to reach any state.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Config;
use crate::terraform::{KeyKeeper, PlanArguments, Workdir};

/// What the flags say about reaching any state.
#[derive(Clone)]
pub struct AccessFlags {
    pub config: Config,
    pub without_lock: bool,
    pub via_cli: bool,
    pub cli: Option<PathBuf>,
    pub timeout: Duration,
    /// The arguments for plans. The CLI may need their variables to reach a state.
    pub plan_arguments: Arc<PlanArguments>,
    pub reach: Reach,
}

/// What a search for states finds, below a prefix or among the workspaces of a directory.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Reach {
    /// The states that exist.
    #[default]
    Present,
    /// Also those of which only a lock file exists, as after a first apply that was killed.
    Locked,
    /// The states that exist, and those that were deleted, if copies of them are left.
    Deleted,
    /// Also the backups, and the other copies of states.
    Backups,
}

impl AccessFlags {
    /// The time limit for one run of Terraform, which starts up and makes many requests.
    pub fn program_timeout(&self) -> Duration {
        self.timeout.saturating_mul(10)
    }

    /// The OpenTofu that has the encryption settings of the root module that `find_module` gives.
    pub(super) fn key_keeper(
        &self,
        find_module: impl Fn() -> Option<Workdir> + Send + Sync + 'static,
    ) -> KeyKeeper {
        KeyKeeper::new(find_module, self.cli.clone(), self.plan_arguments.clone(), self.program_timeout())
    }
}
