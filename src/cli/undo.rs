//! `tfstate-fix undo`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::{AccessArgs, BatchArgs, KeyVariables, WriteArgs};
use super::console::{self, Console};
use super::format::PlainFormat;
use super::reporter::Reporter;
use super::{Command, exit_code};
use crate::backend::Workspaces;
use crate::base::printable;
use crate::commands::Request;
use crate::commands::recover::{UNDO, UndoProposer};
use crate::history::Runs;
use crate::run::{Goal, Pipeline, SettingsFile, StateRun};

pub const COMMAND: Command = Command {
    name: "undo",
    about: "Take back a whole run, and keep what was written since",
    examples: &["tfstate-fix undo", "tfstate-fix undo 3 --dry-run"],
    main_flags: &["dry-run", "force", "auto-approve", "backup-dir"],
    page: "undoing.md",
    arguments: UndoArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `undo`.
#[derive(Args)]
struct UndoArgs {
    /// A run's id, or the number that begins it [default: the last that was started in this directory]
    #[arg(value_name = "RUN")]
    run: Option<String>,
    /// Show the diff, and write no state
    #[arg(long, conflicts_with = "auto_approve")]
    dry_run: bool,
    /// Undo in spite of the objections that a run without this has shown
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    batch: BatchArgs,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    format: PlainFormat,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    variables: KeyVariables,
    #[command(flatten)]
    write: WriteArgs,
}

fn run(args: &UndoArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let mut options = args.variables.added_to(args.write.options(&args.access, settings)?)?;
    options.consent.force = args.force;
    options.batch = args.batch.get();
    let goal = if args.dry_run { Goal::Show } else { Goal::WRITE_ALL };
    let pipeline = Pipeline { options: &options, goal, ui: &Console };
    let runs = Runs::of(&options.backups, None, &options.resolver)?;
    if args.run.is_none() {
        options.backups.check_has_last_run()?;
    }
    let run = runs.to_undo(args.run.as_deref())?;
    let heading = format!("Run {}: {}, at {} by {}.", run.id, run.operation, run.time, run.who);
    console::say(&format!("{}\n\n", printable(&heading)));
    let mut states = runs.states(&run);
    if run.joint {
        states.reverse();
    }
    // The destination of a move that was cut short may never have been made.
    for state in &mut states {
        state.may_be_new = run.joint;
    }
    let proposer = UndoProposer { run: &run, request: Request::new(UNDO, runs.undo_arguments(&run)) };
    let changes = pipeline.propose_and_check(&proposer, pipeline.find(&states, Workspaces::One)?)?;
    if !changes.has_errors() && !changes.states.iter().any(StateRun::is_pending) {
        console::say("There is nothing to undo: no state still has what that run wrote.\n");
    }
    let changes = pipeline.finish(&proposer, changes, &mut Reporter::new(args.format.into(), &pipeline))?;
    Ok(exit_code(changes.has_errors()))
}
