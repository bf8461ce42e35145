//! `history` and `restore`, which take one state.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::AccessArgs;
use crate::backend::{StateArg, StateHandle, StateResolver, Workspaces};

/// The arguments that name one state.
#[derive(Args)]
pub struct OneState {
    /// A file, a working directory or a URL
    #[arg(value_name = "STATE", default_value = ".")]
    pub state: PathBuf,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME")]
    pub workspace: Option<String>,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub access: AccessArgs,
}

/// The forms of a report that has no findings.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PlainFormat {
    #[default]
    Text,
    Json,
}

impl OneState {
    pub fn handle(&self, resolver: &StateResolver) -> Result<StateHandle> {
        let arg = StateArg { workspace: self.workspace.clone(), ..StateArg::to(&self.state) };
        let mut handles = resolver.resolve(&arg, Workspaces::One).with_context(|| arg.place.location())?;
        handles.pop().filter(|handle| !handle.is_listed).context("this command takes one state, not a prefix")
    }
}
