//! A state in a local file.
//!
//! Writing in place would tear the state in a crash. A plain rename would lose the work of a Terraform
//! that waits for our lock, since it has the old file open and would write there. So we rename, and then
//! spoil the old, unlinked file before we unlock: the waiting Terraform stops before it does anything.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::lock::{Attempt, acquire};
use super::{
    Backend, BackendError, BackupReceipt, Content, LockError, LockGuard, LockSearch, Released, Restamped,
    Snapshot, Wait, WriteError,
};
use crate::base::{Limit, decode, folder_of, name_of};
use crate::sys;
use crate::sys::file_lock;
use crate::terraform::LockInfo;

const SPOILED: &[u8] = b"!! tfstate-fix replaced this state while you waited for its lock. Run again.\n";

/// How often a file is read that keeps changing meanwhile.
const MOST_READS: usize = 20;

/// A state in a local file.
pub struct LocalFile {
    /// As it was named, which is where Terraform looks for the lock's holder.
    named: PathBuf,
    pub real: PathBuf,
}

impl LocalFile {
    pub fn new(named: &Path) -> Result<Self> {
        let real = match named.canonicalize() {
            // A deleted state can still be restored.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let target =
                    folder_of(named).join(fs::read_link(named).unwrap_or_else(|_| name_of(named).into()));
                folder_of(&target).canonicalize().map_err(|_| BackendError::Missing)?.join(name_of(&target))
            }
            real => real?,
        };
        Ok(LocalFile { named: named.to_owned(), real })
    }

    fn info_files(&self) -> [PathBuf; 2] {
        [&self.real, &self.named].map(|path| {
            let name = name_of(path);
            folder_of(path).join(format!(".{}.lock.info", name.strip_prefix('.').unwrap_or(&name)))
        })
    }

    fn try_lock(&self) -> Result<Attempt<File>> {
        loop {
            let file = match OpenOptions::new().read(true).write(true).open(&self.real) {
                Err(error) if error.kind() == ErrorKind::NotFound => bail!(BackendError::Changed),
                file => file.context("cannot open the state for writing")?,
            };
            if !file_lock::try_lock(&file).context("cannot lock the state")? {
                return Ok(Attempt::HeldBy(self.holder_of(&file).to_string()));
            }
            // Otherwise another run renamed a new file into place between our open and our lock.
            if sys::is_at(&file, &self.real)? {
                return Ok(Attempt::Taken(file));
            }
        }
    }

    fn holder_of(&self, file: &File) -> LockInfo {
        let read =
            |path: &PathBuf| serde_json::from_slice::<LockInfo>(&sys::read(path, Limit::SOURCE).ok()?).ok();
        self.info_files().iter().find_map(read).unwrap_or_else(|| {
            LockInfo::of_unknown(
                file_lock::lock_holder(file).map_or("another process".into(), |pid| format!("process {pid}")),
            )
        })
    }

    /// Renames `staged` into place. That must be on disk before the old file is spoiled, or a power cut could leave
    /// that as the state. If it cannot be synced, the old file comes back from its second name, `spare`.
    fn swap(&self, staged: &Path, spare: &Path, new: &File) -> Result<()> {
        let (folder, has_spare) = (folder_of(&self.real), fs::hard_link(&self.real, spare).is_ok());
        // A network disk can report a rename as failed after it has made it.
        if let Err(error) = fs::rename(staged, &self.real)
            && !sys::is_at(new, &self.real).context(BackendError::Unconfirmed)?
        {
            return Err(error).context("cannot replace the state file");
        }
        let Err(error) = sys::sync_folder(folder) else { return Ok(()) };
        if !has_spare || fs::rename(spare, &self.real).is_err() {
            return Err(error).context(BackendError::Unconfirmed);
        }
        let error =
            anyhow!(error).context("cannot sync the state's directory, so the old state was put back");
        match sys::sync_folder(folder).and_then(|()| sys::overwrite_start(new, SPOILED)) {
            Ok(()) => Err(error),
            Err(_) => Err(error.context(BackendError::Unconfirmed)),
        }
    }
}

impl Backend for LocalFile {
    fn read(&self) -> Result<Snapshot> {
        // Opening a named pipe would wait for a writer.
        ensure!(self.real.is_file() || !self.real.exists(), "it is not a regular file");
        for _ in 0..MOST_READS {
            let file = match File::open(&self.real) {
                Err(error) if error.kind() == ErrorKind::NotFound => bail!(BackendError::Missing),
                file => file.context("cannot read the state")?,
            };
            let stamp = || file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()));
            let before = stamp()?;
            let bytes = sys::read_large(&file, Limit::STATE).context("cannot read the state")?;
            // Terraform empties the file and writes it again, under its lock.
            if file_lock::is_locked(&file) && !is_whole(&bytes) {
                bail!(BackendError::BeingWritten(self.holder_of(&file).to_string()));
            }
            // A file that was replaced while we read it may have been spoiled under us.
            if stamp()? == before && sys::is_at(&file, &self.real)? {
                return Ok(bytes.into());
            }
        }
        bail!(BackendError::BeingWritten("another process".into()))
    }

    fn holder(&self, _: LockSearch) -> Result<Option<LockInfo>> {
        let file = self.real.is_file().then(|| File::open(&self.real)).transpose()?;
        Ok(file.filter(file_lock::is_locked).map(|file| self.holder_of(&file)))
    }

    fn lock<'a>(&'a self, old: &'a Snapshot, wait: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        let is_created = old.bytes.is_empty()
            && match sys::create_private(&self.real) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists || self.real.exists() => false,
                created => created.map(|_| true).context("cannot create the state file")?,
            };
        let old_file = acquire(wait, || self.try_lock())?;
        // Fixed names, guarded by the lock: the next run clears what a crash left.
        let own =
            |ending| folder_of(&self.real).join(format!(".{}.tfstate-fix.{ending}", name_of(&self.real)));
        let (staged, spare) = (own("tmp"), own("old"));
        let guard = LockedFile {
            state: self,
            old,
            old_file,
            is_created,
            new_file: None,
            staged,
            spare,
            warnings: Vec::new(),
        };
        let [beside_file, beside_name] = self.info_files();
        let text = LockInfo::new(&self.named.to_string_lossy()).to_json();
        let write_info = |path| recreate(path).and_then(|mut file| file.write_all(&text));
        write_info(&beside_file).context("cannot write in the state's directory")?;
        // A link may lie in a folder that we cannot write; that costs only the holder's name.
        if !beside_name.exists() || self.named.is_symlink() {
            _ = write_info(&beside_name);
        }
        Ok(Box::new(guard))
    }
}

fn is_whole(bytes: &[u8]) -> bool {
    decode(bytes).is_ok_and(|text| crate::json::Node::parse(&text).is_ok())
}

fn recreate(path: &Path) -> io::Result<File> {
    _ = fs::remove_file(path);
    sys::create_private(path)
}

/// Compares through the descriptor that holds the lock, without a second copy in memory.
fn has_content(mut file: &File, pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> io::Result<bool> {
    file.rewind()?;
    let mut reader = BufReader::with_capacity(1 << 18, file);
    for piece in pieces {
        let mut expected = piece.as_ref();
        while !expected.is_empty() {
            let chunk = reader.fill_buf()?;
            let length = chunk.len().min(expected.len());
            if length == 0 || chunk[..length] != expected[..length] {
                return Ok(false);
            }
            expected = &expected[length..];
            reader.consume(length);
        }
    }
    Ok(reader.fill_buf()?.is_empty())
}

/// A [`LocalFile`] under its lock. Both files stay locked until the guard is dropped.
struct LockedFile<'a> {
    state: &'a LocalFile,
    old: &'a Snapshot,
    old_file: File,
    /// The old file is an empty one that was made only to be locked.
    is_created: bool,
    new_file: Option<File>,
    /// The name of the new file until it takes the state's place.
    staged: PathBuf,
    /// A second name for the old file, by which it can come back.
    spare: PathBuf,
    warnings: Vec<String>,
}

impl LockGuard for LockedFile<'_> {
    fn check(&mut self) -> Result<()> {
        ensure!(has_content(&self.old_file, [&*self.old.bytes])?, BackendError::Changed);
        Ok(())
    }

    fn stage(&mut self, new: &Content) -> Result<()> {
        _ = fs::remove_file(&self.spare);
        let write = || {
            let file = recreate(&self.staged)?;
            ensure!(file_lock::try_lock(&file)?, "someone else has locked it");
            new.write_to(sys::EagerWriter::new(&file))?;
            // While the disk is busy anyway. Otherwise, closing the old file would have to do it.
            sys::release_cache(&self.old_file, 0..self.old.bytes.len());
            let lost = sys::copy_access(&self.old_file, &file)?;
            file.sync_all()?;
            Ok((file, lost))
        };
        let (file, lost) = write().context("cannot write the new state")?;
        self.warnings.extend(lost.iter().map(|what| format!("the state file's {what} could not be kept")));
        self.new_file = Some(file);
        Ok(())
    }

    fn write(&mut self, new: &Content, _: &BackupReceipt) -> Result<Option<Restamped>, WriteError> {
        let (real, old_file) = (&self.state.real, &self.old_file);
        let last_look = || {
            // An editor or `mv` takes no lock.
            ensure!(sys::is_at(old_file, real)?, BackendError::Changed);
            Ok((
                self.new_file.as_ref().context("the new state is not staged")?,
                sys::link_count(old_file)? > 1,
            ))
        };
        let (new_file, has_other_names) = last_look().map_err(WriteError::NotSent)?;
        self.state.swap(&self.staged, &self.spare, new_file)?;
        if has_other_names {
            self.warnings.push(
                "another hard link still has the old content, and a Terraform that was waiting for the lock \
                 would write there"
                    .into(),
            );
        } else {
            sys::overwrite_start(old_file, SPOILED).context(BackendError::Unconfirmed)?;
        }
        let read_back = || {
            ensure!(
                sys::is_at(new_file, real)? && has_content(new_file, &new.0)?,
                "the state reads back differently"
            );
            Ok(None)
        };
        Ok(read_back().context(BackendError::Unconfirmed)?)
    }

    fn release(mut self: Box<Self>) -> Released {
        Released { warnings: std::mem::take(&mut self.warnings), stuck_lock: None }
    }
}

impl Drop for LockedFile<'_> {
    fn drop(&mut self) {
        let is_unused = || {
            Ok::<_, io::Error>(
                self.old_file.metadata()?.len() == 0 && sys::is_at(&self.old_file, &self.state.real)?,
            )
        };
        if self.is_created && is_unused().unwrap_or(false) && fs::remove_file(&self.state.real).is_ok() {
            _ = sys::overwrite_start(&self.old_file, SPOILED);
        }
        for path in [&self.staged, &self.spare].into_iter().chain(&self.state.info_files()) {
            _ = fs::remove_file(path);
        }
    }
}
