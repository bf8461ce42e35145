//! Telling that OpenTofu has encrypted a state, or is meant to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};

use super::declared::backend_of;
use super::location_of;
use super::workspaces::workspace_file;
use crate::base::{Limit, folder_of, name_of, shell_word};
use crate::state::State;
use crate::sys::{from_here, real_path};
use crate::terraform::asks_for_encryption;

/// The key that OpenTofu writes before the long ciphertext.
const SIGN: &[u8] = b"\"encrypted_data\":";
const START: usize = 1 << 16;

/// Whether these bytes, which may be only the start of a state, are those of an encrypted one.
pub fn looks_encrypted(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(START)];
    // A resource may have an attribute of that name.
    let is_in_resource = |at| memchr::memmem::find(&start[..at], b"\"resources\":").is_some();
    memchr::memmem::find(start, SIGN).is_some_and(|at| !is_in_resource(at))
}

/// Whether a state is encrypted, even if it is damaged.
pub fn is_encrypted(bytes: &[u8]) -> bool {
    looks_encrypted(bytes) && !State::decode(bytes).is_ok_and(|text| State::parse(&text).is_ok())
}

pub fn is_encrypted_file(path: &Path) -> bool {
    let start = |file| Limit::SOURCE.read_from(std::io::Read::take(file, START as u64), 0);
    path.is_file()
        && std::fs::File::open(path).is_ok_and(|file| start(file).is_ok_and(|bytes| looks_encrypted(&bytes)))
}

/// Fails if the file, which need not exist, is the state of a working directory that asks for encryption.
///
/// That directory may be the current one, or one above the file.
pub fn check_plain_is_allowed(file: &Path) -> Result<()> {
    let in_real_folder = |file: &Path| Some(real_path(folder_of(file)).ok()?.join(name_of(file)));
    let real = |file: &Path| real_path(file).ok().or_else(|| in_real_folder(file));
    let names = Vec::from_iter([in_real_folder(file), real(file)].into_iter().flatten());
    // The file of a workspace lies two folders down.
    let above = names.iter().flat_map(|name| name.ancestors().skip(1).take(3));
    for folder in above.chain([Path::new(".")]) {
        if !asks_once(folder) {
            continue;
        }
        let Some(settings) = backend_of(folder).ok().filter(|settings| settings.kind == "local") else {
            continue;
        };
        let workspaces = names.iter().map(|name| name_of(folder_of(name))).chain(["default".into()]);
        let mut files =
            workspaces.filter_map(|workspace| real(&workspace_file(folder, &settings, &workspace)));
        if files.any(|state_file| names.contains(&state_file)) {
            bail!(
                "OpenTofu is set up to encrypt this state, and it would be written in the clear. Name its working \
                 directory, {}, in place of the file, and it is written through OpenTofu",
                shell_word(&location_of(&from_here(folder)))
            );
        }
    }
    Ok(())
}

/// Whether a folder asks for encryption. The answer is kept, since the states of a fleet share the folders above them.
fn asks_once(folder: &Path) -> bool {
    static ANSWERS: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    *answers.entry(folder.into()).or_insert_with(|| asks_for_encryption(folder) == Some(true))
}
