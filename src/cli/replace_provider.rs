//! `tfstate-fix replace-provider`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::refactor::REPLACE_PROVIDER;
use crate::run::SettingsFile;

/// The arguments of `replace-provider`.
#[derive(Args)]
pub struct ReplaceProviderArgs {
    /// A provider, such as hashicorp/aws, or one of its configurations, such as hashicorp/aws.east
    #[arg(allow_hyphen_values = true)]
    pub from: String,
    /// The new one. If neither has an alias, each resource keeps its own
    pub to: String,
    /// Change only this resource, module or glob
    #[arg(long, value_name = "ADDRESS")]
    pub target: Vec<String>,
    #[command(flatten)]
    pub edit: EditArgs,
}

pub fn run(args: &ReplaceProviderArgs, settings: &SettingsFile) -> Result<ExitCode> {
    args.edit
        .run(&Request::new(REPLACE_PROVIDER, [&args.from, &args.to]).with("target", &args.target), settings)
}
