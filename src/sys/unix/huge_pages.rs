//! Reading a large file into huge pages, since with small ones the page faults take longer than the reading.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::base::join;

/// `None` if the file must be read in the usual way. Its position is left as it is.
pub fn read_quickly(file: &File, size: u64) -> Result<Option<memmap2::MmapMut>> {
    if size < 4 << 20 {
        return Ok(None);
    }
    let mut memory = huge_pages(size as usize).context("there is not enough memory to read it")?;
    Ok((read_halves(file, &mut memory).is_ok() && file.metadata()?.len() == size).then_some(memory))
}

/// Fills `memory` from the start of a file, with two threads. Most of the time goes into getting the pages.
fn read_halves(file: &File, memory: &mut [u8]) -> io::Result<()> {
    let (first, second) = memory.split_at_mut(memory.len() / 2);
    let (middle, second) = (first.len() as u64, Mutex::new(second));
    let read_second =
        || file.read_exact_at(&mut second.lock().unwrap_or_else(PoisonError::into_inner), middle);
    let (second, first) = join(read_second, || file.read_exact_at(first, 0));
    first.and(second)
}

/// Zeroed memory, in huge pages where the system has them.
fn huge_pages(size: usize) -> io::Result<memmap2::MmapMut> {
    let memory = memmap2::MmapMut::map_anon(size)?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}
