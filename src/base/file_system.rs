//! Reading files from code that must not touch the disk itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Limit, decode};

/// Read access to files. The layers from `json` to `plan` are handed one.
pub trait FileSystem {
    fn read(&self, path: &Path, limit: Limit) -> Result<Vec<u8>>;

    /// The files of a folder in name order, without hidden ones and without folders.
    fn files_in(&self, folder: &Path) -> Result<Vec<PathBuf>>;

    fn read_text(&self, path: &Path, limit: Limit) -> Result<String> {
        let bytes = self.read(path, limit)?;
        Ok(decode(&bytes).with_context(|| format!("cannot read {}", path.display()))?.into_owned())
    }
}
