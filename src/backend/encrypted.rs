//! Telling whose encryption settings apply to a state that is named as a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};

use super::location_of;
use super::workspaces::directory_where;
use crate::base::{Limit, folder_of, shell_word};
use crate::encryption::{Settings, asks_for_encryption, looks_encrypted};
use crate::sys::from_here;
use crate::terraform::Workdir;

pub fn is_encrypted_file(path: &Path) -> bool {
    let start = |file| Limit::SOURCE.read_from(std::io::Read::take(file, 1 << 16), 0);
    path.is_file()
        && std::fs::File::open(path).is_ok_and(|file| start(file).is_ok_and(|bytes| looks_encrypted(&bytes)))
}

/// The root module whose settings may open a file: that of its working directory, or else the one beside it, or else the
/// one in the current directory.
pub fn module_with_key(file: Option<&Path>) -> Option<Workdir> {
    let has_settings = |folder: &&Path| Settings::read(Some(folder), None).has_keys();
    let nearby = || {
        file.map(folder_of)
            .into_iter()
            .chain([Path::new(".")])
            .find(has_settings)
            .map(|folder| Workdir::new(folder, "default"))
    };
    file.and_then(encrypting_directory).or_else(nearby)
}

/// Fails if the file, which need not exist, is the state of a working directory that asks for encryption.
pub fn check_plain_is_allowed(file: &Path) -> Result<()> {
    let Some(Workdir { folder, .. }) = encrypting_directory(file) else { return Ok(()) };
    bail!(
        "OpenTofu is set up to encrypt this state, and it would be written in the clear. Name its working directory, {}, \
         in place of the file, and it is encrypted",
        shell_word(&location_of(&from_here(&folder)))
    )
}

/// The working directory that has this file as its state, and asks for encryption. It may be the current one, or one
/// above the file.
pub fn encrypting_directory(file: &Path) -> Option<Workdir> {
    directory_where(file, asks_once)
}

/// Whether a folder asks for encryption. The answer is kept, since the states of a fleet share the folders above them.
fn asks_once(folder: &Path) -> bool {
    static ANSWERS: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    *answers.entry(folder.into()).or_insert_with(|| asks_for_encryption(folder) == Some(true))
}
