//! `tfstate-fix taint` and `untaint`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::args::EditArgs;
use crate::commands::Request;
use crate::model::Operation;
use crate::run::SettingsFile;

/// The arguments of `taint` and `untaint`.
#[derive(Args)]
pub struct TaintArgs {
    /// An instance, or a glob such as aws_instance.web[*]
    #[arg(value_name = "ADDRESS", required = true)]
    pub addresses: Vec<String>,
    #[command(flatten)]
    pub edit: EditArgs,
}

pub fn run(args: &TaintArgs, operation: Operation, settings: &SettingsFile) -> Result<ExitCode> {
    args.edit.run(&Request::new(operation, &args.addresses), settings)
}
