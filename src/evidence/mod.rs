//! What a state does not record about itself.

mod configuration;
mod instance;
mod lock_file;
mod plan_json;
mod schema;

use std::path::PathBuf;

use anyhow::{Context, Result};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::address::Provider;
use crate::base::parse_version;

pub use configuration::{
    Configuration, ModuleFile, RootModule, installed_modules, json_blocks, module_files,
};
pub use instance::InstanceEvidence;
pub use lock_file::read_lock_file;
pub use plan_json::{PlanJson, PlannedChange, ResourceChange};
pub use schema::{Schema, Schemas};

#[derive(Clone)]
pub struct ProviderVersion {
    pub provider: Provider,
    pub version: Version,
}

impl ProviderVersion {
    /// Reads `azurerm=3.67.0`.
    pub fn parse(text: &str) -> Result<Self> {
        let form = "expected PROVIDER=VERSION, such as azurerm=3.67.0";
        let (source, version) = text.split_once('=').context(form)?;
        Ok(ProviderVersion {
            provider: Provider::parse(source).context(form)?,
            version: parse_version(version)?,
        })
    }
}

#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EvidenceFiles {
    /// The root module of the state; a working directory is its own
    #[arg(long, value_name = "DIR", help_heading = "Evidence and inputs")]
    pub config_dir: Option<PathBuf>,
    /// The output of `terraform show -json PLAN`, for what the configuration cannot tell
    #[arg(long, value_name = "FILE", help_heading = "Evidence and inputs")]
    pub plan_json: Option<PathBuf>,
    /// The output of `terraform providers schema -json`, to mask secrets and check types
    #[arg(long, value_name = "FILE", help_heading = "Evidence and inputs")]
    pub schema_json: Option<PathBuf>,
}

#[derive(Default)]
pub struct Evidence<'a> {
    /// What the user stated. It wins over the lock file, and a later entry over an earlier one.
    pub stated: Vec<ProviderVersion>,
    pub locked: Vec<ProviderVersion>,
    pub configuration: Option<Configuration>,
    pub plan: Option<&'a PlanJson>,
    pub schemas: Option<&'a Schemas>,
}

/// Evidence without which a migration cannot judge.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Configuration,
    Plan,
    Schema,
}

impl Need {
    pub fn description(self) -> &'static str {
        match self {
            Need::Configuration => "the configuration (name the working directory, or give --config-dir)",
            Need::Plan => "a plan (give --plan-json)",
            Need::Schema => "the provider's schema (give --schema-json)",
        }
    }
}

impl Evidence<'_> {
    pub fn meets(&self, need: Need) -> bool {
        match need {
            Need::Configuration => self.configuration.is_some() || self.plan.is_some(),
            Need::Plan => self.plan.is_some(),
            Need::Schema => self.schemas.is_some(),
        }
    }

    pub fn version_of(&self, provider: &Provider) -> Option<&Version> {
        let agrees = |entry: &&ProviderVersion| entry.provider.agrees_with(provider);
        // A lock file used with both Terraform and OpenTofu lists a provider under each registry.
        let exact = || self.locked.iter().find(|entry| entry.provider == *provider);
        let entry =
            self.stated.iter().rfind(agrees).or_else(exact).or_else(|| self.locked.iter().find(agrees));
        entry.map(|entry| &entry.version)
    }
}
