//! What each command tells about itself, and how it is called.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, Args, ColorChoice, FromArgMatches};

use crate::run::SettingsFile;
use crate::sys;

/// One command of the command line.
pub struct Command {
    pub name: &'static str,

    /// What it does. The first line also stands in the list of commands.
    pub about: &'static str,
    pub examples: &'static [&'static str],
    /// The flags that `-h` shows. `--help` shows all.
    pub main_flags: &'static [&'static str],
    /// Its page in the manual.
    pub page: &'static str,
    pub arguments: fn(clap::Command) -> clap::Command,
    pub run: fn(&Call) -> Result<ExitCode>,
}

/// The flags that every command takes.
#[derive(Args)]
pub struct GlobalArgs {
    /// Go to this directory first
    #[arg(long, global = true, value_name = "DIR")]
    pub chdir: Option<PathBuf>,
    /// Team settings, in place of every .tfstate-fix.hcl above the states and the current directory
    #[arg(long, global = true, value_name = "FILE", help_heading = "Settings", hide_short_help = true)]
    settings: Option<PathBuf>,
    /// Use no team settings
    #[arg(long, global = true, conflicts_with = "settings")]
    #[arg(help_heading = "Settings", hide_short_help = true)]
    no_settings: bool,
    /// When to use colour; NO_COLOR is honoured too
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    #[arg(help_heading = "Report", hide_short_help = true)]
    color: ColorChoice,
    /// The same as --color never
    #[arg(long, global = true, help_heading = "Report", hide_short_help = true)]
    no_color: bool,
}

impl GlobalArgs {
    pub fn color(&self) -> anstream::ColorChoice {
        match self.color {
            _ if self.no_color => anstream::ColorChoice::Never,
            ColorChoice::Never => anstream::ColorChoice::Never,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Auto => anstream::ColorChoice::Auto,
        }
    }
}

/// A command line that has been parsed, for the command that it names.
pub struct Call<'a> {
    pub matches: &'a ArgMatches,
    pub global: GlobalArgs,
}

impl Call<'_> {
    pub fn args<A: FromArgMatches>(&self) -> Result<A> {
        Ok(A::from_arg_matches(self.matches)?)
    }

    /// The settings for a command that only reads. Only those of `--settings` and of a directory that it opens must be sound.
    pub fn optional_settings(&self) -> Result<SettingsFile> {
        if self.global.settings.is_some() {
            self.settings()
        } else {
            Ok(self.settings().unwrap_or_else(|_| SettingsFile::of_states_only()))
        }
    }

    /// Reads the team settings.
    pub fn settings(&self) -> Result<SettingsFile> {
        match &self.global.settings {
            Some(path) => {
                let settings = SettingsFile::read(path)?;
                // Under other settings, an environment's name could lead to another state.
                if !settings.directories.is_empty() {
                    sys::repeat_in_commands(format!("--settings={}", path.display()));
                }
                Ok(settings)
            }
            None if self.global.no_settings => Ok(SettingsFile::default()),
            None => SettingsFile::find(),
        }
    }
}
