//! Which migrations a run takes, and with what inputs.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;

use super::variables::resolve_variables;
use super::{CommonArgs, WriteOptions};
use crate::address::AddressPattern;
use crate::base::parse_time;
use crate::cli::console;
use crate::commands::repair::{MigrationProposer, Project};
use crate::evidence::ProviderVersion;
use crate::model::{Consent, KEEP};
use crate::run::{GivenEvidence, RunOptions};
use crate::sys;

/// The arguments of a command that runs migrations.
#[derive(Args)]
pub struct MigrateArgs {
    /// A file, a working directory, -, or a URL: s3://, azurerm://, gs:// or https://; a bucket URL that ends
    /// in / means every state below it [default: .]
    #[arg(value_name = "STATE")]
    pub states: Vec<PathBuf>,
    #[command(flatten)]
    pub choice: ChoiceArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

/// The flags that choose migrations and feed them.
#[derive(Args)]
pub struct ChoiceArgs {
    /// Run only this migration, with its suspected findings too
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Choosing")]
    pub only: Vec<String>,
    /// Leave this migration out
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Choosing")]
    pub skip: Vec<String>,
    /// Look only at this resource, module or glob
    #[arg(long, value_name = "ADDRESS", help_heading = "Choosing")]
    pub target: Vec<String>,
    /// Patch suspected findings too
    #[arg(long, help_heading = "Choosing")]
    pub include_suspected: bool,
    /// Patch this one suspected finding too, or answer this objection
    #[arg(long, value_name = "ID:ADDRESS", help_heading = "Choosing")]
    pub agree: Vec<String>,
    /// Disregard the `ignore` blocks of the team settings
    #[arg(long, help_heading = "Choosing")]
    pub no_ignore: bool,
    /// A directory of your own migrations, run after the built-in ones
    #[arg(long, value_name = "DIR", help_heading = "Choosing")]
    pub migrations: Vec<PathBuf>,

    /// A provider's version, in place of the one in .terraform.lock.hcl
    #[arg(long, value_name = "NAME=VERSION", value_delimiter = ',', value_parser = ProviderVersion::parse)]
    #[arg(help_heading = "Evidence and inputs")]
    pub provider_version: Vec<ProviderVersion>,
    /// The time against which dates are judged
    #[arg(long, value_name = "RFC3339", value_parser = parse_time, help_heading = "Evidence and inputs")]
    pub now: Option<Timestamp>,
}

impl MigrateArgs {
    /// The options of a run of `proposer`. With `writes`, it does not ask before it writes.
    pub fn options(
        &self,
        write: &WriteOptions,
        proposer: &MigrationProposer,
        writes: bool,
    ) -> Result<RunOptions> {
        let evidence =
            GivenEvidence::read(self.common.evidence_files(), self.choice.provider_version.clone())?;
        let consent = Consent { writes, ..proposer.consent.clone() };
        self.common.options(write, &proposer.project.settings, evidence, consent)
    }

    pub fn proposer<'a>(&'a self, project: &'a Project) -> Result<MigrationProposer<'a>> {
        let (choice, catalogue) = (&self.choice, &project.catalogue);

        for ProviderVersion { provider, .. } in &choice.provider_version {
            let mut named = catalogue.migrations.iter().flat_map(|migration| &migration.selector.providers);
            if !named.any(|named| named.agrees_with(provider)) {
                console::warn(&format!("--provider-version: no migration is about the provider {provider}"));
            }
        }
        let inputs = resolve_variables(&self.states, &self.common.plans, catalogue)?;
        let consent = Consent {
            suspected: choice.include_suspected,
            migrations: choice.only.clone(),
            agreed: choice.agree.clone(),
            kept: inputs.choices(KEEP),
            ..Consent::default()
        };
        Ok(MigrationProposer {
            project,
            inputs,
            consent,
            checks: catalogue.choose(&choice.only, &choice.skip, !choice.target.is_empty())?,

            skip: &choice.skip,

            named: choice.only.clone(),
            targets: choice.target.iter().map(|target| AddressPattern::new(target)).collect(),
            now: choice.now.unwrap_or_else(sys::now),
            defers_inputs: false,
            uses_ignores: !choice.no_ignore,
            keeps_ruled_out: self.common.verbose,
        })
    }
}
