//! The file of a new migration, for `migrations new` and `--save-as`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::{folder_of, name_of};
use crate::migration::{Catalogue, check_id};
use crate::run::SettingsFile;
use crate::sys::{Disk, visible_entries};

/// The path at which a new migration goes.
pub struct NewMigration(pub PathBuf);

impl NewMigration {
    /// Chooses the path for a new migration, and writes nothing. Fails if the id is taken.
    pub fn place(id: &str, folder: Option<&Path>, settings: &SettingsFile) -> Result<Self> {
        check_id(id)?;
        let folder =
            folder.or(settings.migrations.first().map(PathBuf::as_path)).unwrap_or(Path::new("migrations"));
        let files = |folder: &Path| if folder.exists() { visible_entries(folder) } else { Ok(Vec::new()) };
        for other in settings.migrations.iter().map(PathBuf::as_path).chain([folder]) {
            let is_in_use = files(other)?.iter().any(|file| Catalogue::is_migration_file(file));
            let catalogue = Catalogue::load(&Disk, &Vec::from_iter(is_in_use.then(|| other.to_owned())))?;
            ensure!(catalogue.get(id).is_err(), "there is a migration {id} already; choose another id");
        }
        let last = files(folder)?.iter().filter_map(|file| Catalogue::number_of(&name_of(file))).max();
        Ok(NewMigration(folder.join(format!("{:04}-{id}.hcl", last.unwrap_or(0).saturating_add(1)))))
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let (file, folder) = (&self.0, folder_of(&self.0));
        std::fs::create_dir_all(folder)
            .and_then(|()| std::io::Write::write_all(&mut std::fs::File::create_new(file)?, text.as_bytes()))
            .with_context(|| format!("cannot write {}", file.display()))
    }
}
