//! `tfstate-fix plan`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{BackupArgs, MigrateArgs, UpgradeArgs, dry_run_goal};
use super::console::Console;
use super::{Call, Command, WriteOptions};
use crate::commands::repair::{MigrationProposer, Project};
use crate::run::{Pipeline, SettingsFile};

pub const COMMAND: Command = Command {
    name: "plan",
    about: "Show the known faults of a state, and write nothing",
    examples: &[
        "tfstate-fix plan prod/",
        "tfstate-fix plan --recursive . --format markdown",
        "tfstate-fix plan prod/ --provider-version azurerm=3.67.0 --detailed-exitcode",
        "tfstate-fix plan s3://states/ --upgrade aws=6.46.0",
    ],
    main_flags: &[
        "recursive",
        "workspace",
        "only",
        "target",
        "include-suspected",
        "provider-version",
        "upgrade",
        "format",
        "detailed-exitcode",
        "out",
    ],
    page: "repairing.md",
    arguments: |command| BackupArgs::augment_args(UpgradeArgs::augment_args(PlanArgs::augment_args(command))),
    run: run_or_forecast,
};

/// The arguments of `plan`.
#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub migrate: MigrateArgs,
    /// Save the plan, without any secret, for `apply --plan`
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub out: Option<PathBuf>,
}

fn run_or_forecast(call: &Call) -> Result<ExitCode> {
    let (args, upgrade, backups): (PlanArgs, UpgradeArgs, BackupArgs) =
        (call.args()?, call.args()?, call.args()?);
    if upgrade.upgrade.is_empty() {
        return run(&args, &backups, call.settings()?);
    }
    ensure!(args.out.is_none(), "--upgrade proposes no patch, so there is no plan for --out to save");
    upgrade.forecast(
        &args.migrate,
        &WriteOptions { backups, ..WriteOptions::default() },
        call.settings()?,
        false,
    )
}

pub fn run(args: &PlanArgs, backups: &BackupArgs, settings: SettingsFile) -> Result<ExitCode> {
    let PlanArgs { migrate: args, out } = args;
    let (goal, project) = (dry_run_goal(out.as_deref())?, Project::load(settings, &args.choice.migrations)?);
    let proposer = MigrationProposer { defers_inputs: out.is_some(), ..args.proposer(&project)? };
    let write = WriteOptions { backups: backups.clone(), ..WriteOptions::default() };
    let pipeline = Pipeline { options: &args.options(&write, &proposer, false)?, goal, ui: &Console };
    let changes =
        pipeline.propose_and_check(&proposer, args.common.selection.find_all(&args.states, &pipeline)?)?;
    args.common.finish_or_save(&pipeline, &proposer, changes, out.as_deref())
}
