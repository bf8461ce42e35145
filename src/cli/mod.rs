//! The commands. Reports go to standard output; progress, prompts and errors go to standard error.

mod adopt;
mod apply;
mod args;
mod command_line;
mod console;
mod diff;
mod doctor;
mod format;
mod history;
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
mod taint;
mod undo;
mod unlock;

use std::process::ExitCode;

use anyhow::Result;
use clap::ColorChoice;
use command_line::{Cli, Command};

use crate::commands::refactor::{TAINT, UNTAINT};
use crate::run::SettingsFile;
use crate::sys::interrupt;

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    if let Some(result) = crate::terraform::stand_in() {
        return result.unwrap_or_else(failure);
    }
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
    dispatch(cli).unwrap_or_else(failure)
}

fn failure(error: anyhow::Error) -> ExitCode {
    console::error(&format!("{error:#}"));
    ExitCode::FAILURE
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    interrupt::install()?;
    console::start_log()?;
    let settings = || match &cli.settings {
        Some(path) => SettingsFile::read(path),
        None if cli.no_settings => Ok(SettingsFile::default()),
        None => SettingsFile::find(),
    };
    match &cli.command {
        None if cli.plan.out.is_none() && session::is_possible(&cli.plan.migrate.common) => {
            session::run(&cli.plan.migrate, &cli.write, settings()?)
        }
        None => plan::run(&cli.plan, &cli.write.backups, settings()?),
        Some(Command::Plan { args, backups }) => plan::run(args, backups, settings()?),
        Some(Command::Apply(args)) => apply::run(args, settings()?),
        Some(Command::Doctor(args)) => doctor::run(args, settings()?),
        // These two need the settings only to warn of an unfinished move.
        Some(Command::List(args)) => list::run(args, &settings().unwrap_or_default()),
        Some(Command::Show(args)) => show::run(args, &settings().unwrap_or_default()),
        Some(Command::Set(args)) => set::set(args, &settings()?),
        Some(Command::Unset(args)) => set::unset(args, &settings()?),
        Some(Command::Adopt(args)) => adopt::run(args, &settings()?),
        Some(Command::Mv(args)) => mv::run(args, &settings()?),
        Some(Command::Rm(args)) => rm::run(args, &settings()?),
        Some(Command::Taint(args)) => taint::run(args, TAINT, &settings()?),
        Some(Command::Untaint(args)) => taint::run(args, UNTAINT, &settings()?),
        Some(Command::ReplaceProvider(args)) => replace_provider::run(args, &settings()?),
        Some(Command::Reimport(args)) => reimport::run(args, &settings()?),
        Some(Command::Run(args)) => run_files::run(args, &settings()?),
        Some(Command::History(args)) => history::run(args, &settings()?),
        Some(Command::Restore(args)) => restore::run(args, &settings()?),
        Some(Command::Undo(args)) => undo::run(args, &settings()?),
        Some(Command::Diff(args)) => diff::run(args, &settings()?),
        Some(Command::Unlock(args)) => unlock::run(args, &settings()?),
        Some(Command::Migrations(args)) => migrations::run(args, settings()?),
        Some(Command::Completions { shell }) => manual::completions(*shell),
        Some(Command::Man { out_dir }) => manual::man(out_dir.as_deref()),
    }
}
