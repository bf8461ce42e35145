//! `tfstate-fix import`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Command;
use super::args::{EditArgs, read_input};
use super::console;
use crate::base::{Limit, decode};
use crate::commands::Request;
use crate::commands::proposer_of;
use crate::commands::refactor::{IMPORT, import_blocks, read_pairs};
use crate::model::ObjectionKind::{self, ReplacesImport, SameId, TwoStates};
use crate::run::{SettingsFile, has_configuration};

pub const COMMAND: Command = Command {
    name: "import",
    about: "Bring an existing object into the state\nIt imports in a private copy, and objects if the plan would then replace the object.",
    examples: &[
        "tfstate-fix import aws_s3_bucket.logs acme-logs",
        "tfstate-fix import --from-file ids.txt --var-file prod.tfvars",
    ],
    main_flags: &["state", "workspace", "from-file", "dry-run", "auto-approve", "print-blocks", "var-file"],
    page: "importing.md",
    arguments: ImportArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `import`.
#[derive(Args)]
struct ImportArgs {
    /// One instance that the configuration declares, and what `terraform import` takes for it. More pairs may follow
    #[arg(value_name = "ADDRESS ID", required_unless_present = "from_file", conflicts_with = "from_file")]
    pairs: Vec<String>,
    /// Import all that this file names, as one write. Each line has an address and an id. - is standard input
    #[arg(long, value_name = "FILE")]
    from_file: Option<PathBuf>,
    /// Answer this objection
    #[arg(long, value_name = "ID", value_parser = [ReplacesImport, SameId, TwoStates].map(ObjectionKind::id))]
    agree: Vec<String>,
    /// Write nothing, and print the `import` blocks that do the same
    #[arg(long, conflicts_with_all = ["auto_approve", "output", "out", "verify", "format"])]
    print_blocks: bool,
    #[command(flatten)]
    edit: EditArgs,
}

fn run(
    ImportArgs { pairs, from_file, agree, print_blocks, edit }: &ImportArgs,
    settings: &SettingsFile,
) -> Result<ExitCode> {
    let pairs = match from_file {
        Some(path) => {
            let (name, bytes) = (path.to_string_lossy(), read_input(path, Limit::SOURCE)?);
            read_pairs(&name, &decode(&bytes).context(name.to_string())?)?
        }
        None => pairs.clone(),
    };
    let request = Request::new(IMPORT, pairs);
    if *print_blocks {
        console::print(&import_blocks(&request)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let (proposer, mut options) = (proposer_of(&request)?, edit.options(settings)?);
    options.consent.agreed.clone_from(agree);
    let (pipeline, selection) = (edit.pipeline(&options)?, &edit.common.selection);
    let mut named = selection.state_args(&edit.states)?;
    // An import may be what creates the state.
    for arg in &mut named {
        arg.may_be_new = arg.place.folder().is_some_and(has_configuration);
    }
    let states = selection.find(&named, &pipeline)?;
    ensure!(states.len() == 1, "an object belongs in one state, and this run has {}", states.len());
    edit.run_on(&pipeline, &*proposer, states)
}
