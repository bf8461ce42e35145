//! Reading a large file with two threads, since most of the time goes into getting the pages of memory.
//!
//! Huge pages are quicker while the system has some at hand, and several times slower when it has to get them first.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::base::join;

const PART: usize = 2 << 20;

/// `None` if the file must be read in the usual way. Its position is left as it is.
pub fn read_quickly(file: &File, size: u64) -> Result<Option<Vec<u8>>> {
    if size < 2 * PART as u64 {
        return Ok(None);
    }
    let mut bytes =
        bytemuck::try_zeroed_vec(size as usize).ok().context("there is not enough memory to read it")?;
    // Each thread takes the next part, since the second may be slow to start.
    let parts = Mutex::new(bytes.chunks_mut(PART).zip((0..).step_by(PART)));
    let next = || parts.lock().unwrap_or_else(PoisonError::into_inner).next();
    let read = || std::iter::from_fn(next).try_for_each(|(part, offset)| file.read_exact_at(part, offset));
    let (second, first) = join(read, read);
    Ok((first.and(second).is_ok() && file.metadata()?.len() == size).then_some(bytes))
}
