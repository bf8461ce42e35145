//! The note that the last run of a directory is on record under a `--backup-dir`, where a bare `undo` does not look.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::BackupPlace;
use crate::base::{Limit, folder_of, sha256};
use crate::sys;

/// The file that has the note for the current directory.
fn note_file() -> Option<PathBuf> {
    let here = sha256(sys::real_path(Path::new(".")).ok()?.as_os_str().as_encoded_bytes());
    Some(sys::cache_folder()?.join("last-runs").join(&here[..16]))
}

impl BackupPlace {
    /// Notes a run that has written, with the command that undoes it. The run does not depend on that.
    pub fn note_run(&self, undo: &str) {
        let Some(file) = note_file() else { return };
        _ = std::fs::remove_file(&file);
        if self.is_from_flag() {
            _ = std::fs::create_dir_all(folder_of(&file))
                .and_then(|()| sys::write_private(&file, undo.as_bytes()));
        }
    }

    /// Fails if the last run of the current directory is on record in another place.
    pub fn check_has_last_run(&self) -> Result<()> {
        let note = note_file().filter(|_| !self.is_from_flag());
        let Some(undo) = note.and_then(|file| sys::read_text(&file, Limit::SOURCE).ok()) else {
            return Ok(());
        };
        bail!(
            "the last run in this directory had --backup-dir. To undo it, run `{undo}`. To undo an earlier run, give its id"
        )
    }
}
