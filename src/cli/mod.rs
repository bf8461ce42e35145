//! The commands. Reports go to standard output; progress, prompts and errors go to standard error.

mod apply;
mod args;
mod batch;
mod console;
mod evidence;
mod examine;
mod find;
mod history;
mod manual;
mod migrations;
mod new_migration;
mod one_off;
mod plan;
mod restore;
mod run;
mod saved_plan;
mod session;
mod settings;
mod typed_value;
mod variables;
mod verify;
mod write;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use clap::ColorChoice;

use crate::sys::interrupt;
use crate::team::SettingsFile;
use args::{Cli, Command, Format, PlanArgs};
use settings::Project;

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    let cli = match Cli::from_command_line() {
        Ok(cli) => cli,
        Err(error) => {
            _ = error.print();
            // clap's own code for a wrong call is 2, which would read as "findings".
            return if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    match cli.color {
        _ if cli.no_color => anstream::ColorChoice::Never,
        ColorChoice::Never => anstream::ColorChoice::Never,
        ColorChoice::Always => anstream::ColorChoice::Always,
        ColorChoice::Auto => anstream::ColorChoice::Auto,
    }
    .write_global();
    dispatch(cli).unwrap_or_else(|error| {
        console::error(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    interrupt::install()?;
    let team = || match &cli.settings {
        Some(path) => SettingsFile::read(path),
        None if cli.no_settings => Ok(SettingsFile::default()),
        None => SettingsFile::find(),
    };
    let project = |args: &PlanArgs| Project::load(team()?, &args.examine.choice.migrations);
    match &cli.command {
        None if wants_session(&cli.plan) => session::run(&cli.plan.examine, &cli.write, &project(&cli.plan)?),
        None => plan::run(&cli.plan, &project(&cli.plan)?),
        Some(Command::Plan(args)) => plan::run(args, &project(args)?),
        Some(Command::Apply(args)) => apply::run(args, team()?),
        Some(Command::Set(args)) => one_off::set(args, team()?),
        Some(Command::Unset(args)) => one_off::unset(args, team()?),
        Some(Command::Adopt(args)) => one_off::adopt(args, team()?),
        Some(Command::History(args)) => history::run(args, &team()?),
        Some(Command::Restore(args)) => restore::run(args, &team()?),
        Some(Command::Migrations(args)) => migrations::run(args, team()?),
        Some(Command::Completions { shell }) => manual::completions(*shell),
        Some(Command::Man { out_dir }) => manual::man(out_dir.as_deref()),
    }
}

/// Whoever redirects the report, or asks for one that a program reads, wants no questions.
fn wants_session(args: &PlanArgs) -> bool {
    let is_for_a_person = args.examine.common.format == Format::Text
        && args.out.is_none()
        && !args.examine.common.detailed_exitcode;
    is_for_a_person && console::has_terminal() && std::io::stdout().is_terminal()
}
