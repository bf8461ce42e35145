//! A private copy of a working directory that has no backend, so that a plan in it can reach neither the
//! real state nor the real directory, and needs no `init`.
//!
//! The folders above it are made of links to the real ones, so that `../modules` still resolves.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::storage::{without_storage, without_storage_json};
use super::{Workdir, data_folder};
use crate::base::{BACKUP_FOLDER, Limit, STATE_FILE, WORKSPACE_FOLDER, folder_of, name_of};
use crate::evidence::{ModuleFile, installed_modules, module_files};
use crate::hcl::Source;
use crate::sys;
use crate::sys::{Disk, write_private};

/// Large folders that tools keep, and that no configuration writes to.
const LINKED: [&str; 6] = [".git", ".terraform", ".terragrunt-cache", ".venv", "node_modules", BACKUP_FOLDER];

/// A private copy of a working directory.
pub struct ScratchDir {
    /// Removed, with the state in it, when this is dropped.
    scratch: TempDir,
    pub folder: PathBuf,
    state_file: PathBuf,
}

impl ScratchDir {
    pub fn of(workdir: &Workdir) -> Result<Self> {
        let scratch = sys::private_scratch()?;
        let real = workdir.folder.canonicalize()?;
        let mirror =
            |path: &Path| scratch.path().join("root").join(path.components().skip(1).collect::<PathBuf>());
        let folder = mirror(&real);
        let copied = [vec![real.clone()], local_modules(&real)].concat();
        for original in &copied {
            copy(original, &mirror(original), &[scratch.path().canonicalize()?, real.clone()])?;
        }
        for parent in copied
            .iter()
            .flat_map(|original| original.ancestors().skip(1))
            .filter(|parent| !parent.starts_with(&real))
        {
            link_entries(parent, &mirror(parent), &[])?;
        }
        link_entries(&data_folder(&real), &scratch.path().join("data"), &[STATE_FILE, "environment"])?;
        module_files(&Disk, &real)?.iter().try_for_each(|file| drop_storage(file, &folder))?;
        let state_file = match workdir.workspace.as_str() {
            "default" => folder.join(STATE_FILE),
            name => folder.join(WORKSPACE_FOLDER).join(name).join(STATE_FILE),
        };
        fs::create_dir_all(folder_of(&state_file))?;
        Ok(ScratchDir { scratch, folder, state_file })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// What takes the place of `/`.
    pub fn root(&self) -> PathBuf {
        self.scratch.path().join("root")
    }

    pub fn data_folder(&self) -> PathBuf {
        self.scratch.path().join("data")
    }

    pub fn plan_file(&self) -> PathBuf {
        self.scratch.path().join("tfplan")
    }

    pub fn state(&self) -> Result<String> {
        sys::read_text(&self.state_file, Limit::STATE)
    }

    /// Both hold secrets, and the copy may be kept while the user is asked something.
    pub fn remove_state_and_plan(&self) -> Result<()> {
        let present = [self.state_file.clone(), self.plan_file()].into_iter().filter(|file| file.exists());
        Ok(present.into_iter().try_for_each(fs::remove_file)?)
    }

    /// Drops the links to the real data folder, so that `init` cannot write through them.
    pub fn clear_data(&self) -> Result<()> {
        fs::remove_dir_all(self.data_folder())?;
        Ok(fs::create_dir(self.data_folder())?)
    }

    pub fn set_state(&self, text: &str) -> Result<()> {
        Ok(write_private(&self.state_file, text.as_bytes())?)
    }
}

/// The folders of the modules that `init` found outside `root`.
fn local_modules(root: &Path) -> Vec<PathBuf> {
    let entries = installed_modules(&Disk, &data_folder(root)).into_iter();
    let mut folders: Vec<_> =
        entries.filter_map(|entry| root.join(entry["Dir"].as_str()?).canonicalize().ok()).collect();
    folders.retain(|folder| !folder.starts_with(root));
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

/// Leaves what `mirror` has already. A folder that cannot be listed stays empty.
fn link_entries(real: &Path, mirror: &Path, except: &[&str]) -> Result<()> {
    fs::create_dir_all(mirror)?;
    let entries = real.read_dir().into_iter().flatten().flatten();
    let mut wanted = entries.filter(|entry| {
        !except.iter().any(|name| entry.file_name() == *name)
            && mirror.join(entry.file_name()).symlink_metadata().is_err()
    });
    Ok(wanted.try_for_each(|entry| sys::link(&entry.path(), &mirror.join(entry.file_name())))?)
}

/// Files are copied, since a data source such as `archive_file` writes during a plan.
fn copy(real: &Path, mirror: &Path, left_out: &[PathBuf]) -> Result<()> {
    let mut entries = WalkDir::new(real).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let (name, to) = (name_of(entry.path()), mirror.join(entry.path().strip_prefix(real)?));
        let is_state = entry.depth() == 1 && name.trim_start_matches('.').starts_with(STATE_FILE);
        let is_left_out = is_state || (entry.depth() > 0 && left_out.iter().any(|path| path == entry.path()));
        let is_linked = entry.depth() > 0 && LINKED.contains(&name.as_str()) && entry.file_type().is_dir();
        if (is_left_out || is_linked) && entry.file_type().is_dir() {
            entries.skip_current_dir();
        }
        let copied = match entry.file_type() {
            _ if is_left_out => Ok(()),
            _ if is_linked => sys::link(entry.path(), &to),
            kind if kind.is_dir() => fs::create_dir_all(&to),
            kind if kind.is_symlink() => {
                fs::read_link(entry.path()).and_then(|target| sys::link(&target, &to))
            }
            kind if kind.is_file() => fs::copy(entry.path(), &to).map(drop),
            _ => Ok(()),
        };
        copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

/// Should a backend be overlooked, Terraform asks for `init` and does nothing, since its record is not here.
fn drop_storage(file: &ModuleFile, folder: &Path) -> Result<()> {
    let Ok(source) = Source::read_configuration(&Disk, &file.path, Limit::RECORD) else { return Ok(()) };
    let text = if file.is_json { without_storage_json(&source) } else { without_storage(&source) };
    // The copy may be a link, which this replaces and does not write through.
    Ok(text.iter().try_for_each(|text| write_private(&folder.join(name_of(&file.path)), text.as_bytes()))?)
}
