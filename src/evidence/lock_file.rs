//! The providers of `.terraform.lock.hcl`.

use anyhow::Result;
use semver::Version;

use super::ProviderVersion;
use crate::address::Provider;
use crate::base::parse_version;
use crate::hcl::{Fields, Source};

/// One entry of a lock file.
#[derive(Clone)]
pub struct LockedProvider {
    pub provider: Provider,
    pub version: Version,
    /// The checksums of the builds that may be installed, such as `h1:…`.
    pub hashes: Vec<String>,
}

pub fn read_lock_entries(source: &Source) -> Result<Vec<LockedProvider>> {
    let body = source.parse()?;
    let blocks = Fields::of_file(source, &body).blocks("provider", 1)?;
    let entries = blocks.iter().map(|block| {
        let provider =
            Provider::parse(block.label()).ok_or_else(|| block.at.error("expected a provider address"))?;
        let version = block.parsed("version", parse_version)?.ok_or_else(|| block.missing("version"))?;
        let hashes = block.optional("hashes", "a list of strings")?.unwrap_or_default();
        Ok(LockedProvider { provider, version, hashes })
    });
    entries.collect()
}

/// The version of each provider in a lock file.
pub fn read_lock_file(source: &Source) -> Result<Vec<ProviderVersion>> {
    let version = |LockedProvider { provider, version, .. }| ProviderVersion { provider, version };
    Ok(read_lock_entries(source)?.into_iter().map(version).collect())
}
