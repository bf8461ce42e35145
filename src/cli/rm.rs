//! `tfstate-fix rm`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::EditArgs;
use crate::commands::refactor::Action;
use crate::run::SettingsFile;

/// The arguments of `rm`.
#[derive(Args)]
pub struct RemoveArgs {
    /// An instance, a resource, a module or a glob
    #[arg(value_name = "ADDRESS", required = true)]
    pub addresses: Vec<String>,
    /// Remove only the deposed object with this key
    #[arg(long, value_name = "KEY")]
    pub deposed: Option<String>,
    /// Write nothing, and print the `removed` blocks that do the same
    #[arg(long, conflicts_with_all = ["auto_approve", "output", "out", "verify", "format"])]
    pub print_blocks: bool,
    #[command(flatten)]
    pub edit: EditArgs,
}

pub fn run(args: &RemoveArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let action = Action::Remove { addresses: args.addresses.clone(), deposed: args.deposed.clone() };
    args.edit.run_action(action, args.print_blocks, settings)
}
