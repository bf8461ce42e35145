//! Telling whose encryption settings apply to a state that is named as a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};

use super::declared::backend_of;
use super::location_of;
use super::workspaces::workspace_file;
use crate::base::{Limit, folder_of, name_of, shell_word};
use crate::encryption::{Settings, asks_for_encryption, looks_encrypted};
use crate::sys::{from_here, real_path};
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
            .map(|folder| Workdir { folder: folder.into(), workspace: "default".into() })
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
        let mut workspaces = names.iter().map(|name| name_of(folder_of(name))).chain(["default".into()]);
        let has_file = |workspace: &String| {
            real(&workspace_file(folder, &settings, workspace)).is_some_and(|file| names.contains(&file))
        };
        if let Some(workspace) = workspaces.find(has_file) {
            return Some(Workdir { folder: folder.into(), workspace });
        }
    }
    None
}

/// Whether a folder asks for encryption. The answer is kept, since the states of a fleet share the folders above them.
fn asks_once(folder: &Path) -> bool {
    static ANSWERS: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    *answers.entry(folder.into()).or_insert_with(|| asks_for_encryption(folder) == Some(true))
}
