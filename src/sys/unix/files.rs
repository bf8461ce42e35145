//! Files on Unix: owners, modes, links and inodes.

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::{fs, io};

use nix::errno::Errno;
use xattr::FileExt as _;

/// The identity of a file, whatever its names.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|metadata| FileId(metadata.dev(), metadata.ino()))
    }

    /// The identity of the file at `path`. The file is not opened, since on macOS closing it would end a lock of ours.
    pub fn at(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|metadata| FileId(metadata.dev(), metadata.ino()))
    }
}

/// Whether `path` is another name for standard output, as `/dev/stdout` is.
pub fn is_standard_output(path: &Path) -> bool {
    let stdout = || FileId::of(&io::stdout().as_fd().try_clone_to_owned()?.into());
    let is_special = path.starts_with("/dev") || path.starts_with("/proc");
    is_special && stdout().is_ok_and(|stdout| FileId::at(path).is_ok_and(|named| stdout == named))
}

pub fn link_count(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.nlink())
}

pub fn overwrite_start(file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, 0)
}

/// A new file that only its owner can read. It never follows a link that is already there.
pub fn create_private(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    // An inherited ACL would override the mode. Some file systems have none.
    #[cfg(target_os = "macos")]
    let _ = exacl::setfacl(&[path], &[], None);
    Ok(file)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn private_temporary_folder(
    builder: &mut tempfile::Builder,
    parent: &Path,
) -> io::Result<tempfile::TempDir> {
    builder.permissions(fs::Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// Gives `original` another name in a scratch copy. If `original` is a relative link, `target` is its text.
pub fn link(target: &Path, _original: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

/// Whether a file cannot be read because another program has it open exclusively, which Unix does not have.
pub fn is_in_use(_: &io::Error) -> bool {
    false
}

/// Makes what was written to the file survive a power cut, as far as its file system can.
pub fn sync_file(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // On macOS `sync_all` is `F_FULLFSYNC`, which an SMB share refuses. Terraform falls back to `fsync` too.
        Err(error) if error.raw_os_error() == Some(nix::libc::ENOTSUP) => loop {
            match nix::unistd::fsync(file) {
                Err(Errno::EINTR) => {}
                result => return Ok(result?),
            }
        },
        result => result,
    }
}

/// Makes a new or renamed entry of the folder survive a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    sync_file(&File::open(path)?)
}

/// Gives `new` the mode, owner, extended attributes and ACL of `old`. Each comes with its path.
///
/// Returns the properties that only a privileged user could have carried over.
#[cfg_attr(not(target_os = "macos"), allow(unused_variables))]
pub fn copy_access(
    (old, old_path): (&File, &Path),
    (new, new_path): (&File, &Path),
) -> io::Result<Vec<&'static str>> {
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
    // On Linux, the ACL is one of those attributes. Neither call opens a file, so our locks stay.
    #[cfg(target_os = "macos")]
    match exacl::getfacl(old_path, None) {
        Ok(entries) if entries.is_empty() || exacl::setfacl(&[new_path], &entries, None).is_ok() => {}
        // Both fail alike on a file system without ACLs.
        Err(_) if exacl::getfacl(new_path, None).is_err() => {}
        _ => lost.push("ACL"),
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
