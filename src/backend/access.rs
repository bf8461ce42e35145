//! The flags that say how to reach any state.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Config;
use crate::terraform::PlanArguments;

/// What the flags say about reaching any state.
pub struct AccessFlags {
    pub config: Config,
    pub without_lock: bool,
    pub via_cli: bool,
    pub cli: Option<PathBuf>,
    pub timeout: Duration,
    /// The arguments for plans. The CLI may need their variables to reach a state.
    pub plan_arguments: Arc<PlanArguments>,
}
