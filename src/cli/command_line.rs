//! Reading the command line of this process.

use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use super::spelling::Spelled;
use super::stray::{about_command, about_extra, about_misread};
use crate::base::printable;
use crate::sys::change_directory;

/// Parses the command line, and goes to the directory of `--chdir`, at which its paths start.
pub fn read_command_line(root: &Command) -> Result<ArgMatches, clap::Error> {
    let spelled = Spelled::of(root, std::env::args_os());
    let refuse = |message: String| clap::Error::raw(ErrorKind::ArgumentConflict, printable(&message) + "\n");

    // Left to clap, such a flag could pass for a value.
    if let Some(advice) = spelled.advice(root) {
        return Err(refuse(advice));
    }
    let matches = root.clone().try_get_matches_from(&spelled.words).map_err(|error| {
        let first = spelled.words.get(1).and_then(|word| about_command(root, word.to_str()?));
        first.or_else(|| explain(&error, spelled.command)).map_or(error, refuse)
    })?;
    if let Some(folder) = matches.get_one::<PathBuf>("chdir") {
        change_directory(folder).map_err(|error| refuse(format!("{error:#}")))?;
    }
    let first = matches.get_one::<PathBuf>("states").and_then(|word| about_command(root, word.to_str()?));
    // clap's `args_conflicts_with_subcommands` would take `plan` in `--no-color plan` for a STATE.
    let is_misplaced = |arg: &&Arg| {
        !arg.is_global_set() && matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let problem = match matches.subcommand() {
        None => about_misread(root, &matches),
        Some((name, below)) => match root.get_arguments().find(is_misplaced) {
            Some(arg) => Some(format!(
                "'{}' goes after '{name}'",
                arg.get_long().map_or("STATE".into(), |flag| format!("--{flag}"))
            )),
            None => root.find_subcommand(name).and_then(|command| about_misread(command, below)),
        },
    };
    first.or(problem).map_or(Ok(matches), |message| Err(refuse(message)))
}

/// A better message for an argument that clap does not know, if there is one.
fn explain(error: &clap::Error, command: &Command) -> Option<String> {
    if error.kind() != ErrorKind::UnknownArgument || error.get(ContextKind::SuggestedArg).is_some() {
        return None;
    }
    // With no flag like it, it is probably the rest of a value, which may be a secret.
    let takes_secret = ["set", "unset", "reimport"].contains(&command.get_name());
    let hidden = "there is an argument too many, or an unknown flag. It is not shown, as it may be part of a secret. \
                  Put a value that has spaces in quotes";
    about_extra(command, &error.get(ContextKind::InvalidArg)?.to_string())
        .or(takes_secret.then(|| hidden.into()))
}
