//! The commands. Reports go to standard output; progress, prompts and errors go to standard error.

mod apply;
mod args;
mod console;
mod history;
mod migrations;
mod plan;
mod restore;
mod run;
mod settings;
mod variables;

use std::process::ExitCode;

use anyhow::Result;
use clap::{ColorChoice, Parser};

use args::{Cli, Command};

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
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
    crate::interrupt::install()?;
    match cli.command {
        None => plan::run(&cli.plan),
        Some(Command::Plan(args)) => plan::run(&args),
        Some(Command::Apply(args)) => apply::run(&args),
        Some(Command::History(args)) => history::run(&args),
        Some(Command::Restore(args)) => restore::run(&args),
        Some(Command::Migrations(args)) => migrations::run(&args),
    }
}
