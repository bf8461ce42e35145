//! Writing over a state, so that no crash leaves anything that Terraform would take for another state.
//!
//! Terraform reads an empty file as no state, and a mixture of two states can be valid JSON. So the file is never emptied,
//! and from the first step to the last it starts with a line that is not JSON. Each step is on disk before the next.

use std::fs::File;
use std::io;
use std::io::{Seek, SeekFrom, Write};

use crate::state::UNFINISHED_WRITE;
use crate::sys;

/// The operations on the file, which a test can cut short.
pub trait Target {
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()>;
    fn set_length(&mut self, length: usize) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
}

impl Target for &File {
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset as u64))?;
        self.write_all(bytes)
    }

    fn set_length(&mut self, length: usize) -> io::Result<()> {
        self.set_len(length as u64)
    }

    fn sync(&mut self) -> io::Result<()> {
        sys::sync_file(self)
    }
}

pub fn overwrite(file: &mut impl Target, content: &[u8]) -> io::Result<()> {
    let (start, rest) = content.split_at(content.len().min(UNFINISHED_WRITE.len()));
    file.write_at(0, UNFINISHED_WRITE.as_bytes())?;
    file.sync()?;
    file.write_at(start.len(), rest)?;
    file.set_length(content.len())?;
    file.sync()?;
    // This is less than a sector, and so is written whole or not at all.
    file.write_at(0, start)?;
    file.sync()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A disk that keeps every content which a power cut could leave: any choice of the changes since the last sync.
    struct CrashingDisk {
        now: Vec<u8>,
        unsynced: Vec<Vec<u8>>,
        possible: Vec<Vec<u8>>,
    }

    impl CrashingDisk {
        fn change(&mut self, change: impl Fn(&mut Vec<u8>)) {
            change(&mut self.now);
            let mut changed = self.unsynced.clone();
            changed.iter_mut().for_each(change);
            self.possible.extend(changed.clone());
            self.unsynced.extend(changed);
        }
    }

    impl Target for CrashingDisk {
        fn write_at(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
            for (number, sector) in bytes.chunks(512).enumerate() {
                let (start, end) = (offset + number * 512, offset + number * 512 + sector.len());
                self.change(|file| {
                    file.resize(file.len().max(end), 0);
                    file[start..end].copy_from_slice(sector);
                });
            }
            Ok(())
        }

        fn set_length(&mut self, length: usize) -> io::Result<()> {
            self.change(|file| file.resize(length, 0));
            Ok(())
        }

        fn sync(&mut self) -> io::Result<()> {
            self.unsynced = vec![self.now.clone()];
            Ok(())
        }
    }

    #[test]
    fn a_power_cut_leaves_the_old_state_the_new_one_or_a_file_that_is_not_json() {
        for (old, new) in [(2000, 1200), (1200, 2000), (1500, 1500), (0, 1200), (1200, 30), (30, 1200)] {
            let (old, new) = (vec![b'1'; old], vec![b'2'; new]);
            let mut disk =
                CrashingDisk { now: old.clone(), unsynced: vec![old.clone()], possible: Vec::new() };
            overwrite(&mut disk, &new).unwrap();
            assert_eq!(disk.unsynced, std::slice::from_ref(&new));
            assert!(
                disk.possible.iter().all(|left| *left == old || *left == new || left.starts_with(b"!! "))
            );
        }
    }
}
