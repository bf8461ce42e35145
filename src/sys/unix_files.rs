//! What files have only on Unix: owners, modes, links and inodes.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::{fs, io};

use xattr::FileExt as _;

/// Whether `path` still names the open `file`.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(is_same_file(&file.metadata()?, &fs::metadata(path)?))
}

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Whether `path` is another name for it, as `/dev/stdout` is.
pub fn is_standard_output(path: &Path) -> bool {
    let own =
        io::stdout().as_fd().try_clone_to_owned().and_then(|descriptor| File::from(descriptor).metadata());
    let is_special = path.starts_with("/dev") || path.starts_with("/proc");
    is_special && own.is_ok_and(|own| fs::metadata(path).is_ok_and(|named| is_same_file(&own, &named)))
}

pub fn link_count(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.nlink())
}

pub fn overwrite_start(file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, 0)
}

/// A new file that only its owner can read. It never follows a link that is already there.
pub fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A temporary folder that only its owner can enter.
pub fn private_scratch() -> io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new()
        .prefix("tfstate-fix-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()?;
    super::interrupt::remove_on_exit(folder.path());
    Ok(folder)
}

pub fn link(target: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

/// Makes a new or renamed entry of the folder survive a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Gives `new` the mode, owner and extended attributes (ACLs among them) of `old`.
///
/// Returns what could not be carried over, which only a privileged user could have done.
pub fn copy_access(old: &File, new: &File) -> io::Result<Vec<&'static str>> {
    let (wanted, actual) = (old.metadata()?, new.metadata()?);
    let mut lost = Vec::new();
    if wanted.gid() != actual.gid() && fchown(new, None, Some(wanted.gid())).is_err() {
        lost.push("group");
    }
    if wanted.uid() != actual.uid() && fchown(new, Some(wanted.uid()), None).is_err() {
        lost.push("owner");
    }
    let copy = |name: &std::ffi::OsString| match old.get_xattr(name)? {
        Some(value) if new.get_xattr(name)?.as_ref() != Some(&value) => new.set_xattr(name, &value),
        _ => Ok(()),
    };
    if old.list_xattr().into_iter().flatten().filter(|name| copy(name).is_err()).count() > 0 {
        lost.push("extended attributes");
    }
    // Another group must not inherit the right to read the state's secrets.
    let mode = if lost.contains(&"group") {
        wanted.mode() & (!0o070 | (wanted.mode() & 0o007) << 3)
    } else {
        wanted.mode()
    };
    new.set_permissions(fs::Permissions::from_mode(mode))?;
    Ok(lost)
}
