//! `tfstate-fix rm`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::refactor::RM;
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
    let request = Request::new(RM, &args.addresses).with("deposed", &args.deposed);
    if args.print_blocks {
        args.edit.print_blocks(&request, settings)
    } else {
        args.edit.run(&request, settings)
    }
}
