//! Reading and changing the bytes of tfmigrate's history, in a file or in a bucket.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::backend::{SharedObject, location_of};
use crate::base::{Limit, folder_of};
use crate::sys;

/// The place of the history.
pub enum Storage {
    File(PathBuf),
    Object(SharedObject),
}

impl Storage {
    pub fn location(&self) -> String {
        match self {
            Storage::File(path) => location_of(path),
            Storage::Object(object) => object.url.clone(),
        }
    }

    /// No bytes if there is no history yet.
    pub fn read(&self) -> Result<Vec<u8>> {
        match self {
            Storage::File(path) if path.try_exists()? => sys::read(path, Limit::SOURCE),
            Storage::File(_) => Ok(Vec::new()),
            Storage::Object(object) => object.read(),
        }
    }

    /// Replaces the bytes with what `change` makes of them, without losing what another run writes meanwhile.
    pub fn update(&self, change: &dyn Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        match self {
            Storage::File(path) => update_file(path, change),
            Storage::Object(object) => object.update(change),
        }
    }

    /// Whether a fresh checkout would find the same history. A file that is not there yet may be on a disk that does
    /// not last, and a file in the checkout has only what was committed.
    pub fn outlives_checkout(&self) -> bool {
        let Storage::File(path) = self else { return true };
        let (Ok(file), Ok(here)) = (sys::real_path(path), sys::real_path(Path::new("."))) else {
            return false;
        };
        let checkout = here.ancestors().filter(|above| above.join(".git").exists()).last();
        !file.starts_with(checkout.unwrap_or(&here))
    }
}

fn update_file(path: &Path, change: &dyn Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
    loop {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        file.lock()?;
        // Otherwise another run replaced it while we waited.
        if !sys::is_at(&file, path)? {
            continue;
        }
        let (real, new) = (sys::real_path(path)?, change(&Limit::SOURCE.read_from(&file, 0)?)?);
        ensure!(file.metadata()?.is_file(), "it is not a file");
        let mut staged = sys::stage(&real, &new)?;
        sys::copy_access((&file, &real), (staged.as_file(), staged.path()))?;
        fs::rename(staged.path(), &real)?;
        staged.disable_cleanup(true);
        return Ok(sys::sync_folder(folder_of(&real))?);
    }
}
