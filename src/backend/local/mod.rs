//! A state in a local file.

mod guard;
mod held;
mod in_place;

use std::fs;
use std::fs::{File, OpenOptions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use guard::LockedFile;
use held::Held;

use super::lock::LockAttempt;
use super::{
    Abilities, Backend, BackendError, BackendFacts, Identity, LockError, LockGuard, LockSearch, Locks,
    Snapshot, StateArg, StateHandle, Wait, location_of,
};
use crate::base::{LOCK_FILE, Limit, WORKSPACE_FOLDER, decode, folder_of, name_of};
use crate::sys;
use crate::sys::{FileId, file_lock};
use crate::terraform::LockInfo;

/// The holder of a lock that we have ourselves.
const THIS_RUN: &str = "this run";

/// How often a file is read that keeps changing meanwhile.
const MOST_READS: usize = 20;

/// A state in a local file.
pub struct LocalFile {
    /// The path as it was named, which is where Terraform looks for the lock's holder.
    named: PathBuf,
    real: PathBuf,
}

/// The handle of the state in a file, which need not exist.
pub fn handle(path: &Path) -> Result<StateHandle> {
    let backend = LocalFile::new(path)?;
    let real = backend.real.clone();
    let above_workspaces = folder_of(&real).parent().filter(|folder| folder.ends_with(WORKSPACE_FOLDER));
    let folders = [Some(folder_of(path)), Some(folder_of(&real)), above_workspaces.and_then(Path::parent)];
    let lock_file =
        folders.into_iter().flatten().map(|folder| folder.join(LOCK_FILE)).find(|file| file.exists());
    Ok(StateHandle {
        lock_file,
        home: folder_of(&real).to_owned(),
        size: real.metadata().ok().map(|metadata| metadata.len()),
        ..StateHandle::new(location_of(path), StateArg::to(path), Identity::File(real), Box::new(backend))
    })
}

impl LocalFile {
    fn new(named: &Path) -> Result<Self> {
        ensure!(
            !cfg!(windows) || !named.to_string_lossy().contains('*'),
            "a shell on Windows does not expand *. Name each state, or search a directory with --recursive"
        );
        let real = match sys::real_path(named) {
            // A deleted state can still be restored.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let target =
                    folder_of(named).join(fs::read_link(named).unwrap_or_else(|_| name_of(named).into()));
                sys::real_path(folder_of(&target)).map_err(|_| BackendError::Missing)?.join(name_of(&target))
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

    fn try_lock(&self) -> Result<LockAttempt<(File, Held)>> {
        let is_gone = |error: &std::io::Error| error.kind() == ErrorKind::NotFound;
        loop {
            let held = match FileId::at(&self.real) {
                Err(error) if is_gone(&error) => bail!(BackendError::Changed),
                id => Held::claim(id.context("cannot open the state for writing")?),
            };
            let Some(held) = held else { return Ok(LockAttempt::HeldBy(THIS_RUN.into())) };
            let file = match OpenOptions::new().read(true).write(true).open(&self.real) {
                Err(error) if is_gone(&error) => bail!(BackendError::Changed),
                file => file.context("cannot open the state for writing")?,
            };
            if !file_lock::try_lock(&file).context("cannot lock the state")? {
                return Ok(LockAttempt::HeldBy(self.holder_of(&file).to_string()));
            }
            // Otherwise another run renamed a new file into place between our open and our lock.
            if sys::is_at(&file, &self.real)? && held.is_for(&file)? {
                return Ok(LockAttempt::Taken((file, held)));
            }
        }
    }

    /// Opens the file for reading. Fails while we hold its lock, since only the guard may read it then.
    fn open(&self) -> Result<File> {
        ensure!(!Held::covers(&self.real), BackendError::BeingWritten(THIS_RUN.into()));
        match File::open(&self.real) {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(BackendError::Missing),
            file => file.context("cannot read the state"),
        }
    }

    fn is_locked(&self, file: &File) -> bool {
        file_lock::is_locked(file, || self.info_files().iter().any(|info| info.exists()))
    }

    fn holder_of(&self, file: &File) -> LockInfo {
        let read =
            |path: &PathBuf| serde_json::from_slice::<LockInfo>(&sys::read(path, Limit::SOURCE).ok()?).ok();
        let process =
            || file_lock::lock_holder(file).map_or("another process".into(), |pid| format!("process {pid}"));
        self.info_files().iter().find_map(read).unwrap_or_else(|| LockInfo::of_unknown(process()))
    }
}

impl Backend for LocalFile {
    fn read(&self) -> Result<Snapshot> {
        // Opening a named pipe would wait for a writer.
        ensure!(self.real.is_file() || !self.real.exists(), "it is not a regular file");
        for _ in 0..MOST_READS {
            let file = self.open()?;
            let stamp = || file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()));
            let before = stamp()?;
            let being_written = || BackendError::BeingWritten(self.holder_of(&file).to_string());
            let bytes = match Limit::STATE.read_from(&file, before.0) {
                Err(error) if error.downcast_ref().is_some_and(file_lock::is_lock_error) => {
                    bail!(being_written())
                }
                bytes => bytes.context("cannot read the state")?,
            };
            // Terraform empties the file and writes it again, under its lock.
            ensure!(!self.is_locked(&file) || is_whole(&bytes), being_written());
            // A file that was replaced while we read it may have been spoiled under us.
            if stamp()? == before && sys::is_at(&file, &self.real)? {
                return Ok(bytes.into());
            }
        }
        bail!(BackendError::BeingWritten("another process".into()))
    }

    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    fn lock<'a>(&'a self, old: &'a Snapshot, wait: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        Ok(Box::new(LockedFile::take(self, old, wait)?))
    }

    fn facts(&self) -> BackendFacts<'_> {
        let abilities = Abilities { locks: Some(self), ..Abilities::default() };
        BackendFacts { abilities, ..BackendFacts::default() }
    }
}

impl Locks for LocalFile {
    fn holder(&self, _: LockSearch) -> Result<Option<LockInfo>> {
        let file = self.real.is_file().then(|| self.open()).transpose()?;
        Ok(file.filter(|file| self.is_locked(file)).map(|file| self.holder_of(&file)))
    }

    fn break_lock(&self, _: &LockInfo) -> Result<()> {
        bail!("the lock of a file cannot be broken. It ends with the process that holds it")
    }
}

fn is_whole(bytes: &[u8]) -> bool {
    decode(bytes).is_ok_and(|text| crate::json::Node::parse(&text).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_the_lock_only_the_guard_opens_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let [path, twin] = ["a", "b"].map(|name| folder.path().join(name));
        fs::write(&path, "{}").unwrap();
        fs::hard_link(&path, &twin).unwrap();
        let [state, twin] = [path, twin].map(|path| LocalFile::new(&path).unwrap());
        let (old, wait) =
            (state.read().unwrap(), Wait { timeout: std::time::Duration::ZERO, on_start: &|_| () });
        let mut guard = state.lock(&old, wait).ok().unwrap();
        for error in
            [state.read().err(), twin.read().err(), twin.lock(&old, wait).err().map(|failed| failed.error)]
        {
            assert!(error.unwrap().to_string().contains(THIS_RUN));
        }
        guard.check().unwrap();
        drop(guard);
        assert_eq!(*twin.read().unwrap().bytes, *b"{}");
    }
}
