//! `tfstate-fix adopt`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::edit::ADOPT;
use crate::run::SettingsFile;

/// The arguments of `adopt`.
#[derive(Args)]
pub struct AdoptArgs {
    /// An instance, a resource, a module or a glob
    pub address: String,
    /// The attributes to adopt [default: those that force the replacement]
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub edit: EditArgs,
}

pub fn run(args: &AdoptArgs, settings: &SettingsFile) -> Result<ExitCode> {
    args.edit.run(&Request::new(ADOPT, [&args.address].into_iter().chain(&args.paths)), settings)
}
