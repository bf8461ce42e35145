//! `tfstate-fix run`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Command;
use super::args::EditArgs;
use crate::base::name_of;
use crate::commands::Request;
use crate::commands::refactor::{ActionProposer, RUN};
use crate::model::ObjectionKind;
use crate::run::SettingsFile;

pub const COMMAND: Command = Command {
    name: "run",
    about: "Carry out files of actions, such as those of tfmigrate",
    examples: &["tfstate-fix run tfmigrate/20240101_split_network.hcl --dry-run"],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "var-file", "out"],
    page: "refactoring.md",
    arguments: RunArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `run`.
#[derive(Args)]
struct RunArgs {
    /// A file of actions, in tfmigrate's format. Its `dir` names its state, unless you name states with the flags
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Answer this objection, as in may-repeat:FILE for a file that would change the state again on a second run
    #[arg(long, value_name = "ID:FILE")]
    agree: Vec<String>,
    #[command(flatten)]
    edit: EditArgs,
}

/// A value of `--agree` as the objection is named, which is by the last part of the file's path.
fn objection_name(given: &str, files: &[PathBuf]) -> Result<String> {
    let id = ObjectionKind::MayRepeat.id();
    let name =
        given.strip_prefix(id).and_then(|rest| rest.strip_prefix(':')).map(|path| name_of(path.as_ref()));
    let name = name.filter(|name| files.iter().any(|file| name_of(file) == *name));
    let name = name.with_context(|| format!("--agree takes {id}:FILE, with one of the files of this run"))?;
    Ok(format!("{id}:{name}"))
}

fn run(RunArgs { files, agree, edit }: &RunArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let mut proposer = ActionProposer::of(&Request::new(RUN, files.iter().map(|path| path.display())))?;
    let mut options = edit.options(settings)?;
    options.consent.agreed = agree.iter().map(|given| objection_name(given, files)).collect::<Result<_>>()?;
    let (pipeline, selection) = (edit.pipeline(&options)?, &edit.common.selection);
    let names_states = !edit.states.is_empty() || !selection.states_from.is_empty() || selection.recursive;
    let states = if names_states || selection.all_workspaces || selection.workspace.is_some() {
        let directories = proposer.unroute_files(&options)?;
        ensure!(
            names_states || directories.len() == 1,
            "the files are for different directories, so name the states with --state"
        );
        selection.find_all(if names_states { &edit.states } else { &directories }, &pipeline)?
    } else {
        proposer.route_files(&pipeline)?
    };
    edit.run_on(&pipeline, &proposer, states)
}
