//! The private folder of a runner of plans, for its saved plans, its copy of the directory and the data of that copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::base::STATE_FILE;
use crate::sys::{self, Scratch};

/// A private folder, which is removed with all that is in it when this is dropped.
pub struct ScratchDir(Scratch);

/// Has a command take the data folder of `scratch` for its own.
pub fn use_data_folder(command: &mut Command, scratch: &ScratchDir) {
    command.env("TF_DATA_DIR", scratch.data_folder());
    // Since Go 1.23, a program follows the junctions of the data folder only with this.
    if cfg!(windows) {
        let settings = sys::variable("GODEBUG").into_iter().chain(["winsymlink=0".into()]);
        command.env("GODEBUG", Vec::from_iter(settings).join(","));
    }
}

impl ScratchDir {
    /// Makes the folder. Its data folder links to what `init` has put in `real_data`, but for the backend's record.
    pub fn new(real_data: &Path) -> Result<Self> {
        let scratch = ScratchDir(sys::private_scratch()?);
        fs::create_dir(scratch.data_folder())?;
        for entry in real_data.read_dir().into_iter().flatten().flatten() {
            if ![STATE_FILE, "environment"].iter().any(|name| entry.file_name() == *name) {
                let original = std::path::absolute(entry.path())?;
                sys::link(&original, &original, &scratch.data_folder().join(entry.file_name()))
                    .with_context(|| format!("cannot link to {}", original.display()))?;
            }
        }
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn data_folder(&self) -> PathBuf {
        self.path().join("data")
    }

    pub fn plan_file(&self) -> PathBuf {
        self.path().join("tfplan")
    }

    /// Drops the links to the real data folder, so that `init` cannot write through them.
    pub fn clear_data(&self) -> Result<()> {
        fs::remove_dir_all(self.data_folder())?;
        Ok(fs::create_dir(self.data_folder())?)
    }
}
