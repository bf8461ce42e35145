//! Looking below a folder for the copies of states that people keep, under any name.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::remote::{is_bookkeeping, is_kept_copy, is_named_like_a_copy};
use crate::base::{BACKUP_FOLDER, portable_text};
use crate::state::starts_like_a_state;

/// The folders that programs fill. Our own backups are searched along with their states.
const SKIPPED: [&str; 4] = [".git", ".terraform", "node_modules", BACKUP_FOLDER];

/// The files that are named like a state or begin like one, and the folders that cannot be listed, each with its error.
pub fn loose_copies_below(root: &Path) -> Vec<Result<PathBuf, (PathBuf, std::io::Error)>> {
    let is_wanted =
        |entry: &DirEntry| entry.depth() == 0 || !SKIPPED.iter().any(|name| entry.file_name() == *name);
    let walk = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let found = walk.filter_map(|entry| match entry {
        Ok(entry) => may_be_copy(entry.path()).then(|| Ok(entry.into_path())),
        Err(error) => Some(Err((error.path().unwrap_or(root).to_owned(), error.into()))),
    });
    found.collect()
}

fn may_be_copy(file: &Path) -> bool {
    let name = portable_text(file);
    if !file.is_file() || (is_bookkeeping(&name) && !is_kept_copy(&name)) {
        return false;
    }
    let mut start = Vec::new();
    // A file that cannot be read is taken, so that its error is seen.
    is_named_like_a_copy(&name)
        || File::open(file).and_then(|file| file.take(4096).read_to_end(&mut start)).is_err()
        || starts_like_a_state(&start)
}
