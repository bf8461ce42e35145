//! The evidence that the flags name, read once for a run.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::backend::Source;
use crate::evidence::{
    Configuration, Evidence, EvidenceFiles, LOCK_FILE, PlanJson, ProviderVersion, Schemas, module_files,
    read_lock_file,
};

pub struct GivenEvidence {
    pub files: EvidenceFiles,
    pub provider_versions: Vec<ProviderVersion>,
    pub plan: Option<PlanJson>,
    schemas: Option<Schemas>,
}

impl GivenEvidence {
    pub fn read(files: EvidenceFiles, provider_versions: Vec<ProviderVersion>) -> Result<Self> {
        if let Some(folder) = &files.config_dir {
            ensure!(
                !module_files(folder)?.is_empty(),
                "--config-dir: {} has no .tf, .tofu or .tf.json file",
                folder.display()
            );
        }
        Ok(GivenEvidence {
            plan: files.plan_json.as_deref().map(PlanJson::read).transpose()?,
            schemas: files.schema_json.as_deref().map(Schemas::read).transpose()?,
            files,
            provider_versions,
        })
    }

    pub fn about(&self, source: &Source) -> Result<Evidence<'_>> {
        let given = self.files.config_dir.as_ref();
        let lock_file = given
            .map(|folder| folder.join(LOCK_FILE))
            .filter(|file| file.exists())
            .or(source.lock_file.clone());
        let locked = lock_file.map(|path| read_lock_file(&crate::hcl::Source::read(&path)?)).transpose()?;
        let own = source.workdir.as_ref().map(|workdir| &workdir.folder);
        let root = given.or(own.filter(|folder| module_files(folder).is_ok_and(|files| !files.is_empty())));
        let variables = self.plan.as_ref().map(|plan| plan.variables.clone());
        let locked = locked.unwrap_or_default();
        let configuration = root.map(|root| {
            let mut configuration = Configuration::new(without_links(root), variables);
            configuration.may_be_terraform =
                !locked.is_empty() && locked.iter().all(|entry| !entry.provider.is_from_opentofu());
            configuration
        });
        Ok(Evidence {
            stated: self.provider_versions.clone(),
            locked,
            configuration,
            plan: self.plan.as_ref(),
            schemas: self.schemas.as_ref(),
        })
    }
}

/// Terraform runs in the folder that a link leads to, and finds `../modules` from there.
fn without_links(folder: &Path) -> PathBuf {
    let real = folder
        .canonicalize()
        .ok()
        .filter(|real| std::path::absolute(folder).is_ok_and(|named| named != *real));
    real.map_or_else(|| folder.to_owned(), |real| crate::files::from_here(&real))
}
