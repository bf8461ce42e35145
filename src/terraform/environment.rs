//! One environment of a root module that is initialised once for each, and the data folder with which Terraform reaches it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::scratch_dir::{ScratchDir, use_data_folder};
use crate::base::STATE_FILE;
use crate::sys;

/// One environment of a working directory.
pub struct Environment {
    pub name: String,
    /// Whether the user's own `init` was for this environment.
    pub is_current: bool,
    /// What `init` would have recorded of its backend. `None` if the directory has had no `init` for such a backend.
    record: Option<String>,
    real_data: PathBuf,
    /// The private folder, which is made when Terraform first runs.
    scratch: Mutex<Option<ScratchDir>>,
}

impl Environment {
    pub fn new(name: &str, is_current: bool, record: Option<String>, real_data: &Path) -> Self {
        let (name, real_data) = (name.into(), real_data.into());
        Environment { name, is_current, record, real_data, scratch: Mutex::default() }
    }

    /// Gives a command in the real directory a data folder with the user's providers and modules, and with this
    /// environment's backend. The user's own record is never used, since another `init` may change it at any time.
    pub(super) fn apply_to(&self, command: &mut Command) -> Result<()> {
        let mut scratch = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let scratch = match &mut *scratch {
            Some(made) => made,
            absent => {
                let made = ScratchDir::new(&self.real_data)?;
                if let Some(record) = &self.record {
                    sys::write_private(&made.data_folder().join(STATE_FILE), record.as_bytes())?;
                }
                absent.insert(made)
            }
        };
        use_data_folder(command, scratch);
        Ok(())
    }
}
