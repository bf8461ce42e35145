//! Reading and writing a large file quickly.

use std::fs::File;
use std::io;
use std::io::Write;
use std::ops::Range;

use anyhow::Result;

use crate::base::Limit;

/// Reads a whole file that was just opened.
pub fn read_large(file: &File, limit: Limit) -> Result<Vec<u8>> {
    limit.read_from(file, file.metadata()?.len())
}

/// A writer that has the disk start on each part of a large file at once, so that the final sync waits for less.
pub struct EagerWriter<'a> {
    file: &'a File,
    /// How much has been written, and how much of that the disk has been told of.
    written: usize,
    started: usize,
}

impl<'a> EagerWriter<'a> {
    const PART: usize = 4 << 20;

    /// `file` must be empty.
    pub fn new(file: &'a File) -> Self {
        EagerWriter { file, written: 0, started: 0 }
    }
}

impl Write for EagerWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(&bytes[..bytes.len().min(Self::PART)])?;
        self.written += length;
        if self.written - self.started >= Self::PART {
            release_cache(self.file, self.started..self.written);
            self.started = self.written;
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Tells Linux to start writing what is new in a part of a file, and to drop the rest from its cache.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn release_cache(file: &File, part: Range<usize>) {
    #[cfg(target_os = "linux")]
    let _ = nix::fcntl::posix_fadvise(
        file,
        part.start as _,
        part.len() as _,
        nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED,
    );
}
