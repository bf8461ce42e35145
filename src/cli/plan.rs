//! `tfstate-fix plan`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::{BackupArgs, MigrateArgs, WriteOptions, dry_run_goal};
use super::console::Console;
use super::reporter::Reporter;
use crate::commands::repair::{MigrationProposer, Project};
use crate::run::Pipeline;

/// The arguments of `plan`.
#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub migrate: MigrateArgs,
    /// Save the plan, without any secret, for `apply --plan`
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub out: Option<PathBuf>,
}

pub fn run(
    PlanArgs { migrate: args, out }: &PlanArgs,
    backups: &BackupArgs,
    project: &Project,
) -> Result<ExitCode> {
    let goal = dry_run_goal(out.as_deref())?;
    let proposer = MigrationProposer { defers_inputs: out.is_some(), ..args.proposer(project, None)? };
    let pipeline = Pipeline {
        options: &args.options(
            &WriteOptions { backups: backups.clone(), ..WriteOptions::default() },
            project,
            out.is_some(),
        )?,
        goal,
        ui: &Console,
    };
    let states = args.common.find(&args.states, &pipeline)?;
    let changes = pipeline.run(&proposer, states, &mut Reporter::new(args.common.format, goal, false))?;
    Ok(args.common.exit_code(&changes, &proposer))
}
