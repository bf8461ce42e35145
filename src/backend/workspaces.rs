//! Choosing workspaces, and where the local backend keeps the state of each.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Reach;
use super::declared::backend_of;
use super::settings::BackendSettings;
use crate::base::{BACKUP_FOLDER, STATE_FILE, WORKSPACE_FOLDER, folder_of, name_of, quoted};
use crate::evidence::module_files;
use crate::sys::{Disk, real_path, visible_entries};
use crate::terraform::Workdir;

/// Which workspaces of an argument a run takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Workspaces {
    /// The workspace that the argument names, or else the current one.
    One,
    All,
}

/// Fails unless a name, which may come from the environment, is safe as part of a path or a key.
pub fn check_workspace_name(name: &str) -> Result<()> {
    ensure!(name_of(Path::new(name)) == name && !name.is_empty(), "{} is not a workspace name", quoted(name));
    Ok(())
}

fn workspace_folder(folder: &Path, settings: &BackendSettings) -> PathBuf {
    folder.join(settings.text("workspace_dir").unwrap_or(WORKSPACE_FOLDER.into()))
}

pub fn workspace_file(folder: &Path, settings: &BackendSettings, name: &str) -> PathBuf {
    match name {
        "default" => folder.join(settings.text("path").unwrap_or(STATE_FILE.into())),
        _ => workspace_folder(folder, settings).join(name).join(STATE_FILE),
    }
}

/// Whether a backup of a state file, ours or Terraform's, lies beside it. The file need not exist.
pub fn has_copy_beside(file: &Path) -> bool {
    let (folder, name) = (folder_of(file), name_of(file));
    let ours = visible_entries(&folder.join(BACKUP_FOLDER)).unwrap_or_default();
    folder.join(format!("{name}.backup")).exists() || ours.iter().any(|path| name_of(path).starts_with(&name))
}

/// The workspaces of the local backend that have a state.
pub fn local_workspaces(folder: &Path, settings: &BackendSettings, reach: Reach) -> Result<Vec<String>> {
    let (mut names, others) = (vec!["default".to_owned()], workspace_folder(folder, settings));
    if others.is_dir() {
        names.extend(visible_entries(&others)?.iter().map(|path| name_of(path)));
    }
    names.retain(|name| {
        let file = workspace_file(folder, settings, name);
        file.is_file() || (reach >= Reach::Deleted && has_copy_beside(&file))
    });
    Ok(names)
}

/// The working directory that has this file as its state. It may be the current one, or one above the file.
pub fn directory_of(file: &Path) -> Option<Workdir> {
    directory_where(file, |folder| module_files(&Disk, folder).is_ok_and(|files| !files.is_empty()))
}

/// The same, among the folders that `is_wanted` picks.
pub(super) fn directory_where(file: &Path, is_wanted: impl Fn(&Path) -> bool) -> Option<Workdir> {
    let in_real_folder = |file: &Path| Some(real_path(folder_of(file)).ok()?.join(name_of(file)));
    let real = |file: &Path| real_path(file).ok().or_else(|| in_real_folder(file));
    let names = Vec::from_iter([in_real_folder(file), real(file)].into_iter().flatten());
    // The file of a workspace lies two folders down.
    let above = names.iter().flat_map(|name| name.ancestors().skip(1).take(3));
    for folder in above.chain([Path::new(".")]) {
        if !is_wanted(folder) {
            continue;
        }
        let Some(settings) = backend_of(folder).ok().filter(|settings| settings.kind == "local") else {
            continue;
        };
        let mut workspaces = names.iter().map(|name| name_of(folder_of(name))).chain(["default".into()]);
        let has_file = |workspace: &String| {
            real(&workspace_file(folder, &settings, workspace)).is_some_and(|file| names.contains(&file))
        };
        if let Some(workspace) = workspaces.find(has_file) {
            return Some(Workdir::new(folder, &workspace));
        }
    }
    None
}
