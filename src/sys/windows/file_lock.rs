//! The lock that Terraform takes on a local state. While it is held, no other handle can read the file.

use std::fs::{File, TryLockError};
use std::io;

const ERROR_LOCK_VIOLATION: i32 = 33;

/// Takes the `LockFileEx` lock that Terraform takes, until `file` is closed. False if someone holds it.
///
/// Terraform's range is the first 2^64 - 2^32 bytes, which lie within the range of `File::try_lock`.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether someone else has the lock.
///
/// Asking takes a lock for a moment, which could turn a Terraform away. So it asks only if a lock `is_likely`.
pub fn is_locked(file: &File, is_likely: impl Fn() -> bool) -> bool {
    is_likely() && matches!(file.try_lock_shared().map(|()| file.unlock()), Err(TryLockError::WouldBlock))
}

/// The process that holds the lock, which Windows does not tell.
pub fn lock_holder(_: &File) -> Option<i32> {
    None
}

/// Whether a read failed because of someone's lock.
pub fn is_lock_error(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_LOCK_VIOLATION)
}
