//! Reading files within a stated limit, and writing them whole or not at all.

use std::fs::File;
use std::io;
use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{FileId, create_private, sync_file, sync_folder};
use crate::base::{FileSystem, Limit, folder_of, name_of};

/// The ending of a file that [`stage`] is writing.
const PARTIAL: &str = ".tfstate-fix-partial";

/// A synced file beside `path` that only its owner can read, ready to be renamed.
///
/// The file is locked while it is open. So an unlocked one in the same folder was left by a crash, and is removed.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let (folder, prefix) = (folder_of(path), format!(".{}.", name_of(path)));
    remove_abandoned(folder);
    let file = loop {
        let file =
            tempfile::Builder::new().prefix(&prefix).suffix(PARTIAL).make_in(folder, create_private)?;
        // Where files cannot be locked, none is taken for abandoned.
        _ = file.as_file().lock();
        // Another run may have removed the file before we had the lock.
        if file.path().try_exists()? {
            break file;
        }
    };
    file.as_file().write_all(bytes)?;
    sync_file(file.as_file())?;
    Ok(file)
}

fn remove_abandoned(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if name_of(&entry.path()).ends_with(PARTIAL)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            _ = std::fs::remove_file(entry.path());
        }
    }
}

/// Replaces `path` in one step that survives a power cut.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut staged = stage(path, bytes)?;
    // Unlike `persist`, `rename` takes a long path on Windows.
    std::fs::rename(staged.path(), path)?;
    staged.disable_cleanup(true);
    drop(staged);
    sync_folder(folder_of(path))
}

/// Whether `path` still names the open `file`.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(FileId::of(file)? == FileId::at(path)?)
}

/// An absolute path without links. On Windows it has the usual form, with no `\\?\`, wherever that means the same.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// The entries of a folder in name order, without hidden ones such as editors' swap files.
pub fn visible_entries(folder: &Path) -> Result<Vec<std::path::PathBuf>> {
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.with_context(|| format!("cannot list {}", folder.display()))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

/// An absolute path as the user would type it: relative, unless it shares only the root with the current directory.
pub fn from_here(path: &Path) -> std::path::PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let first_folder =
        |path: &Path| path.ancestors().filter(|above| above.parent().is_some()).last().map(Path::to_owned);
    match pathdiff::diff_paths(path, &here) {
        Some(relative) if relative.as_os_str().is_empty() => ".".into(),
        Some(relative) if first_folder(&here) == first_folder(path) => relative,
        _ => path.to_owned(),
    }
}

/// The real disk.
pub struct Disk;

impl FileSystem for Disk {
    fn read(&self, path: &Path, limit: Limit) -> Result<Vec<u8>> {
        read(path, limit)
    }

    fn files_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        Ok(visible_entries(folder)?.into_iter().filter(|path| !path.is_dir()).collect())
    }
}

pub fn read(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        limit.read_from(&file, file.metadata()?.len())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path, limit: Limit) -> Result<String> {
    Disk.read_text(path, limit)
}

/// The SHA-256 of a file of any size, in hexadecimal.
pub fn sha256_of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (io::BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let piece @ [_, ..] = file.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        file.consume(length);
    }
    Ok(base16ct::lower::encode_string(&hasher.finalize()))
}
