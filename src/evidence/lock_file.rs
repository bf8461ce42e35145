//! Provider versions from `.terraform.lock.hcl`.

use anyhow::Result;

use super::ProviderVersion;
use crate::address::Provider;
use crate::base::parse_version;
use crate::hcl::{Fields, Source};

pub fn read_lock_file(source: &Source) -> Result<Vec<ProviderVersion>> {
    let body = source.parse()?;
    let blocks = Fields::of_file(source, &body).blocks("provider", 1)?;
    let entries = blocks.iter().map(|block| {
        let provider =
            Provider::parse(block.label()).ok_or_else(|| block.at.error("expected a provider address"))?;
        let version = block.parsed("version", parse_version)?.ok_or_else(|| block.missing("version"))?;
        Ok(ProviderVersion { provider, version })
    });
    entries.collect()
}
