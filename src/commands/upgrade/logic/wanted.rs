//! The value of `--upgrade`.

use anyhow::{Context, Result, ensure};

use crate::address::Provider;
use crate::base::Constraint;
use crate::evidence::Evidence;
use crate::state::Instance;

/// One provider, with the versions of which the newest is to be asked.
#[derive(Clone)]
pub struct Upgrade {
    pub provider: Provider,
    pub versions: Constraint,
}

impl Upgrade {
    /// Reads `aws=6.46.0`, or `aws=~> 6.0`.
    pub fn parse(text: &str) -> Result<Self> {
        const FORM: &str = "expected NAME=VERSION, such as aws=6.46.0, or a constraint, such as 'aws=~> 6.0'";
        let (name, versions) = text.split_once('=').context(FORM)?;
        let provider = Provider::parse(name).context(FORM)?;
        ensure!(
            !provider.is_built_in(),
            "that provider is a part of Terraform, and has no version of its own"
        );
        // Terraform takes no `v`, and would take `6` for exactly 6.0.0.
        let versions = versions.trim().trim_start_matches('v');
        ensure!(
            versions.parse::<u64>().is_err(),
            "a major version alone says too little. For the newest {versions}.x, give '{}=~> {versions}.0'",
            name.trim()
        );
        Ok(Upgrade { provider, versions: Constraint::parse(versions).ok().context(FORM)? })
    }

    /// The source from which the provider of an entry is fetched, if that is this provider.
    pub fn source_for(&self, entry: Instance, evidence: &Evidence) -> Option<Provider> {
        let stored = entry.provider();
        if stored.is_built_in() || !self.provider.agrees_with(stored) {
            return None;
        }
        let mut locked = evidence.locked.iter().map(|entry| &entry.provider);
        let is_meant = |locked: &&Provider| locked.agrees_with(&self.provider) && locked.agrees_with(stored);
        let exact = locked.clone().find(|locked| *locked == stored).or_else(|| locked.find(is_meant));
        let named =
            [&self.provider, stored].into_iter().find(|provider| !provider.is_legacy()).unwrap_or(stored);
        let typed = self.provider.is_whole().then(|| self.provider.clone());
        Some(
            typed
                .or(exact.cloned())
                .unwrap_or_else(|| if stored.short().is_whole() { stored.clone() } else { named.short() }),
        )
    }

    /// The flag that asks for this again.
    pub fn flag(&self) -> String {
        format!("--upgrade={}={}", self.provider, self.versions)
    }
}
