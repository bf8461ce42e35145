//! A private copy of a working directory that has no backend, so that a plan in it can reach neither the real state nor
//! the real files.
//!
//! What the directory names beside and above itself is copied too, at the same relative place. Nothing is linked in its
//! place, since programs take a link for something else than a folder, and write through it.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use log::debug;
use walkdir::{DirEntry, WalkDir};

use super::Workdir;
use super::named_paths::{module_folders, named_by_module, named_by_script, named_in};
use super::scratch_dir::ScratchDir;
use super::storage::{without_storage, without_storage_json};
use crate::base::{
    BACKUP_FOLDER, Limit, STATE_FILE, WORKSPACE_FOLDER, decode_damaged, folder_of, name_of, portable_text,
    tidy,
};
use crate::evidence::{ModuleFile, module_files};
use crate::hcl::Source;
use crate::sys;
use crate::sys::{Disk, write_private};

/// Folders that tools keep for themselves.
const LEFT_OUT: [&str; 5] = [".git", ".terraform", ".terragrunt-cache", ".vs", BACKUP_FOLDER];
/// Folders that a plan may read, but that can be huge. They are copied last.
const BULKY: [&str; 2] = ["node_modules", ".venv"];
/// The most bytes and files that are copied, beyond the modules themselves.
const MOST_BYTES: u64 = 1 << 30;
const MOST_FILES: usize = 100_000;

/// A private copy of a working directory.
#[derive(Clone)]
pub struct DirectoryCopy {
    /// The folder that stands for the top of the file system.
    root: PathBuf,
    real: Workdir,
}

impl DirectoryCopy {
    /// Copies a working directory. `arguments` are texts in which the plan may be given a relative path. The copy
    /// lacks the blocks `dropped` of the encryption settings.
    pub fn make(
        scratch: &ScratchDir,
        workdir: &Workdir,
        data_folder: &Path,
        arguments: &[String],
        dropped: &[&str],
    ) -> Result<Self> {
        let real = sys::real_path(&workdir.folder)?;
        let root = scratch.path().join("root");
        let mut copier = Copier {
            scratch: scratch.path(),
            root: &root,
            real: &real,
            wanted: arguments.iter().flat_map(|text| named_in(text, &real)).collect(),
            done: HashSet::new(),
            room: (MOST_FILES, MOST_BYTES),
        };
        copier.take(&real, Necessity::Always)?;
        for module in module_folders(&real, data_folder) {
            copier.take(&module, Necessity::Always)?;
            copier.wanted.extend(named_by_module(&module, &real));
        }
        copier.take_repository()?;
        while let Some(path) = copier.next_wanted() {
            copier.take(&path, Necessity::IfItFits)?;
        }
        let copy = DirectoryCopy { root, real: Workdir::new(real, &workdir.workspace) };
        for file in module_files(&Disk, &copy.real.folder)? {
            drop_storage(&file, &copy.folder()?, dropped)?;
        }
        create_within(scratch.path(), folder_of(&copy.state_file()?))?;
        Ok(copy)
    }

    pub fn folder(&self) -> Result<PathBuf> {
        mirror(&self.root, &self.real.folder)
    }

    /// Adds a file to the copy of the module in the real folder `module`.
    pub fn add_file(&self, module: &Path, name: &str, text: &str) -> Result<()> {
        let folder = mirror(&self.root, &sys::real_path(module)?)?;
        create_within(&self.root, &folder)?;
        _ = fs::remove_file(folder.join(name));
        Ok(write_private(&folder.join(name), text.as_bytes())?)
    }

    pub fn state_file(&self) -> Result<PathBuf> {
        Ok(match self.real.workspace.as_str() {
            "default" => self.folder()?.join(STATE_FILE),
            name => self.folder()?.join(WORKSPACE_FOLDER).join(name).join(STATE_FILE),
        })
    }

    /// How Terraform spells the start of an absolute path in the copy, and the same start in the real directory.
    pub fn roots(&self) -> Result<[String; 2]> {
        let top = self.real.folder.ancestors().last().unwrap_or(&self.real.folder);
        Ok([mirror(&self.root, top)?, top.into()]
            .map(|path| portable_text(&path).trim_end_matches('/').to_owned()))
    }

    /// Runs `work` while the copy has this state, and no longer: the state holds secrets, and the copy may be kept while
    /// the user is asked something.
    pub fn with_state<T>(&self, text: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        write_private(&self.state_file()?, text.as_bytes())?;
        let result = work();
        _ = fs::remove_file(self.state_file()?);
        result
    }

    pub fn state(&self) -> Result<String> {
        sys::read_text(&self.state_file()?, Limit::STATE)
    }

    /// Runs `work` while the copy has another absolute path.
    pub fn elsewhere<T>(&self, work: impl FnOnce(&DirectoryCopy) -> Result<T>) -> Result<T> {
        let moved = DirectoryCopy { root: self.root.with_file_name("other-root"), ..self.clone() };
        fs::rename(&self.root, &moved.root)?;
        let result = work(&moved);
        fs::rename(&moved.root, &self.root)?;
        result
    }
}

/// How much a plan needs something in the copy.
#[derive(Clone, Copy, PartialEq)]
enum Necessity {
    Always,
    /// A file is left out if it is too large or cannot be read. The unpatched state's plan shows whether that matters.
    IfItFits,
}

/// The work of filling a copy.
struct Copier<'a> {
    scratch: &'a Path,
    root: &'a Path,
    /// The working directory.
    real: &'a Path,
    /// The paths that have been named, and are yet to be copied.
    wanted: VecDeque<PathBuf>,
    done: HashSet<PathBuf>,
    /// How many more files and bytes fit.
    room: (usize, u64),
}

impl Copier<'_> {
    /// The next path to copy. A whole folder above the working directory comes last, so that it crowds nothing out.
    fn next_wanted(&mut self) -> Option<PathBuf> {
        let is_exact =
            |path: &PathBuf| !self.real.starts_with(path) && !BULKY.contains(&name_of(path).as_str());
        self.wanted.remove(self.wanted.iter().position(is_exact).unwrap_or(0))
    }

    /// Copies a file or a folder. On the way to it, a link is copied as a link, and then what that leads to.
    fn take(&mut self, path: &Path, need: Necessity) -> Result<()> {
        let above = Vec::from_iter(path.ancestors());
        let path = above.into_iter().rev().find(|above| above.is_symlink()).unwrap_or(path);
        let holds_much_else = || {
            let others = [std::env::home_dir(), Some(std::env::temp_dir())].into_iter().flatten();
            others.filter_map(|other| sys::real_path(&other).ok()).any(|other| other.starts_with(path))
        };
        let is_above_top = path.components().any(|part| part == Component::ParentDir);
        if self.done.contains(path) || is_above_top || (need == Necessity::IfItFits && holds_much_else()) {
            return Ok(());
        }
        // A plan may write a file that is not there yet.
        if let Some(parent) = path.ancestors().skip(1).find(|above| above.is_dir()) {
            create_within(self.scratch, &mirror(self.root, parent)?)?;
        }
        for entry in self.entries(path, need)? {
            match self.copy(&entry) {
                Err(error) if need == Necessity::Always && !is_dispensable(&entry, &error) => {
                    return Err(error.context(format!("cannot copy {}", entry.path().display())));
                }
                _ => _ = self.done.insert(entry.path().into()),
            }
            if path == self.real || !self.real.starts_with(path) {
                self.want_what_is_named_by(entry.path());
            }
        }
        Ok(())
    }

    fn want_what_is_named_by(&mut self, file: &Path) {
        let within = file.strip_prefix(self.real).unwrap_or(file);
        if !within.iter().any(|name| BULKY.iter().any(|bulky| name == *bulky)) {
            self.wanted.extend(named_by_script(file, self.real));
        }
    }

    /// The entries at and below `path` that are yet to be copied. There are none if they do not all fit.
    fn entries(&mut self, path: &Path, need: Necessity) -> Result<Vec<DirEntry>> {
        let (mut walk, mut entries, mut room) =
            (WalkDir::new(path).follow_root_links(false).into_iter(), Vec::new(), self.room);
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Err(_) if need == Necessity::IfItFits => continue,
                entry => entry?,
            };
            let name = name_of(entry.path());
            let is_bulky = entry.depth() > 0 && BULKY.contains(&name.as_str());
            let is_own_state =
                folder_of(entry.path()) == self.real && name.trim_start_matches('.').starts_with(STATE_FILE);
            if is_bulky
                || is_own_state
                || (entry.depth() > 0 && LEFT_OUT.contains(&name.as_str()))
                || entry.path() == self.scratch
                || self.done.contains(entry.path())
            {
                self.wanted.extend(is_bulky.then(|| entry.path().into()));
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            if need == Necessity::IfItFits {
                let size = entry.metadata().map_or(0, |metadata| metadata.len());
                let Some(left) = room.0.checked_sub(1).zip(room.1.checked_sub(size)) else {
                    debug!("{} is too large for the private copy", path.display());
                    return Ok(Vec::new());
                };
                room = left;
            }
            entries.push(entry);
        }
        self.room = room;
        Ok(entries)
    }

    fn copy(&mut self, entry: &DirEntry) -> Result<()> {
        let (from, to, kind) = (entry.path(), mirror(self.root, entry.path())?, entry.file_type());
        if kind.is_dir() {
            fs::create_dir_all(&to)?;
        } else if kind.is_file() {
            fs::copy(from, &to)?;
        } else if kind.is_symlink() {
            let target = fs::read_link(from)?;
            let real = tidy(&folder_of(from).join(&target));
            // A program runs only where it is installed. Anything else could be written through the link.
            if target.is_absolute() && (which::which(&real).is_ok() || real.starts_with("/dev")) {
                return Ok(sys::link(&target, from, &to)?);
            }
            sys::link(&if target.is_absolute() { mirror(self.root, &real)? } else { target }, from, &to)?;
            self.wanted.push_back(real);
        }
        Ok(())
    }

    /// Gives the copy a repository of its own, which borrows the objects of the real one. Even `git status` writes.
    fn take_repository(&mut self) -> Result<()> {
        let Some(git) = self.real.ancestors().map(|above| above.join(".git")).find(|git| git.exists()) else {
            return Ok(());
        };
        if !git.is_dir() || git.is_symlink() {
            return Ok(());
        }
        for name in ["HEAD", "config", "index", "packed-refs", "refs", "shallow", "info"] {
            self.take(&git.join(name), Necessity::IfItFits)?;
        }
        let info = mirror(self.root, &git)?.join("objects/info");
        create_within(self.scratch, &info)?;
        Ok(fs::write(info.join("alternates"), portable_text(&git.join("objects")))?)
    }
}

/// Whether a file is one that another program keeps to itself, and that Terraform does not read unasked.
fn is_dispensable(entry: &DirEntry, error: &anyhow::Error) -> bool {
    let name = name_of(entry.path());
    let is_configuration =
        [".tf", ".tofu"].iter().any(|ending| name.contains(ending)) && !name.contains(".tfstate");
    error.downcast_ref().is_some_and(sys::is_in_use) && !is_configuration
}

/// The copy's path for an absolute one. Only plain names are added to `root`, so the result cannot leave it.
fn mirror(root: &Path, path: &Path) -> Result<PathBuf> {
    let mut copy = root.to_owned();
    for part in path.components() {
        match part {
            // A drive, or a server with its share.
            Component::Prefix(prefix) => {
                copy.push(prefix.as_os_str().to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "_"))
            }
            Component::RootDir => {}
            Component::Normal(name) => copy.push(name),
            Component::CurDir | Component::ParentDir => bail!("{} is not a real path", path.display()),
        }
    }
    Ok(copy)
}

/// Creates a folder, once it is proven to lie below `scratch` even with all links followed.
fn create_within(scratch: &Path, folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(folder);
    let scratch = sys::FileId::at(scratch)?;
    let is_scratch = |above: &Path| sys::FileId::at(above).is_ok_and(|id| id == scratch);
    let is_within = sys::real_path(existing)?.ancestors().any(is_scratch)
        && folder.strip_prefix(existing)?.components().all(|part| matches!(part, Component::Normal(_)));
    ensure!(is_within, "{} would lie outside the temporary folder", folder.display());
    Ok(fs::create_dir_all(folder)?)
}

/// Takes the backend out of a file's copy. If one is overlooked, Terraform finds no record of it, and asks for `init`.
fn drop_storage(file: &ModuleFile, folder: &Path, dropped: &[&str]) -> Result<()> {
    let Ok(bytes) = sys::read(&file.path, Limit::CONFIGURATION) else { return Ok(()) };
    let source = Source::verbatim(&portable_text(&file.path), &decode_damaged(&bytes));
    if source.check_size(file.is_json).is_err() {
        return Ok(());
    }
    let text =
        if file.is_json { without_storage_json(&source, dropped) } else { without_storage(&source, dropped) };
    let Some(text) = text else { return Ok(()) };
    // The copy may be a link, which must not be written through, or be read-only.
    let copy = folder.join(name_of(&file.path));
    _ = fs::remove_file(&copy);
    Ok(write_private(&copy, text.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_folder_is_made_outside_the_temporary_one() {
        let (scratch, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        sys::link(outside.path(), outside.path(), &scratch.path().join("link")).unwrap();
        for folder in
            [scratch.path().join("link/a"), scratch.path().join("a/../../b"), outside.path().join("a")]
        {
            assert!(create_within(scratch.path(), &folder).is_err(), "{folder:?}");
        }
        assert_eq!(outside.path().read_dir().unwrap().count(), 0);
        create_within(scratch.path(), &mirror(scratch.path(), outside.path()).unwrap()).unwrap();
    }
}
