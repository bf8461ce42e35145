//! Where backups go: beside a local state, in the user's own folder, or where the flags and the settings say.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::owner::Shelf;
use super::storage::{BackupStorage, InBucket, OnDisk};
use crate::backend::{BackupBucket, Config, Place, StateHandle, StateResolver, without_credentials};
use crate::base::BACKUP_FOLDER;
use crate::sys;

/// Where the flags and the settings file put backups.
pub struct BackupPlace {
    /// The directory or bucket, or `None` for the usual place of each state.
    pub dir: Option<Place>,
    /// The flag or the setting that gave `dir`.
    pub named_by: String,
    /// For a bucket, the settings that differ from the state's own.
    pub config: Config,
    /// Whether any run finds `dir` again in the settings above the state, so printed commands need no flag for it.
    pub is_found_above_state: bool,
}

/// The storage that a [`BackupPlace`] names.
pub(super) struct OpenPlace {
    pub storage: Arc<dyn BackupStorage>,
    pub shelf: Shelf,
    /// The folder from which paths are counted.
    pub origin: PathBuf,
    /// The flags that lead here again, with the same state.
    pub flags: Vec<String>,
    /// The settings of a bucket that came from the state.
    pub inherited: Config,
}

impl BackupPlace {
    /// Opens the storage. Without `--backup-dir`, it is the `.tfstate-fix` in `home`.
    pub(super) fn open(
        &self,
        home: &Path,
        handle: Option<&StateHandle>,
        resolver: &StateResolver,
    ) -> Result<OpenPlace> {
        let named = if self.is_found_above_state { None } else { self.dir.as_ref() };
        let flags = Vec::from_iter(named.map(|dir| format!("--backup-dir={}", dir.location())));
        let (root, is_ours) = match &self.dir {
            Some(Place::Url(url)) => {
                let about =
                    format!("the bucket for backups, {}, from {}", without_credentials(url), self.named_by);
                let BackupBucket { bucket, kind, prefix, inherited } =
                    resolver.backup_bucket(url, handle, &self.config).with_context(|| about.clone())?;
                let storage =
                    Arc::new(InBucket { bucket, kind, prefix, url: without_credentials(url), about });
                let flags = [flags, self.config.as_flags("--backup-config")].concat();
                let origin = std::env::current_dir()?;
                return Ok(OpenPlace { storage, shelf: Shelf::Bucket, origin, flags, inherited });
            }
            Some(Place::Path(folder)) => (resolve(folder)?, !folder.exists()),
            Some(Place::Standard) => {
                bail!("--backup-dir takes a directory or a URL; for a directory named -, write ./-")
            }
            None => (resolve(home)?.join(BACKUP_FOLDER), true),
        };
        let storage = Arc::new(OnDisk { is_ours, is_far: false, root: root.clone() });
        let shelf = if self.dir.is_some() { Shelf::Directory } else { Shelf::Beside };
        Ok(OpenPlace { storage, shelf, origin: root, flags, inherited: Config::default() })
    }

    pub(super) fn is_from_flag(&self) -> bool {
        self.named_by == "--backup-dir"
    }

    /// Whether a state's backups go to the user's own folder. In a module, `fileset` or an archive would pick them up.
    pub fn is_user_folder_for(&self, handle: &StateHandle) -> bool {
        self.dir.is_none() && handle.file().is_none()
    }
}

impl OpenPlace {
    /// The user's own folder for the backups of remote states.
    pub fn of_user() -> Result<Self> {
        let folder = sys::state_folder()
            .context("there is no home directory to keep backups in. Give --backup-dir")?;
        let root = resolve(&folder.join("backups"))?;
        let storage = Arc::new(OnDisk { is_ours: true, is_far: true, root: root.clone() });
        Ok(OpenPlace {
            storage,
            shelf: Shelf::Directory,
            origin: root,
            flags: Vec::new(),
            inherited: Config::default(),
        })
    }
}

/// An absolute path without links, for a folder that may not exist yet.
fn resolve(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&folder);
    Ok(sys::real_path(existing)?.join(folder.strip_prefix(existing)?).components().collect())
}
