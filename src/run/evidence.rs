//! Gathering the evidence about each state, from its own folder and from the files that the flags name.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::backend::StateHandle;
use crate::base::{LOCK_FILE, Limit};
use crate::evidence::{
    Configuration, Evidence, PlanJson, ProviderVersion, RootModule, Schemas, module_files, read_lock_file,
};
use crate::hcl::Source;
use crate::sys;
use crate::sys::{Disk, from_here};
use crate::terraform::data_folder;

/// The files of `--config-dir`, `--plan-json` and `--schema-json`.
#[derive(Clone, Default)]
pub struct EvidenceFiles {
    pub config_dir: Option<PathBuf>,
    pub plan_json: Option<PathBuf>,
    pub schema_json: Option<PathBuf>,
}

/// The evidence that the flags give. Its files are read once, however many states share them.
#[derive(Default)]
pub struct GivenEvidence {
    pub files: EvidenceFiles,
    pub provider_versions: Vec<ProviderVersion>,
    plan: Option<Arc<PlanJson>>,
    schemas: Option<Arc<Schemas>>,
}

impl GivenEvidence {
    pub fn read(files: EvidenceFiles, provider_versions: Vec<ProviderVersion>) -> Result<Self> {
        if let Some(folder) = &files.config_dir {
            ensure!(
                !module_files(&Disk, folder)?.is_empty(),
                "--config-dir: {} has no .tf, .tofu or .tf.json file",
                folder.display()
            );
        }
        Ok(GivenEvidence {
            plan: files
                .plan_json
                .as_deref()
                .map(|path| {
                    PlanJson::parse(&sys::read(path, Limit::STATE)?)
                        .with_context(|| path.display().to_string())
                })
                .transpose()?
                .map(Arc::new),
            schemas: files
                .schema_json
                .as_deref()
                .map(|path| {
                    Schemas::parse(&sys::read_text(path, Limit::STATE)?)
                        .with_context(|| path.display().to_string())
                })
                .transpose()?
                .map(Arc::new),
            files,
            provider_versions,
        })
    }

    /// All that is known about one state.
    pub fn gather(&self, handle: &StateHandle) -> Result<Evidence> {
        let given = self.files.config_dir.as_ref();
        let lock_file = given
            .map(|folder| folder.join(LOCK_FILE))
            .filter(|file| file.exists())
            .or(handle.lock_file.clone());
        let locked = lock_file.map(|path| read_lock_file(&Source::read(&Disk, &path)?)).transpose()?;
        let own = handle.workdir.as_ref().map(|workdir| &workdir.folder);
        let root =
            given.or(own.filter(|folder| module_files(&Disk, folder).is_ok_and(|files| !files.is_empty())));
        let variables = self.plan.as_ref().map(|plan| plan.variables.clone());
        let locked = locked.unwrap_or_default();
        let configuration = root.map(|root| {
            let mut configuration = {
                let folder = without_links(root);
                Configuration::new(
                    RootModule { disk: &Disk, data_folder: data_folder(&folder), folder },
                    variables,
                )
            };
            configuration.may_be_terraform =
                !locked.is_empty() && locked.iter().all(|entry| !entry.provider.is_from_opentofu());
            configuration
        });
        Ok(Evidence {
            stated: self.provider_versions.clone(),
            locked,
            configuration,
            plan: self.plan.clone(),
            schemas: self.schemas.clone(),
        })
    }
}

/// Terraform runs in the folder that a link leads to, and finds `../modules` from there.
fn without_links(folder: &Path) -> PathBuf {
    let real = folder
        .canonicalize()
        .ok()
        .filter(|real| std::path::absolute(folder).is_ok_and(|named| named != *real));
    real.map_or_else(|| folder.to_owned(), |real| from_here(&real))
}
