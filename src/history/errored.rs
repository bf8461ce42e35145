//! Whose copy an `errored.tfstate` is. All environments and workspaces of a directory leave theirs under that one name.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::backend::{StateHandle, location_of, or_empty};
use crate::base::{ERRORED_FILE, Limit, decode_damaged, folder_of};
use crate::state::{State, lineage_in};
use crate::sys;

/// An `errored.tfstate` that is a state's copy, or may be.
pub struct ErroredFile {
    pub path: PathBuf,
    /// The sentence that says why it may be another state's.
    pub doubt: Option<String>,
}

impl ErroredFile {
    /// The file in a state's working directory, or beside its file, unless its lineage shows it to be another state's.
    pub fn of(handle: &StateHandle) -> Option<Self> {
        let path = path_for(handle)?;
        // A file that cannot be read fails where it is used.
        let Some(lineage) = sys::read(&path, Limit::STATE).ok().and_then(|bytes| lineage_of(&bytes)) else {
            return Some(ErroredFile { path, doubt: None });
        };
        let stored = handle.backend.read().unwrap_or_default().bytes;
        let own = lineage_of(&stored);
        let is_own = own.as_ref() == Some(&lineage);
        if !is_own && own.is_some() && !may_be_blank(handle, stored) {
            return None;
        }
        let mut doubt = None;
        for sibling in handle.siblings() {
            let reason = match sibling.and_then(|other| Ok((last_lineage(&other)?, other.location))) {
                Ok((Some(theirs), _)) if theirs != lineage => continue,
                Ok((Some(_), _)) if !is_own => return None,
                Ok((Some(_), other)) => format!("{other} has the same lineage"),
                _ if is_own => continue,
                Ok((None, other)) => format!("{other} shows no lineage either"),
                Err(error) => format!("not all of them can be read ({error:#})"),
            };
            doubt.get_or_insert(format!(
                "{} may be that of another environment or workspace of its directory, since {reason}",
                location_of(&path)
            ));
        }
        Some(ErroredFile { path, doubt })
    }
}

fn path_for(handle: &StateHandle) -> Option<PathBuf> {
    let folders = handle.workdir.iter().map(|workdir| workdir.folder.clone());
    let folders = folders
        .chain(handle.module_folder.clone())
        .chain(handle.file().map(|file| sys::from_here(folder_of(file))));
    let mut files = folders.map(|folder| folder.join(ERRORED_FILE));
    files.find(|path| path.is_file() && sys::real_path(path).ok().as_deref() != handle.file())
}

fn lineage_of(bytes: &[u8]) -> Option<String> {
    lineage_in(&decode_damaged(bytes)).map(Into::into)
}

/// Whether the stored state may be the empty one that a backend makes, with a lineage of its own, where it finds none.
fn may_be_blank(handle: &StateHandle, stored: Vec<u8>) -> bool {
    let Ok(plain) = handle.decode(stored.into()) else { return true };
    State::decode(&plain.bytes).is_ok_and(|text| State::parse(&text).is_ok_and(|state| state.is_blank()))
}

/// The lineage of a state, or else of its last older version.
fn last_lineage(handle: &StateHandle) -> Result<Option<String>> {
    let present = or_empty(handle.backend.read()).context(handle.location.clone())?;
    let of_version = || {
        let last = handle.backend.versions(None).ok()?.into_iter().next()?;
        lineage_of(&handle.backend.read_version(&last.id).ok()??)
    };
    Ok(lineage_of(&present.bytes).or_else(of_version))
}
