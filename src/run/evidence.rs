//! The evidence about each state: from its own folder, from the files that the flags name, from Terraform, and from the providers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::backend::StateHandle;
use crate::base::{LOCK_FILE, Limit};
use crate::evidence::{
    Configuration, Evidence, PlanJson, ProviderVersion, RootModule, Schemas, module_files, read_lock_file,
};
use crate::hcl::Source;
use crate::provider::mask_by_cached_schemas;
use crate::redact::mask_by_schemas;
use crate::sys::{self, Disk, from_here};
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
    /// The plan of `--plan-json`. `None` also if the file is a binary plan, which only Terraform can read.
    pub plan: Option<Arc<PlanJson>>,
    pub schemas: Option<Arc<Schemas>>,
}

/// What a run has got from Terraform and from the providers. It takes the place of what is not given.
#[derive(Clone, Default)]
pub struct GatheredEvidence {
    pub plan: Option<Arc<PlanJson>>,
    pub schemas: Option<Arc<Schemas>>,
    /// Where Terragrunt keeps the root module, or where the lock file of a private `init` is.
    pub root_module: Option<PathBuf>,
    pub lock_file: Option<PathBuf>,
    /// Real plans will judge the patch.
    pub will_verify: bool,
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
        let plan = |path: &Path| {
            let bytes = sys::read(path, Limit::PLAN)?;
            let json = (!PlanJson::is_binary(&bytes)).then(|| PlanJson::parse(&bytes).map(Arc::new));
            json.transpose().with_context(|| path.display().to_string())
        };
        let schemas = |path: &Path| {
            Schemas::parse(&sys::read_text(path, Limit::SCHEMA)?).with_context(|| path.display().to_string())
        };
        let schemas = files.schema_json.as_deref().map(schemas).transpose()?.map(Arc::new);
        if let Some(schemas) = schemas.clone() {
            mask_by_schemas(move || vec![schemas]);
        }
        if let Some(folder) = &files.config_dir {
            mask_by_cached_schemas(folder.join(LOCK_FILE));
        }
        let plan = files.plan_json.as_deref().map(plan).transpose()?.flatten();
        Ok(GivenEvidence { files, provider_versions, plan, schemas })
    }

    /// What is known about one state without running Terraform.
    pub fn without_terraform(&self, handle: &StateHandle) -> Result<Evidence> {
        self.about(handle, &GatheredEvidence::default())
    }

    /// All that is known about one state.
    pub fn about(&self, handle: &StateHandle, gathered: &GatheredEvidence) -> Result<Evidence> {
        let given = self.files.config_dir.as_ref();
        let of_given = given.map(|folder| folder.join(LOCK_FILE)).filter(|file| file.exists());
        let lock_file = of_given.or(gathered.lock_file.clone()).or(handle.lock_file.clone());
        let locked = lock_file.map(|path| read_lock_file(&Source::read(&Disk, &path)?)).transpose()?;
        let module = gathered.root_module.as_ref().or(handle.workdir.as_ref().map(|workdir| &workdir.folder));
        let root = given
            .or(module.filter(|folder| module_files(&Disk, folder).is_ok_and(|files| !files.is_empty())));
        let plan = self.plan.clone().or(gathered.plan.clone());
        let variables = plan.as_ref().map(|plan| plan.variables.clone());
        let locked = locked.unwrap_or_default();
        let configuration = root.map(|root| {
            let folder = without_links(root);
            let module = RootModule { disk: &Disk, data_folder: data_folder(&folder), folder };
            let mut configuration = Configuration::new(module, variables);
            configuration.may_be_terraform =
                !locked.is_empty() && locked.iter().all(|entry| !entry.provider.is_from_opentofu());
            configuration
        });
        Ok(Evidence {
            stated: self.provider_versions.clone(),
            locked,
            configuration,
            plan,
            schemas: self.schemas.clone().or(gathered.schemas.clone()),
            has_gathered_schemas: self.schemas.is_none(),
            will_verify: gathered.will_verify,
            ..Evidence::default()
        })
    }
}

/// Terraform runs in the folder that a link leads to, and finds `../modules` from there.
fn without_links(folder: &Path) -> PathBuf {
    match sys::real_path(folder) {
        Ok(real) if std::path::absolute(folder).is_ok_and(|named| named != real) => from_here(&real),
        _ => folder.to_owned(),
    }
}
