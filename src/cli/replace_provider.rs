//! `tfstate-fix replace-provider`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::Command;
use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::refactor::REPLACE_PROVIDER;
use crate::run::SettingsFile;

pub const COMMAND: Command = Command {
    name: "replace-provider",
    about: "Give resources another provider, or another alias of theirs",
    examples: &[
        "tfstate-fix replace-provider hashicorp/github integrations/github",
        "tfstate-fix replace-provider hashicorp/aws.east hashicorp/aws --target module.app",
    ],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "verify", "target"],
    page: "refactoring.md",
    arguments: ReplaceProviderArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `replace-provider`.
#[derive(Args)]
struct ReplaceProviderArgs {
    /// A provider, such as hashicorp/aws, or one of its configurations, such as hashicorp/aws.east
    #[arg(allow_hyphen_values = true)]
    from: String,
    /// The new one. If neither has an alias, each resource keeps its own
    to: String,
    /// Change only this resource, module or glob
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    #[command(flatten)]
    edit: EditArgs,
}

fn run(args: &ReplaceProviderArgs, settings: &SettingsFile) -> Result<ExitCode> {
    args.edit
        .run(&Request::new(REPLACE_PROVIDER, [&args.from, &args.to]).with("target", &args.target), settings)
}
