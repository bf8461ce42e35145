//! `tfstate-fix taint` and `untaint`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::Command;
use super::args::EditArgs;
use crate::commands::Request;
use crate::commands::refactor::{TAINT, UNTAINT};
use crate::model::Operation;
use crate::run::SettingsFile;

pub const UNTAINT_COMMAND: Command = Command {
    name: "untaint",
    about: "Take a taint back",
    examples: &["tfstate-fix untaint 'aws_instance.web[*]'"],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "verify"],
    page: "refactoring.md",
    arguments: TaintArgs::augment_args,
    run: |call| run(&call.args()?, UNTAINT, &call.settings()?),
};

pub const COMMAND: Command = Command {
    name: "taint",
    about: "Have the next apply replace an object",
    examples: &["tfstate-fix taint 'aws_instance.web[0]'"],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "verify"],
    page: "refactoring.md",
    arguments: TaintArgs::augment_args,
    run: |call| run(&call.args()?, TAINT, &call.settings()?),
};

/// The arguments of `taint` and `untaint`.
#[derive(Args)]
struct TaintArgs {
    /// An instance, or a glob such as aws_instance.web[*]
    #[arg(value_name = "ADDRESS", required = true)]
    addresses: Vec<String>,
    #[command(flatten)]
    edit: EditArgs,
}

fn run(args: &TaintArgs, operation: Operation, settings: &SettingsFile) -> Result<ExitCode> {
    args.edit.run(&Request::new(operation, &args.addresses), settings)
}
