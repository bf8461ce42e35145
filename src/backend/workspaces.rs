//! Choosing workspaces, and where the local backend keeps the state of each.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::settings::BackendSettings;
use crate::base::{STATE_FILE, WORKSPACE_FOLDER, name_of, quoted};
use crate::sys::visible_entries;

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

/// The workspaces of the local backend that have a state.
pub fn local_workspaces(folder: &Path, settings: &BackendSettings) -> Result<Vec<String>> {
    let (mut names, others) = (vec!["default".to_owned()], workspace_folder(folder, settings));
    if others.is_dir() {
        names.extend(visible_entries(&others)?.iter().map(|path| name_of(path)));
    }
    names.retain(|name| workspace_file(folder, settings, name).is_file());
    Ok(names)
}
