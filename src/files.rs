//! Reading files within a stated limit, and writing them whole or not at all.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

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

/// In MiB.
#[derive(Clone, Copy)]
pub struct Limit(u64);

impl Limit {
    /// What is only read: a state, any answer of a server, plan JSON or a schema.
    pub const STATE: Limit = Limit(1024);
    /// A state that is written, since restoring it takes the state and its backup at once.
    pub const WRITTEN: Limit = Limit(512);

    /// A state that is in memory several times: for a change of its structure, or for a remote write.
    pub const REWRITTEN: Limit = Limit(256);
    /// Saved plans and journal entries, which grow with the number of findings.
    pub const RECORD: Limit = Limit(256);
    /// Migrations, variable files, settings and Terraform's configuration.
    pub const SOURCE: Limit = Limit(4);

    pub fn check(self, size: usize) -> Result<()> {
        ensure!(size as u64 <= self.0 << 20, "it is larger than the limit of {} MiB", self.0);
        Ok(())
    }

    /// Makes room for `more` bytes, if that is within the limit. The buffer doubles, but not beyond the limit.
    pub fn reserve(self, buffer: &mut Vec<u8>, more: u64) -> Result<()> {
        let needed = buffer.len().saturating_add(more.try_into().unwrap_or(usize::MAX));
        self.check(needed)?;
        if needed > buffer.capacity() {
            let capacity = needed.max(buffer.capacity() * 2).min((self.0 << 20) as usize);
            buffer
                .try_reserve_exact(capacity - buffer.len())
                .context("there is not enough memory to read it")?;
        }
        Ok(())
    }

    /// Reads to the end. `size` is what the reader claims to hold, or 0 if it cannot tell.
    pub fn read_from(self, reader: impl Read, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reserve(&mut bytes, size)?;
        self.check(reader.take((self.0 << 20) + 1).read_to_end(&mut bytes)?)?;
        Ok(bytes)
    }

    pub fn read_file(self, file: &File) -> Result<Vec<u8>> {
        self.read_from(file, file.metadata()?.len())
    }

    /// The same, into huge pages: with small ones, the page faults take longer than the reading.
    pub fn read_large(self, file: &File) -> Result<Bytes> {
        let size = file.metadata()?.len();
        if (4 << 20..=self.0 << 20).contains(&size) {
            let mut memory =
                crate::unix::huge_pages(size as usize).context("there is not enough memory to read it")?;
            if crate::unix::fill(file, &mut memory).is_ok() && file.metadata()?.len() == size {
                return Ok(Bytes(Box::new(memory)));
            }
        }
        self.read_file(file).map(Bytes::from)
    }

    pub fn read(self, path: &Path) -> Result<Vec<u8>> {
        let bytes = File::open(path).map_err(anyhow::Error::from).and_then(|file| self.read_file(&file));
        bytes.with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn read_text(self, path: &Path) -> Result<String> {
        let bytes = self.read(path)?;
        Ok(crate::text::decode(&bytes)
            .with_context(|| format!("cannot read {}", path.display()))?
            .into_owned())
    }
}

/// The ending of a file that [`stage`] is writing.
const PARTIAL: &str = ".tfstate-fix-partial";

/// A synced file beside `path` that only its owner can read, ready to be renamed.
///
/// It is locked for as long as it is open. One in the same folder that nobody has locked was left by a crash, and goes.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let (folder, prefix) = (folder_of(path), format!(".{}.", name_of(path)));
    remove_abandoned(folder);
    let mut file = loop {
        let file = tempfile::Builder::new().prefix(&prefix).suffix(PARTIAL).tempfile_in(folder)?;
        // Where files cannot be locked, none is taken for abandoned.
        _ = file.as_file().lock();
        // Otherwise another run removed it before we had the lock.
        if file.path().try_exists()? {
            break file;
        }
    };
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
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
    stage(path, bytes)?.persist(path)?;
    crate::unix::sync_folder(folder_of(path))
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

/// The last part of a path, for names and messages.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds `path`; `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// An absolute path as the user would type it: relative, unless it shares only the root with the current directory.
pub fn from_here(path: &Path) -> std::path::PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let is_near = here.components().take(2).eq(path.components().take(2));
    match pathdiff::diff_paths(path, &here).filter(|_| is_near) {
        Some(relative) if relative.as_os_str().is_empty() => ".".into(),
        relative => relative.unwrap_or_else(|| path.to_owned()),
    }
}
