//! The arguments of a command that takes one state.

use std::path::PathBuf;

use clap::Args;

use super::write::AccessArgs;
use crate::backend::StateArg;
use crate::cli::format::PlainFormat;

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

impl OneState {
    pub fn arg(&self) -> StateArg {
        StateArg { workspace: self.workspace.clone(), ..StateArg::to(&self.state) }
    }
}
