//! The settings together with the migrations of a run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use crate::backend::StateHandle;
use crate::base::{STATE_FILE, WORKSPACE_FOLDER, folder_of, portable, shell_word};
use crate::migration::{Catalogue, IdFormula, StateIgnores};
use crate::run::{SettingsFile, StateRun, Ui};
use crate::sys::{Disk, real_path};

/// The settings of the run, and the migrations that they and the flags name.
pub struct Project {
    pub settings: SettingsFile,
    pub migration_folders: Vec<PathBuf>,
    pub catalogue: Catalogue,
    /// The positions of the expired `ignore` blocks of which the user has been told.
    expired: Mutex<HashSet<String>>,
}

fn real_or_given(folder: &Path) -> PathBuf {
    real_path(folder).unwrap_or(folder.into())
}

impl Project {
    pub fn load(settings: SettingsFile, more_folders: &[PathBuf]) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut migration_folders = [&settings.migrations, more_folders].concat();
        migration_folders.retain(|folder| seen.insert(real_or_given(folder)));
        let migration_folders = Vec::from_iter(migration_folders.iter().map(|folder| portable(folder)));
        let catalogue = Catalogue::load(&Disk, &migration_folders)?;
        let project = Project { settings, migration_folders, catalogue, expired: Mutex::default() };
        project.check_ids(&project.settings)?;
        Ok(project)
    }

    fn check_ids(&self, settings: &SettingsFile) -> Result<()> {
        for ignore in settings.ignore_blocks() {
            if let Some(id) = &ignore.migration {
                self.catalogue.get(id).map_err(|error| ignore.at.error(error))?;
            }
        }
        Ok(())
    }

    /// Reads the settings of each state, and warns of expired `ignore` blocks. Fails if a setting cannot be honoured.
    pub fn check_settings(&self, states: &[StateRun], now: Timestamp, ui: &dyn Ui) -> Result<()> {
        let loaded =
            HashSet::<_>::from_iter(self.migration_folders.iter().map(|folder| real_or_given(folder)));
        let mut all = self.settings.clone();
        for handle in states.iter().flat_map(|state| &state.handle) {
            let Some(of_state) = self.settings.of_state(handle).with_context(|| handle.location.clone())?
            else {
                continue;
            };
            // One catalogue serves all states of a run, so only the user can widen it.
            for folder in &of_state.migrations {
                ensure!(
                    loaded.contains(&real_or_given(folder)),
                    "the settings above {} name migrations that this run has not loaded. Start the run in that \
                     state's directory, or give --migrations={} to run them on all its states",
                    handle.location,
                    shell_word(&folder.to_string_lossy())
                );
            }
            all = all.inheriting(of_state);
        }
        self.check_ids(&all)?;
        let mut told = self.expired.lock().unwrap_or_else(PoisonError::into_inner);
        for ignore in all.ignore_blocks().filter(|ignore| ignore.has_expired(now)) {
            if told.insert(ignore.at.to_string()) {
                ui.warn(&format!(
                    "{}: this `ignore` has expired, so its findings are reported again",
                    ignore.at
                ));
            }
        }
        Ok(())
    }

    /// The `import_id` blocks above a state and above the current directory.
    pub fn import_ids_for(&self, handle: &StateHandle) -> Vec<Arc<IdFormula>> {
        let of_state = self.settings.of_state(handle).ok().flatten().unwrap_or_default();
        of_state.inheriting(self.settings.clone()).import_ids
    }

    /// The `ignore` blocks above a state and above the current directory.
    pub fn ignores_for(&self, handle: &StateHandle, now: Timestamp) -> StateIgnores {
        // An error has stopped the run in `check_settings` already.
        let of_state = self.settings.of_state(handle).ok().flatten().unwrap_or_default();
        let files = of_state.inheriting(self.settings.clone()).ignores.into_iter();
        StateIgnores::new(files.map(|ignores| (names_from(&ignores.folder, handle), ignores)).collect(), now)
    }
}

/// The names of a state for the `state` globs of the settings in `folder`. A remote state also has the path that it
/// would have if it were local, so that a glob holds whatever the backend.
fn names_from(folder: &Path, handle: &StateHandle) -> Vec<String> {
    let relative = |path: &Path| match pathdiff::diff_paths(path, folder) {
        Some(path) if path.as_os_str().is_empty() => ".".into(),
        relative => relative.as_deref().unwrap_or(path).to_string_lossy().into_owned(),
    };
    let mut names = Vec::from_iter(handle.file().map(relative));
    let Some(workdir) = &handle.workdir else {
        names.push(handle.file().map_or(handle.location.clone(), |file| relative(folder_of(file))));
        return names;
    };
    let (directory, workspace) = (real_or_given(&workdir.folder), &workdir.workspace);
    names.push(relative(&directory));
    if workspace == "default" {
        names.push(relative(&directory.join(STATE_FILE)));
    } else {
        names.push(relative(&directory.join(WORKSPACE_FOLDER).join(workspace).join(STATE_FILE)));
        names.push(format!("{} (workspace {workspace})", relative(&directory)));
    }
    if let Some(environment) = workdir.environment_name() {
        let name = format!("{}@{environment}", relative(&directory));
        names.extend((workspace != "default").then(|| format!("{name} (workspace {workspace})")));
        names.push(name);
    }
    // Any other location is a path from the current directory.
    let locations = [&handle.location].into_iter().chain(&handle.native_location);
    names.extend(locations.filter(|location| location.contains("://")).cloned());
    names
}
