//! `tfstate-fix reimport`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::refactor::REIMPORT;
use crate::run::SettingsFile;

/// The arguments of `reimport`.
#[derive(Args)]
pub struct ReimportArgs {
    /// One instance
    pub address: String,
    /// What `terraform import` takes for it [default: its id in the state]
    pub id: Option<String>,
    /// Keep no value from the old entry, not even a secret that the import cannot read
    #[arg(long)]
    pub no_keep: bool,
    #[command(flatten)]
    pub edit: EditArgs,
}

pub fn run(args: &ReimportArgs, settings: &SettingsFile) -> Result<ExitCode> {
    ensure!(
        args.id.as_ref().is_none_or(|id| !id.trim().is_empty()),
        "ID is empty; leave it out to use the id in the state"
    );
    let request = Request::new(REIMPORT, [&args.address].into_iter().chain(&args.id));
    args.edit.run(&request.with_switch("no-keep", args.no_keep), settings)
}
