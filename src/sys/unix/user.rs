//! Who runs this program.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use crate::base::folder_of;

/// `user@host`, as Terraform names a lock's holder.
pub fn who() -> String {
    let uid = nix::unistd::getuid();
    let user = nix::unistd::User::from_uid(uid).ok().flatten().map_or(uid.to_string(), |user| user.name);
    format!("{user}@{}", nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
}

/// Whether the file is another user's, in a directory that anyone can write to.
pub fn could_be_planted(path: &Path) -> io::Result<bool> {
    let is_open = fs::metadata(folder_of(path))?.mode() & 0o002 != 0;
    Ok(is_open && ![0, nix::unistd::geteuid().as_raw()].contains(&fs::symlink_metadata(path)?.uid()))
}

/// Whether a file or a folder belongs to the user who runs this program.
pub fn is_own(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.uid() == nix::unistd::geteuid().as_raw())
}
