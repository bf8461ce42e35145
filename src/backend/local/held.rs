//! The files that this process has locked.
//!
//! On macOS, closing any descriptor of a file ends the process's lock on it, and on Windows no other handle can read a
//! locked file. So such a file is not opened a second time, under any of its names.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::sys::FileId;

/// The right to have one file open for locking.
pub struct Held(FileId);

fn all() -> MutexGuard<'static, Vec<FileId>> {
    static ALL: Mutex<Vec<FileId>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Held {
    /// Claims a file. `None` if this process has claimed it already.
    pub fn claim(id: FileId) -> Option<Self> {
        let mut all = all();
        (!all.contains(&id)).then(|| Held(*all.push_mut(id)))
    }

    pub fn is_for(&self, file: &File) -> io::Result<bool> {
        Ok(FileId::of(file)? == self.0)
    }

    pub fn covers(path: &Path) -> bool {
        FileId::at(path).is_ok_and(|id| all().contains(&id))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        all().retain(|id| *id != self.0);
    }
}
