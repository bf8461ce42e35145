//! Every call that only Unix has.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::signal::{Signal, killpg};
use nix::sys::termios::{self, SetArg, Termios};
use xattr::FileExt as _;

fn whole_file() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

/// Takes the `fcntl` lock that Terraform takes, until `file` is closed. False if someone holds it.
///
/// `File::lock` is `flock`, which Terraform does not see. A plain `fcntl` lock is lost when the process
/// closes any descriptor of the file, so Linux's per-descriptor kind is used where it exists.
pub fn try_lock(file: &File) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    let result = fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file()));
    #[cfg(not(target_os = "linux"))]
    let result = fcntl(file, FcntlArg::F_SETLK(&whole_file()));
    match result {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

/// The lock that someone else has on the file.
fn foreign_lock(file: &File) -> Option<libc::flock> {
    let mut lock = whole_file();
    fcntl(file, FcntlArg::F_GETLK(&mut lock)).ok()?;
    (lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock)
}

pub fn is_locked(file: &File) -> bool {
    foreign_lock(file).is_some()
}

/// The process that holds the lock, if the system tells.
pub fn lock_holder(file: &File) -> Option<i32> {
    foreign_lock(file).map(|lock| lock.l_pid).filter(|pid| *pid > 0)
}

/// Zeroed memory, in huge pages where the system has them.
pub fn huge_pages(size: usize) -> io::Result<memmap2::MmapMut> {
    let memory = memmap2::MmapMut::map_anon(size)?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// Reads the start of a file, in two halves side by side.
pub fn fill(file: &File, buffer: &mut [u8]) -> io::Result<()> {
    let middle = buffer.len() / 2;
    let (first, second) = buffer.split_at_mut(middle);
    let second = std::sync::Mutex::new(second);
    let read_second =
        || file.read_exact_at(&mut second.lock().unwrap_or_else(|held| held.into_inner()), middle as u64);
    let (second, first) = crate::threads::beside(read_second, || file.read_exact_at(first, 0));
    first.and(second)
}

/// Whether `path` still names the open `file`.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(is_same_file(&file.metadata()?, &fs::metadata(path)?))
}

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Whether the file is another user's, in a folder that anyone can write to.
pub fn could_be_planted(path: &Path) -> io::Result<bool> {
    let is_open = fs::metadata(crate::files::folder_of(path))?.mode() & 0o002 != 0;
    Ok(is_open && ![0, nix::unistd::geteuid().as_raw()].contains(&fs::symlink_metadata(path)?.uid()))
}

/// Whether `path` is another name for it, as `/dev/stdout` is.
pub fn is_standard_output(path: &Path) -> bool {
    let own =
        io::stdout().as_fd().try_clone_to_owned().and_then(|descriptor| File::from(descriptor).metadata());
    let is_special = path.starts_with("/dev") || path.starts_with("/proc");
    is_special && own.is_ok_and(|own| fs::metadata(path).is_ok_and(|named| is_same_file(&own, &named)))
}

pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Interrupts, or kills, a child that was started [`in_own_group`], with its own children.
pub fn stop_group(child: u32, by_force: bool) {
    if let Ok(id) = child.try_into() {
        _ = killpg(nix::unistd::Pid::from_raw(id), if by_force { Signal::SIGKILL } else { Signal::SIGINT });
    }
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
    tempfile::Builder::new().prefix("tfstate-fix-").permissions(fs::Permissions::from_mode(0o700)).tempdir()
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

/// `user@host`, as Terraform names a lock's holder.
pub fn who() -> String {
    let uid = nix::unistd::getuid();
    let user = nix::unistd::User::from_uid(uid).ok().flatten().map_or(uid.to_string(), |user| user.name);
    format!("{user}@{}", nix::unistd::gethostname().unwrap_or_default().to_string_lossy())
}

/// The terminal's settings, to put back when a prompt is cut short.
pub struct TerminalMode(Termios);

impl TerminalMode {
    pub fn save() -> Option<Self> {
        termios::tcgetattr(io::stdin()).ok().map(TerminalMode)
    }

    /// Also drops what was typed, so that half a secret does not reach the shell.
    pub fn restore(&self) {
        _ = termios::tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &self.0);
    }
}
