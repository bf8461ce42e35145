//! What a state does not record about itself.

mod lock_file;
mod version;

use anyhow::{Context, Result};
use semver::Version;

pub use lock_file::{LOCK_FILE, read_lock_file};
pub use version::{Constraint, parse_version};

use crate::state::Provider;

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

#[derive(Default)]
pub struct Evidence {
    /// What the user stated. It wins over the lock file, and a later entry over an earlier one.
    pub stated: Vec<ProviderVersion>,
    pub locked: Vec<ProviderVersion>,
}

impl Evidence {
    pub fn version_of(&self, provider: &Provider) -> Option<&Version> {
        let agrees = |entry: &&ProviderVersion| entry.provider.agrees_with(provider);
        // A lock file used with both Terraform and OpenTofu lists a provider under each registry.
        let exact = || self.locked.iter().find(|entry| entry.provider == *provider);
        let entry =
            self.stated.iter().rfind(agrees).or_else(exact).or_else(|| self.locked.iter().find(agrees));
        entry.map(|entry| &entry.version)
    }
}
