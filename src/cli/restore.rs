//! `tfstate-fix restore`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::{AccessArgs, KeyVariables, WriteArgs};
use super::console::{self, Console};
use super::format::PlainFormat;
use super::reporter::Reporter;
use super::{Command, exit_code};
use crate::address::AddressPattern;
use crate::backend::StateArg;
use crate::base::printable;
use crate::commands::recover::{RestoreProposer, RestoreSource};
use crate::run::{Goal, Pipeline, SettingsFile};

pub const COMMAND: Command = Command {
    name: "restore",
    about: "Put back the latest backup, or any other copy of a state",
    examples: &[
        "tfstate-fix restore prod/ --backup 2",
        "tfstate-fix restore prod/ --from terraform.tfstate.backup --dry-run",
        "tfstate-fix restore prod/ --from version:3HL4kqtJ --target aws_db_instance.main",
    ],
    main_flags: &["backup", "from", "target", "workspace", "dry-run", "force", "auto-approve"],
    page: "undoing.md",
    arguments: RestoreArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `restore`.
#[derive(Args)]
struct RestoreArgs {
    /// A file, a working directory or a URL
    #[arg(value_name = "STATE", default_value = ".")]
    state: PathBuf,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    format: PlainFormat,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    variables: KeyVariables,

    /// A backup's id, or the number that begins it [default: the latest]
    #[arg(long, value_name = "ID")]
    backup: Option<String>,
    /// Any copy: a file, a URL, or an id that `history --all` lists
    #[arg(long, value_name = "COPY", conflicts_with = "backup")]
    from: Option<PathBuf>,
    /// Bring back only this resource, module or glob from the copy, and keep all else
    #[arg(long, value_name = "ADDRESS", requires = "from")]
    target: Vec<String>,
    /// Use the copy although it is of another state
    #[arg(long)]
    other_lineage: bool,
    /// Show the diff, and write no state
    #[arg(long, conflicts_with = "auto_approve")]
    dry_run: bool,
    /// Restore in spite of the objections that a run without this has shown
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    write: WriteArgs,
}

fn run(args: &RestoreArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let mut options = args.variables.added_to(args.write.options(&args.access, settings)?)?;
    options.consent.force = args.force;
    options.consent.other_lineage = args.other_lineage;
    let goal = if args.dry_run { Goal::Show } else { Goal::WRITE_ALL };
    let pipeline = Pipeline { options: &options, goal, ui: &Console };
    let backup = RestoreSource::Backup(args.backup.as_deref());
    let proposer = &RestoreProposer {
        source: args.from.as_deref().map_or(backup, RestoreSource::Copy),
        targets: args.target.iter().map(|target| AddressPattern::new(target)).collect(),
    };
    let handle = options.one_state(&StateArg {
        workspace: args.workspace.clone(),
        may_be_new: args.from.is_some(),
        ..StateArg::to(&args.state)
    })?;
    let changes = pipeline.propose_and_check(proposer, vec![handle.into()])?;
    for state in changes.states.iter().filter(|state| state.is_ready() && !state.is_pending()) {
        let location = printable(&state.location);
        console::say(&format!("{location} has the backup's content already; nothing to restore.\n"));
    }
    let mut reporter = Reporter::new(args.format.into(), &pipeline);
    let changes = pipeline.finish(proposer, changes, &mut reporter)?;
    Ok(exit_code(changes.has_errors()))
}
