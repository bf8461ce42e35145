//! Which place for backups the flags and the settings give to a state.

use anyhow::{Result, bail};

use super::RunOptions;
use crate::backend::{Config, Place, StateHandle};
use crate::history::BackupPlace;
use crate::run::SettingsFile;
use crate::run::settings_file::BackupDir;
use crate::sys;

impl SettingsFile {
    /// The place for backups that these settings give.
    pub fn backup_place(&self, config: Config) -> BackupPlace {
        let dir = self.backup_dir.as_ref();
        BackupPlace {
            dir: dir.map(|dir| dir.place.clone()),
            named_by: dir.map(|dir| format!("`backup_dir` in {}", dir.file.display())).unwrap_or_default(),
            config,
            is_found_above_state: false,
        }
    }
}

fn is_same_place(a: &BackupDir, b: &BackupDir) -> bool {
    let real = |path| sys::real_path(path).ok();
    match (&a.place, &b.place) {
        (Place::Url(a), Place::Url(b)) => a.trim_end_matches('/') == b.trim_end_matches('/'),
        (Place::Path(a), Place::Path(b)) => a == b || (a.exists() && real(a) == real(b)),
        _ => false,
    }
}

impl RunOptions {
    /// The place that a state's own settings give to its backups. `None` if that is [`RunOptions::backups`].
    ///
    /// It fails where the settings of the run name another place, since one of the two would be ignored.
    pub(super) fn own_backup_place(&self, handle: &StateHandle) -> Result<Option<BackupPlace>> {
        let Some(settings) = &self.backup_settings else { return Ok(None) };
        let Some(above_state) = settings.of_state(handle)? else { return Ok(None) };
        let Some(of_run) = &settings.backup_dir else {
            let place = above_state.backup_place(self.backups.config.clone());
            return Ok(place.dir.is_some().then_some(BackupPlace { is_found_above_state: true, ..place }));
        };
        let of_state = match &above_state.backup_dir {
            Some(of_state) if is_same_place(of_run, of_state) => return Ok(None),
            Some(BackupDir { file, place }) => {
                format!("{} puts those of this state in {}", file.display(), place.location())
            }
            None => "this state lies outside that directory, and has its own beside it".into(),
        };
        bail!(
            "{} puts backups in {}, but {of_state}. Start the run in a directory to which that file does not apply, or \
             choose one place for all with --backup-dir",
            of_run.file.display(),
            of_run.place.location()
        )
    }
}
