//! The command line. Reports go to standard output; progress, prompts and errors go to standard error.

mod adopt;
mod apply;
mod args;
mod command;
mod command_line;
mod console;
mod diff;
mod doctor;
mod edit;
mod format;
mod help;
mod history;
mod import;
mod list;
mod manual;
mod migrations;
mod mv;
mod plan;
mod prompt;
mod reimport;
mod replace_provider;
mod reporter;
mod restore;
mod rm;
mod run_files;
mod session;
mod set;
mod show;
mod spelling;
mod stray;
mod taint;
mod undo;
mod unlock;

use std::process::ExitCode;

use anyhow::{Context, Result};
use args::WriteOptions;
use clap::{ArgMatches, Args, FromArgMatches};
use command::{Call, Command, GlobalArgs};
use command_line::read_command_line;
use console::exit_code;
use help::define;
use plan::PlanArgs;

use crate::sys::{self, interrupt};

/// Every command, below the task with which a user comes, in the order of the help.
const COMMANDS: &[(&str, &[Command])] = &[
    ("Find and repair faults", &[doctor::COMMAND, plan::COMMAND, apply::COMMAND, migrations::COMMAND]),
    ("Look into states", &[list::COMMAND, show::COMMAND, diff::COMMAND]),
    ("Edit a value", &[set::COMMAND, set::UNSET_COMMAND, edit::COMMAND, adopt::COMMAND]),
    (
        "Move, remove and mark resources",
        &[
            mv::COMMAND,
            rm::COMMAND,
            taint::COMMAND,
            taint::UNTAINT_COMMAND,
            replace_provider::COMMAND,
            import::COMMAND,
            reimport::COMMAND,
            run_files::COMMAND,
        ],
    ),
    ("Go back, and recover", &[history::COMMAND, undo::COMMAND, restore::COMMAND, unlock::COMMAND]),
    ("Set up", &[manual::COMPLETIONS, manual::MAN]),
];

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    let result = crate::terraform::stand_in().unwrap_or_else(|| match read_command_line(&definition()) {
        Ok(matches) => dispatch(&matches),
        Err(error) => {
            _ = error.print();
            // clap's own code for a wrong call is 2, which would read as "findings".
            Ok(exit_code(error.use_stderr()))
        }
    });
    result.unwrap_or_else(|error| {
        console::error(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn definition() -> clap::Command {
    define(COMMANDS, |command| WriteOptions::augment_args(PlanArgs::augment_args(command)))
}

fn dispatch(matches: &ArgMatches) -> Result<ExitCode> {
    let global = GlobalArgs::from_arg_matches(matches)?;
    global.color().write_global();
    interrupt::install()?;
    console::start_log()?;
    sys::remove_abandoned_scratch();
    if let Some((name, matches)) = matches.subcommand() {
        let mut commands = COMMANDS.iter().flat_map(|(_, commands)| *commands);
        let command = commands.find(|command| command.name == name).context("there is no such command")?;
        return (command.run)(&Call { matches, global });
    }
    let call = Call { matches, global };
    let (args, write): (PlanArgs, WriteOptions) = (call.args()?, call.args()?);
    if args.out.is_none() && session::is_possible(&args.migrate.common) {
        return session::run(&args.migrate, &write, call.settings()?);
    }
    plan::run(&args, &write.backups, call.settings()?)
}
