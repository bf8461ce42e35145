//! A local state under its lock, and how it is replaced.
//!
//! Writing in place would tear the state in a crash, so a new file is renamed into its place. But a Terraform that waits
//! for our lock has the old file open, and would write there.
//!
//! - On Unix, we spoil the old, unlinked file before we unlock: the waiting Terraform stops before it does anything.
//! - On Windows, the rename fails while Terraform has the file open. We then write [`in_place`].
//! - A file that has another hard link can be neither spoiled nor left behind, so it is written in place too.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, ensure};

use super::held::Held;
use super::{LocalFile, in_place};
use crate::backend::lock::acquire;
use crate::backend::{
    BackendError, BackupReceipt, Content, LockGuard, Released, Restamped, Snapshot, Wait, WriteError,
};
use crate::base::{folder_of, name_of};
use crate::sys;
use crate::sys::{FileId, file_lock};
use crate::terraform::LockInfo;

const SPOILED: &[u8] = b"!! tfstate-fix replaced this state while you waited for its lock. Run again.\n";

fn recreate(path: &Path) -> io::Result<File> {
    _ = fs::remove_file(path);
    sys::create_private(path)
}

/// Whether a file has this content. It is read through the descriptor that holds the lock, a piece at a time.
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
pub struct LockedFile<'a> {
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
    /// What the new file lacks of the old one, such as its owner.
    lost: Vec<&'static str>,
    warnings: Vec<String>,
    /// The claims to both files. They are the last field, so that the files are closed first.
    held: Vec<Held>,
}

impl<'a> LockedFile<'a> {
    pub fn take(state: &'a LocalFile, old: &'a Snapshot, wait: Wait) -> Result<Self> {
        let is_created = old.bytes.is_empty()
            && match sys::create_private(&state.real) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists || state.real.exists() => false,
                created => created.map(|_| true).context("cannot create the state file")?,
            };
        let (old_file, held) = acquire(wait, || state.try_lock())?;
        // Fixed names, guarded by the lock: the next run clears what a crash left.
        let beside =
            |ending| folder_of(&state.real).join(format!(".{}.tfstate-fix.{ending}", name_of(&state.real)));
        let guard = LockedFile {
            state,
            old,
            old_file,
            is_created,
            new_file: None,
            staged: beside("tmp"),
            spare: beside("old"),
            lost: Vec::new(),
            warnings: Vec::new(),
            held: vec![held],
        };
        let [beside_file, beside_name] = state.info_files();
        let text = LockInfo::new(&state.named.to_string_lossy()).to_json().into_bytes();
        let write_info = |path| recreate(path).and_then(|mut file| file.write_all(&text));
        write_info(&beside_file).context("cannot write in the state's directory")?;
        // A link may lie in a folder that we cannot write; that costs only the holder's name.
        if !beside_name.exists() || state.named.is_symlink() {
            _ = write_info(&beside_name);
        }
        Ok(guard)
    }

    /// Renames `staged` into place. That must be on disk before the old file is spoiled, or a power cut could leave
    /// that as the state. If it cannot be synced, the old file comes back from its second name, `spare`.
    fn swap(&self, new: &File) -> Result<()> {
        let LockedFile { state: LocalFile { real, .. }, staged, spare, .. } = self;
        let (folder, has_spare) = (folder_of(real), fs::hard_link(real, spare).is_ok());
        // A network disk can report a rename as failed after it has made it.
        if let Err(error) = fs::rename(staged, real)
            && !sys::is_at(new, real).context(BackendError::Unconfirmed)?
        {
            return Err(error).context("cannot replace the state file");
        }
        let Err(error) = sys::sync_folder(folder) else { return Ok(()) };
        if !has_spare || fs::rename(spare, real).is_err() {
            return Err(error).context(BackendError::Unconfirmed);
        }
        let error =
            anyhow!(error).context("cannot sync the state's directory, so the old state was put back");
        match sys::sync_folder(folder).and_then(|()| sys::overwrite_start(new, SPOILED)) {
            Ok(()) => Err(error),
            Err(_) => Err(error.context(BackendError::Unconfirmed)),
        }
    }

    /// Renames the new file into place. False if the state must be written in place instead.
    fn replace(&self, new_file: &File) -> Result<bool> {
        if !cfg!(windows) {
            self.swap(new_file)?;
            sys::overwrite_start(&self.old_file, SPOILED).context(BackendError::Unconfirmed)?;
            return Ok(true);
        }
        if !self.lost.is_empty() {
            return Ok(false);
        }
        let real = &self.state.real;
        _ = fs::rename(&self.staged, real);
        let is_replaced = sys::is_at(new_file, real).context(BackendError::Unconfirmed)?;
        if is_replaced {
            sys::sync_file(new_file)
                .and_then(|()| sys::sync_folder(folder_of(real)))
                .context(BackendError::Unconfirmed)?;
        }
        Ok(is_replaced)
    }

    /// Writes over the old file, as Terraform does.
    fn write_in_place(&self, new: &Content, new_file: &File) -> Result<()> {
        let mut old_file = &self.old_file;
        // The room that the new file took is needed if the state grows.
        _ = new_file.set_len(0);
        let Err(error) = in_place::overwrite(&mut old_file, new.joined().as_bytes()) else {
            return Ok(());
        };
        Err(match in_place::overwrite(&mut old_file, &self.old.bytes) {
            Ok(()) => anyhow!(error).context("cannot write the state, so the old state was put back"),
            Err(_) => anyhow!(error).context(
                "the write was cut short. `tfstate-fix doctor --fix` puts the state back from its backup",
            ),
        })
    }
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
            new.write_to(&file)?;
            let lost = sys::copy_access((&self.old_file, &self.state.real), (&file, &self.staged))?;
            sys::sync_file(&file)?;
            Ok((file, lost))
        };
        let (file, lost) = write().context("cannot write the new state")?;
        self.held.extend(Held::claim(FileId::of(&file)?));
        (self.new_file, self.lost) = (Some(file), lost);
        Ok(())
    }

    fn write(&mut self, new: &Content, _: &BackupReceipt) -> Result<Option<Restamped>, WriteError> {
        let (real, old_file) = (&self.state.real, &self.old_file);
        let last_look = || {
            // An editor or `mv` takes no lock.
            ensure!(sys::is_at(old_file, real)?, BackendError::Changed);
            let new_file = self.new_file.as_ref().context("the new state is not staged")?;
            Ok((new_file, sys::link_count(old_file)? > 1))
        };
        let (new_file, has_other_names) = last_look().map_err(WriteError::NotSent)?;
        let (file, lost) = if !has_other_names && self.replace(new_file)? {
            (new_file, &self.lost[..])
        } else {
            self.write_in_place(new, new_file)?;
            (old_file, &[][..])
        };
        self.warnings =
            lost.iter().map(|what| format!("the state file's {what} could not be kept")).collect();
        if has_other_names {
            self.warnings
                .push("the state file has another hard link, which now has the new state too".into());
        }
        let read_back = || {
            let is_written = sys::is_at(file, real)? && has_content(file, &new.0)?;
            ensure!(is_written, "the state reads back differently");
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
        let is_empty = || self.old_file.metadata().is_ok_and(|metadata| metadata.len() == 0);
        let is_unused = || is_empty() && sys::is_at(&self.old_file, &self.state.real).unwrap_or(false);
        if self.is_created && is_unused() && fs::remove_file(&self.state.real).is_ok() {
            _ = sys::overwrite_start(&self.old_file, SPOILED);
        }
        for path in [&self.staged, &self.spare].into_iter().chain(&self.state.info_files()) {
            _ = fs::remove_file(path);
        }
    }
}
