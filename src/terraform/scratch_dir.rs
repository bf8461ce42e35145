//! A private copy of a working directory that has no backend, so that a plan in it can reach neither the
//! real state nor the real directory, and needs no `init`.
//!
//! The folders above it are made of links to the real ones, so that `../modules` still resolves.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::storage::{without_storage, without_storage_json};
use super::{Workdir, data_folder};
use crate::base::{BACKUP_FOLDER, Limit, STATE_FILE, WORKSPACE_FOLDER, folder_of, name_of, portable_text};
use crate::evidence::{ModuleFile, installed_modules, module_files};
use crate::hcl::Source;
use crate::sys;
use crate::sys::{Disk, write_private};

/// Large folders that tools keep, and that no configuration writes to.
const LINKED: [&str; 7] =
    [".git", ".terraform", ".terragrunt-cache", ".venv", ".vs", "node_modules", BACKUP_FOLDER];

/// In bytes. On Windows, a larger file in a folder above the configuration is not copied.
const LARGEST_FILE_ABOVE: u64 = 4 << 20;

/// A private copy of a working directory.
pub struct ScratchDir {
    /// Removed, with the state in it, when this is dropped.
    scratch: TempDir,
    pub folder: PathBuf,
    state_file: PathBuf,
    /// How Terraform spells the start of an absolute path in the copy, and the same start in the real directory.
    pub roots: [String; 2],
}

impl ScratchDir {
    pub fn of(workdir: &Workdir) -> Result<Self> {
        let scratch = sys::private_scratch()?;
        let (real, root) = (sys::real_path(&workdir.folder)?, scratch.path().join("root"));
        let folder = mirror(&root, &real)?;
        let copied = [vec![real.clone()], local_modules(&real)].concat();
        for original in &copied {
            let to = mirror(&root, original)?;
            create_within(scratch.path(), &to)?;
            copy(original, &to, &[scratch.path().into(), real.clone()])?;
        }
        for parent in copied
            .iter()
            .flat_map(|original| original.ancestors().skip(1))
            .filter(|parent| !parent.starts_with(&real) && is_mirrored(parent, &real))
        {
            // Most of these are never used, and on Windows some cannot be read. A plan that needs one says so.
            let to = mirror(&root, parent)?;
            create_within(scratch.path(), &to)?;
            let is_cheap = |entry: &PathBuf| {
                !cfg!(windows)
                    || entry.metadata().is_ok_and(|own| own.is_dir() || own.len() <= LARGEST_FILE_ABOVE)
            };
            for entry in unlinked_entries(parent, &to, &[]).filter(is_cheap) {
                _ = link_into(&to, &entry);
            }
        }
        let data = scratch.path().join("data");
        create_within(scratch.path(), &data)?;
        unlinked_entries(&data_folder(&real), &data, &[STATE_FILE, "environment"])
            .try_for_each(|entry| link_into(&data, &entry))?;
        module_files(&Disk, &real)?.iter().try_for_each(|file| drop_storage(file, &folder))?;
        let state_file = match workdir.workspace.as_str() {
            "default" => folder.join(STATE_FILE),
            name => folder.join(WORKSPACE_FOLDER).join(name).join(STATE_FILE),
        };
        create_within(scratch.path(), folder_of(&state_file))?;
        let top = real.ancestors().last().unwrap_or(&real);
        let roots = [mirror(&root, top)?, top.into()]
            .map(|path| portable_text(&path).trim_end_matches('/').to_owned());
        Ok(ScratchDir { scratch, folder, state_file, roots })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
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
        entries.filter_map(|entry| sys::real_path(&root.join(entry["Dir"].as_str()?)).ok()).collect();
    folders.retain(|folder| !folder.starts_with(root));
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}

/// Whether the entries of a folder above the configuration are in the copy.
///
/// On Windows its files are copied and not linked, so that stops at the repository, and short of the user's own folder.
fn is_mirrored(parent: &Path, real: &Path) -> bool {
    if !cfg!(windows) {
        return true;
    }
    let repository = real.ancestors().find(|above| above.join(".git").exists());
    let home = std::env::home_dir().and_then(|home| sys::real_path(&home).ok());
    parent.parent().is_some()
        && repository.is_none_or(|top| parent.starts_with(top))
        && home.is_none_or(|home| !home.starts_with(parent))
}

/// The place of an absolute path below `root`. Only plain names are added to that, so the result cannot leave it.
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
    ensure!(
        sys::real_path(existing)?
            .ancestors()
            .any(|above| sys::FileId::at(above).is_ok_and(|id| id == scratch))
            && folder.strip_prefix(existing)?.components().all(|part| matches!(part, Component::Normal(_))),
        "{} would lie outside the temporary folder",
        folder.display()
    );
    Ok(fs::create_dir_all(folder)?)
}

/// The entries of `real` that `mirror` lacks. A folder that cannot be listed has none.
fn unlinked_entries(real: &Path, mirror: &Path, except: &[&str]) -> impl Iterator<Item = PathBuf> {
    let entries = real.read_dir().into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| {
        !except.iter().any(|name| entry.file_name() == *name)
            && mirror.join(entry.file_name()).symlink_metadata().is_err()
    });
    wanted.map(|entry| entry.path())
}

fn link_into(mirror: &Path, original: &Path) -> Result<()> {
    let name = mirror.join(original.file_name().unwrap_or_default());
    sys::link(original, original, &name).with_context(|| format!("cannot link to {}", original.display()))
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
            _ if is_linked => sys::link(entry.path(), entry.path(), &to),
            kind if kind.is_dir() => fs::create_dir_all(&to),
            kind if kind.is_symlink() => {
                fs::read_link(entry.path()).and_then(|target| sys::link(&target, entry.path(), &to))
            }
            kind if kind.is_file() => fs::copy(entry.path(), &to).map(drop),
            _ => Ok(()),
        };
        // Without a file that Terraform reads by itself, the plan would be of another configuration.
        let is_needed =
            [".tf", ".tofu"].iter().any(|ending| name.contains(ending)) && !name.contains(".tfstate");
        let copied =
            copied.or_else(|error| if sys::is_in_use(&error) && !is_needed { Ok(()) } else { Err(error) });
        copied.with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

/// Should a backend be overlooked, Terraform asks for `init` and does nothing, since its record is not here.
fn drop_storage(file: &ModuleFile, folder: &Path) -> Result<()> {
    let Ok(source) = Source::read_configuration(&Disk, &file.path) else { return Ok(()) };
    if source.check_size(file.is_json).is_err() {
        return Ok(());
    }
    let text = if file.is_json { without_storage_json(&source) } else { without_storage(&source) };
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
