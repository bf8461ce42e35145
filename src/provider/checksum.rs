//! Checking that a provider on the disk is the one that `init` has chosen.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::base::portable_text;
use crate::sys::sha256_of_file;
use crate::terraform::{Checksums, Package};

/// The checksum of a folder, as a lock file has it: that of a list of its files with their own checksums.
fn folder_hash(folder: &Path) -> Result<String> {
    let mut lines = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            lines.push((portable_text(entry.path().strip_prefix(folder)?), sha256_of_file(entry.path())?));
        }
    }
    lines.sort();
    let list = String::from_iter(lines.iter().map(|(name, hash)| format!("{hash}  {name}\n")));
    Ok(format!("h1:{}", STANDARD.encode(Sha256::digest(list))))
}

/// Fails unless the package's files have a checksum that was recorded for it.
pub fn check(package: &Package) -> Result<()> {
    let unreadable = || format!("cannot read {}", package.folder.display());
    let matches = match &package.checksums {
        Checksums::None => true,
        Checksums::OfProgram(hash) => sha256_of_file(&package.program).with_context(unreadable)? == *hash,
        Checksums::OfFolder(hashes) => {
            hashes.contains(&folder_hash(&package.folder).with_context(unreadable)?)
        }
    };
    ensure!(matches, "its files in {} do not match any checksum in the lock file", package.folder.display());
    Ok(())
}
