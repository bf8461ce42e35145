//! The evidence that the flags name, read once for a run.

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
        Ok(Evidence {
            stated: self.provider_versions.clone(),
            locked: locked.unwrap_or_default(),
            configuration: root.map(|root| Configuration::new(root.clone(), variables)),
            plan: self.plan.as_ref(),
            schemas: self.schemas.as_ref(),
        })
    }
}
