//! `tfstate-fix reimport`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::Command;
use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::refactor::REIMPORT;
use crate::run::SettingsFile;

pub const COMMAND: Command = Command {
    name: "reimport",
    about: "Replace an entry with a new import of its object",
    examples: &["tfstate-fix reimport aws_db_instance.main --var-file prod.tfvars"],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "verify", "no-keep", "var-file"],
    page: "refactoring.md",
    arguments: ReimportArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `reimport`.
#[derive(Args)]
struct ReimportArgs {
    /// One instance
    address: String,
    /// What `terraform import` takes for it [default: its id in the state]
    id: Option<String>,
    /// Keep no value from the old entry, not even a secret that the import cannot read
    #[arg(long)]
    no_keep: bool,
    #[command(flatten)]
    edit: EditArgs,
}

fn run(args: &ReimportArgs, settings: &SettingsFile) -> Result<ExitCode> {
    ensure!(
        args.id.as_ref().is_none_or(|id| !id.trim().is_empty()),
        "ID is empty; leave it out to use the id in the state"
    );
    let request = Request::new(REIMPORT, [&args.address].into_iter().chain(&args.id));
    args.edit.run(&request.with_switch("no-keep", args.no_keep), settings)
}
