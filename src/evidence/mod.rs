//! What a state does not record about itself.

mod alike;
mod configuration;
mod declared;
mod instance;
mod kinship;
mod lock_file;
mod plan_json;
mod provider_use;
mod schema;

use std::collections::HashSet;
use std::sync::Arc;

pub use alike::{Likeness, agrees, alike};
use anyhow::{Context, Result};
pub use configuration::{
    Access, Configuration, DeclaredOutput, ModuleFile, REMOTE_STATE, REMOTE_STATE_ARGUMENTS, Reference,
    References, Referrer, RemoteState, RootModule, RootScope, Values, installed_modules, json_blocks,
    module_files,
};
pub use declared::WantedInstance;
pub use instance::InstanceEvidence;
pub use kinship::Kinship;
pub use lock_file::{LockedProvider, read_lock_entries, read_lock_file};
pub use plan_json::{PlanJson, PlannedChange, ResourceChange, known_to_differ};
pub use schema::{MovedObject, Moving, ProviderSchema, Schema, SchemaSource, Schemas};
use semver::Version;
use serde::Deserialize;

use crate::address::{InstanceAddress, Provider};
use crate::base::parse_version;
use crate::redact::strings_in;
use crate::state::{Object, State};

/// The version of one provider.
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
        let provider = Provider::parse(source).context(form)?;
        Ok(ProviderVersion { provider, version: parse_version(version)? })
    }
}

/// What is known about one state from outside it.
#[derive(Default)]
pub struct Evidence {
    /// The versions that the user stated. They win over the lock file, and a later entry over an earlier one.
    pub stated: Vec<ProviderVersion>,
    pub locked: Vec<ProviderVersion>,
    pub configuration: Option<Configuration>,
    pub plan: Option<Arc<PlanJson>>,
    pub schemas: Option<Arc<Schemas>>,
    /// The instances at which a real plan of the state has an error.
    pub failing: HashSet<InstanceAddress>,
    /// The texts of that plan's errors that name neither an object nor a place in the configuration. They may hold secrets.
    pub general_errors: Vec<String>,
    /// Whether real plans will judge the patch before it is written.
    pub will_verify: bool,
    /// Whether the schemas came from the providers and not from the user. They refuse no edit that real plans will judge.
    pub has_gathered_schemas: bool,
    /// Whether the patch is made only to get a plan. Null may stand in for a value that only that plan can tell.
    pub is_probe: bool,
    /// Whether even the plan of a probe has errors.
    pub has_failed_probe: bool,
}

/// Evidence without which a migration cannot judge.
#[derive(Clone, Copy, PartialEq, Deserialize)]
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

impl Evidence {
    /// Fails if a part of the configuration that was needed is too large to be read.
    pub fn check_limits(&self) -> Result<()> {
        self.configuration.as_ref().map_or(Ok(()), Configuration::check_limits)
    }

    pub fn meets(&self, need: Need) -> bool {
        match need {
            Need::Configuration => self.configuration.is_some() || self.plan.is_some(),
            Need::Plan => self.plan.is_some(),
            Need::Schema => self.schemas.is_some(),
        }
    }

    /// Whether a real plan has an error with this text, and about the state as a whole.
    pub fn fails_with(&self, text: &str) -> bool {
        self.general_errors.iter().any(|error| error.contains(text))
    }

    /// The texts in a state that the schemas call sensitive. That takes decoding every instance.
    pub fn sensitive_values(&self, state: &State) -> Vec<String> {
        let mut found = Vec::new();
        for (_, instance) in state.instances() {
            let Ok(Object { attributes, .. }) = Object::read(instance) else { continue };
            let paths = InstanceEvidence::new(self, instance).sensitive_paths(&attributes);
            found.extend(paths.iter().filter_map(|path| path.get(&attributes)).flat_map(strings_in));
        }
        found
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
