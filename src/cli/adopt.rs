//! `tfstate-fix adopt`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::Command;
use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::edit::ADOPT;
use crate::run::SettingsFile;

pub const COMMAND: Command = Command {
    name: "adopt",
    about: "Store a planned value, so that an import is not replaced\nThis tells Terraform that the change is already real.",
    examples: &["tfstate-fix adopt random_password.db special --verify"],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "verify", "var-file", "plan-json"],
    page: "editing.md",
    arguments: AdoptArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `adopt`.
#[derive(Args)]
struct AdoptArgs {
    /// An instance, a resource, a module or a glob
    address: String,
    /// The attributes to adopt [default: those that force the replacement]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    #[command(flatten)]
    edit: EditArgs,
}

fn run(args: &AdoptArgs, settings: &SettingsFile) -> Result<ExitCode> {
    args.edit.run(&Request::new(ADOPT, [&args.address].into_iter().chain(&args.paths)), settings)
}
