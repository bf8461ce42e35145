//! `tfstate-fix rm`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::Command;
use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::refactor::RM;
use crate::run::SettingsFile;

pub const COMMAND: Command = Command {
    name: "rm",
    about: "Make Terraform forget objects; the real ones stay",
    examples: &[
        "tfstate-fix rm aws_instance.web module.old",
        "tfstate-fix rm aws_instance.web --deposed 1a2b3c4d",
    ],
    main_flags: &[
        "state",
        "workspace",
        "dry-run",
        "auto-approve",
        "verify",
        "deposed",
        "print-blocks",
        "out",
    ],
    page: "refactoring.md",
    arguments: RemoveArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `rm`.
#[derive(Args)]
struct RemoveArgs {
    /// An instance, a resource, a module, output.NAME or a glob
    #[arg(value_name = "ADDRESS", required = true)]
    addresses: Vec<String>,
    /// Remove only the deposed object with this key
    #[arg(long, value_name = "KEY")]
    deposed: Option<String>,
    /// Write nothing, and print the `removed` blocks that do the same
    #[arg(long, conflicts_with_all = ["auto_approve", "output", "out", "verify", "format"])]
    print_blocks: bool,
    #[command(flatten)]
    edit: EditArgs,
}

fn run(args: &RemoveArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let request = Request::new(RM, &args.addresses).with("deposed", &args.deposed);
    if args.print_blocks {
        args.edit.print_blocks(&request, settings)
    } else {
        args.edit.run(&request, settings)
    }
}
