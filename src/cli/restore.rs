//! `tfstate-fix restore`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::{Format, OneState, PlainFormat, WriteArgs};
use super::console;
use super::console::Console;
use super::reporter::Reporter;
use crate::base::printable;
use crate::run::{Goal, Pipeline, RestorePlanner, SettingsFile};

/// The arguments of `restore`.
#[derive(Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    pub one: OneState,
    /// A backup's id, or the number that begins it [default: the latest]
    #[arg(long, value_name = "ID")]
    pub backup: Option<String>,
    /// Restore even though something else has written since, and discard that
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub write: WriteArgs,
}

pub fn run(args: &RestoreArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let options = args.write.options.options(&args.one.access, settings)?;
    let pipeline = Pipeline { options: &options, goal: Goal::WRITE_ALL, ui: &Console };
    let planner = RestorePlanner { backup: args.backup.as_deref(), force: args.force };
    let changes = pipeline.plan_and_check(&planner, vec![args.one.handle(&options.resolver)?.into()])?;
    for state in changes.states.iter().filter(|state| state.is_ready() && !state.is_pending()) {
        console::say(&format!(
            "{} has the backup's content already; nothing to restore.\n",
            printable(&state.location)
        ));
    }
    let format = if args.one.format == PlainFormat::Json { Format::Json } else { Format::Text };
    let changes = pipeline.finish(
        &planner,
        changes,
        &mut Reporter::new(format, pipeline.goal, args.write.auto_approve),
    )?;
    Ok(if changes.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
