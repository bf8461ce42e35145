//! Private temporary folders, which the next run removes if the run that made them was killed.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use super::{create_private, real_path};
use crate::base::name_of;

const PREFIX: &str = "tfstate-fix-";
/// The file that a run keeps locked for as long as it uses the folder.
const IN_USE: &str = ".in-use";

/// A temporary folder that only its owner can enter. It is removed when this is dropped.
pub struct Scratch {
    // The lock is the first field, so that its file is closed before the folder goes.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A private folder among the system's temporary files.
pub fn private_scratch() -> io::Result<Scratch> {
    let folder = private_folder_in(&std::env::temp_dir())?;
    // The file gets its name only once it is locked, so that no other run takes the folder for abandoned.
    let unnamed = folder.path().join(".starting");
    let lock = create_private(&unnamed)?;
    if lock.lock().is_ok() {
        fs::rename(unnamed, folder.path().join(IN_USE))?;
    }
    Ok(Scratch { _lock: lock, folder })
}

/// A private folder in `parent`, which only this run removes.
pub fn private_folder_in(parent: &Path) -> io::Result<TempDir> {
    // A program that runs there sees its real path. On macOS, the temporary folder lies behind a link.
    let parent = real_path(parent)?;
    let folder =
        super::platform::files::private_temporary_folder(tempfile::Builder::new().prefix(PREFIX), &parent)?;
    super::interrupt::remove_on_exit(folder.path());
    Ok(folder)
}

/// Removes the folders of [`private_scratch`] that killed runs have left. They may hold a state.
pub fn remove_abandoned_scratch() {
    for entry in std::env::temp_dir().read_dir().into_iter().flatten().flatten() {
        let folder = entry.path();
        if name_of(&folder).starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && super::is_own(&folder)
            && is_abandoned(&folder)
        {
            _ = fs::remove_dir_all(folder);
        }
    }
}

fn is_abandoned(folder: &Path) -> bool {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    if let Ok(lock) = File::open(folder.join(IN_USE)) {
        return lock.try_lock().is_ok();
    }
    // The private copy of version 0.2.0 has no lock, so only its age can tell.
    let age = || folder.metadata().ok()?.modified().ok()?.elapsed().ok();
    ["data", "root"].iter().all(|name| folder.join(name).is_dir()) && age().is_some_and(|age| age > DAY)
}
