//! Who runs this program.

use std::io;
use std::path::Path;

use super::access::{is_owned_by_another_user, takes_files_from_anyone};
use super::files::{READ_CONTROL, open_with};
use crate::base::folder_of;
use crate::sys::variable;

/// `DOMAIN\user@host`, as Terraform names a lock's holder.
pub fn who() -> String {
    let user = Vec::from_iter(["USERDOMAIN", "USERNAME"].into_iter().filter_map(variable)).join("\\");
    format!("{user}@{}", gethostname::gethostname().to_string_lossy())
}

/// Whether the file is another user's, in a directory that anyone can write to.
pub fn could_be_planted(path: &Path) -> io::Result<bool> {
    // A disk that has no owners, or a folder whose list we may not read, tells nothing.
    Ok(is_owned_by_another_user(&open_with(READ_CONTROL, path)?).unwrap_or(false)
        && open_with(READ_CONTROL, folder_of(path))
            .and_then(|folder| takes_files_from_anyone(&folder))
            .unwrap_or(false))
}

/// Whether a file or a folder belongs to the user who runs this program, as far as its disk tells.
pub fn is_own(path: &Path) -> bool {
    open_with(READ_CONTROL, path).is_ok_and(|file| !is_owned_by_another_user(&file).unwrap_or(false))
}
