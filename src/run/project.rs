//! The settings file together with the migrations of a run.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::SettingsFile;
use crate::base::portable;
use crate::migration::Catalogue;
use crate::sys::{Disk, real_path};

/// The settings file, and the migrations that it and the flags name.
pub struct Project {
    pub settings: SettingsFile,
    pub migration_folders: Vec<PathBuf>,
    pub catalogue: Catalogue,
}

impl Project {
    pub fn load(settings: SettingsFile, more_folders: &[PathBuf]) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut migration_folders = [&settings.migrations, more_folders].concat();
        migration_folders.retain(|folder| seen.insert(real_path(folder).unwrap_or(folder.clone())));
        let migration_folders = Vec::from_iter(migration_folders.iter().map(|folder| portable(folder)));
        let catalogue = Catalogue::load(&Disk, &migration_folders)?;
        for ignore in &settings.ignores.all {
            if let Some(id) = &ignore.migration {
                catalogue.check_id(id).map_err(|error| ignore.at.error(error))?;
            }
        }
        Ok(Project { settings, migration_folders, catalogue })
    }
}
