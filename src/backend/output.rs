//! `--output`: a patched state that goes somewhere new.

use std::fs;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::encrypted::check_plain_is_allowed;
use crate::base::{Limit, folder_of};
use crate::encryption::looks_encrypted;
use crate::sys;
use crate::sys::{stage, write_private};

/// Writes to a file, a pipe, or standard output for `-`.
///
/// A file that holds something else is never replaced: it may be a state, and it would have no backup.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<()> {
    let has_bytes = || sys::read(path, Limit::STATE).map(|stored| stored == bytes);
    let write = || -> Result<()> {
        if path == Path::new("-") {
            let mut stdout = std::io::stdout().lock();
            return Ok(stdout.write_all(bytes).and_then(|()| stdout.flush())?);
        }
        if !looks_encrypted(bytes) {
            check_plain_is_allowed(path)?;
        }
        match fs::metadata(path) {
            Err(_) => stage(path, bytes)?.persist_noclobber(path).map(drop)?,
            Ok(existing) if !existing.is_file() => {
                return Ok(OpenOptions::new().write(true).open(path)?.write_all(bytes)?);
            }
            // `mktemp` leaves an empty file.
            Ok(existing) if existing.len() == 0 => write_private(&sys::real_path(path)?, bytes)?,
            Ok(_) => ensure!(has_bytes()?, "it exists and holds something else; remove it first"),
        }
        sys::sync_folder(folder_of(path))?;
        ensure!(has_bytes()?, "it reads back differently");
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
