//! Looking for states below a folder.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Reach;
use super::declared::{declared, has_state};
use super::workspaces::has_copy_beside;
use crate::base::{Limit, STATE_FILE, TERRAGRUNT_FILE, WORKSPACE_FOLDER};
use crate::sys;
use crate::sys::visible_entries;
use crate::terraform::is_unit;

/// The folders up to `depth` levels down, and their entries.
///
/// Hidden folders are skipped, and with them `.terraform`, `.tfstate-fix`, `.git` and Terragrunt's cache.
fn entries(root: &Path, depth: usize) -> impl Iterator<Item = DirEntry> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == WORKSPACE_FOLDER || name == "node_modules")
    };
    let walk = WalkDir::new(root).max_depth(depth.saturating_add(1)).sort_by_file_name();
    walk.into_iter().filter_entry(is_wanted).flatten()
}

/// A folder, and each folder below it that a search looks into.
pub(super) fn folders_below(root: &Path) -> impl Iterator<Item = PathBuf> {
    entries(root, usize::MAX).filter(|entry| entry.file_type().is_dir()).map(DirEntry::into_path)
}

/// The first folder that [`states_below`] does not look into.
pub fn folder_beyond(root: &Path, depth: usize) -> Option<PathBuf> {
    let is_beyond = |entry: &DirEntry| entry.depth() > depth && entry.file_type().is_dir();
    entries(root, depth).find(is_beyond).map(DirEntry::into_path)
}

/// The working directories that have a state, and the loose state files, as arguments that name them.
pub fn states_below(
    root: &Path,
    depth: usize,
    reach: Reach,
    has_environments: &dyn Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let had_state = |folder: &Path| reach >= Reach::Deleted && has_copy_beside(&folder.join(STATE_FILE));
    // A local backend has no state of its own if each environment gives it a path.
    let is_root = |folder: &Path| {
        has_state(folder)
            || had_state(folder)
            || (matches!(declared(folder), Ok(Some(_))) && has_environments(folder))
    };
    let is_state = |entry: &DirEntry| {
        if entry.file_type().is_dir() {
            entry.depth() <= depth && is_root(entry.path())
        } else if entry.path().extension().is_some_and(|extension| extension == "backup") {
            reach == Reach::Backups && entry.file_name().to_string_lossy().contains(".tfstate")
        } else {
            entry.path().extension().is_some_and(|extension| extension == "tfstate")
            && entry.file_name() != STATE_FILE
            // A link that leads nowhere stays, so that its error is seen.
            && (entry.path().is_file() || !entry.path().exists())
        }
    };
    let found: Vec<PathBuf> = entries(root, depth).filter(is_state).map(DirEntry::into_path).collect();
    // A terragrunt.hcl with others below it and no module of its own is the one that they include.
    let units: Vec<&PathBuf> = found.iter().filter(|path| is_unit(path)).collect();
    let is_parent = |path: &PathBuf| {
        units.contains(&path)
            && units.iter().any(|unit| *unit != path && unit.starts_with(path))
            && !has_module(path)
    };
    found.iter().filter(|path| !is_parent(path)).cloned().collect()
}

fn has_module(unit: &Path) -> bool {
    let is_source =
        |line: &str| line.split_once('=').is_some_and(|(key, _)| key.trim_end().ends_with("source"));
    let is_configuration = |file: &PathBuf| file.extension().is_some_and(|end| end == "tf" || end == "tofu");
    sys::read_text(&unit.join(TERRAGRUNT_FILE), Limit::SOURCE).is_ok_and(|text| text.lines().any(is_source))
        || visible_entries(unit).is_ok_and(|files| files.iter().any(is_configuration))
}
