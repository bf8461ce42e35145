//! `tfstate-fix adopt`

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::args::EditArgs;
use crate::commands::edit::{EditProposer, ValueEdit};
use crate::json::Path;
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
    let paths = args.paths.iter().map(|path| Path::parse(path).context("PATH")).collect::<Result<_>>()?;
    args.edit.run(&EditProposer::new(ValueEdit::Adopt(paths), &args.address), settings, |_| Ok(()))
}
