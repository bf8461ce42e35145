//! The lock that Terraform takes on a local state.

use std::fs::File;
use std::io;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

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

/// Whether someone else has the lock. Asking never takes the lock, so `_is_likely` does not matter.
pub fn is_locked(file: &File, _is_likely: impl Fn() -> bool) -> bool {
    foreign_lock(file).is_some()
}

/// The process that holds the lock, if the system tells.
pub fn lock_holder(file: &File) -> Option<i32> {
    foreign_lock(file).map(|lock| lock.l_pid).filter(|pid| *pid > 0)
}

/// Whether a read failed because of someone's lock. Here, a lock never keeps readers out.
pub fn is_lock_error(_: &io::Error) -> bool {
    false
}
