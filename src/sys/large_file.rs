//! Reading a large file quickly.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

use crate::base::Limit;

/// What was read from a file or a server.
pub struct Bytes(Box<dyn Deref<Target = [u8]> + Send + Sync>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes(Box::new(bytes))
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

/// Reads a whole file. A large one goes into huge pages, since with small ones the page faults take longer than the
/// reading.
pub fn read_large(file: &File, limit: Limit) -> Result<Bytes> {
    let size = file.metadata()?.len();
    limit.check(size as usize)?;
    if size >= 4 << 20 {
        let mut memory = huge_pages(size as usize).context("there is not enough memory to read it")?;
        if file.read_exact_at(&mut memory, 0).is_ok() && file.metadata()?.len() == size {
            return Ok(Bytes(Box::new(memory)));
        }
    }
    limit.read_from(file, size).map(Bytes::from)
}

/// Zeroed memory, in huge pages where the system has them.
fn huge_pages(size: usize) -> io::Result<memmap2::MmapMut> {
    let memory = memmap2::MmapMut::map_anon(size)?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}
