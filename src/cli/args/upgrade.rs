//! The flag that makes `plan` and `doctor` forecast an upgrade.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{MigrateArgs, WriteOptions};
use crate::cli::console::Console;
use crate::commands::repair::Project;
use crate::commands::upgrade::{ForecastProposer, Upgrade};
use crate::run::{Goal, Pipeline, SettingsFile};

/// `--upgrade`.
#[derive(Args)]
pub struct UpgradeArgs {
    /// Say what another version of a provider makes of each state, as in aws=6.46.0 or 'aws=~> 6.0'
    #[arg(long, value_name = "NAME=VERSION", value_parser = Upgrade::parse, help_heading = "Evidence and inputs")]
    #[arg(conflicts_with_all = ["only", "include_suspected", "agree", "verify", "plan_json", "schema_json"])]
    pub upgrade: Vec<Upgrade>,
}

impl UpgradeArgs {
    /// Runs the forecast. With `makes_plans`, real plans are added to it.
    pub fn forecast(
        &self,
        args: &MigrateArgs,
        write: &WriteOptions,
        settings: SettingsFile,
        makes_plans: bool,
    ) -> Result<ExitCode> {
        let project = Project::load(settings, &args.choice.migrations)?;
        let migrations = args.proposer(&project)?;
        let proposer = ForecastProposer::new(&migrations, &self.upgrade, makes_plans)?;
        let pipeline =
            Pipeline { options: &args.options(write, &migrations, false)?, goal: Goal::Show, ui: &Console };
        args.common.run(&pipeline, &proposer, args.common.selection.find_all(&args.states, &pipeline)?)
    }
}
