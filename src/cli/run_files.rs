//! `tfstate-fix run`

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::args::EditArgs;
use crate::backend::StateArg;
use crate::base::{distinct, name_of};
use crate::commands::refactor::{Action, ActionFile, ActionProposer, tfmigrate};
use crate::model::{ObjectionKind, Operation};
use crate::run::SettingsFile;

/// The arguments of `run`.
#[derive(Args)]
pub struct RunArgs {
    /// A file of actions, in tfmigrate's format. Its `dir` names its state, unless you name states with the flags
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// Answer this objection, as in may-repeat:FILE for a file that would change the state again on a second run
    #[arg(long, value_name = "ID:FILE")]
    pub agree: Vec<String>,
    #[command(flatten)]
    pub edit: EditArgs,
}

/// A value of `--agree` as the objection is named, which is by the last part of the file's path.
fn consent(given: &str, files: &[PathBuf]) -> Result<String> {
    let id = ObjectionKind::MayRepeat.id();
    let name =
        given.strip_prefix(id).and_then(|rest| rest.strip_prefix(':')).map(|path| name_of(path.as_ref()));
    let name = name.filter(|name| files.iter().any(|file| name_of(file) == *name));
    Ok(format!(
        "{id}:{}",
        name.with_context(|| format!("--agree takes {id}:FILE, with one of the files of this run"))?
    ))
}

pub fn run(args: &RunArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let RunArgs { edit, .. } = args;
    let mut files: Vec<_> = args.files.iter().map(|path| ActionFile::read(path)).collect::<Result<_>>()?;
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.part.file.as_ref().map(|id| id.sha256.clone())));

    let common = &edit.common;
    let names_states =
        !edit.states.is_empty() || !common.selection.states_from.is_empty() || common.selection.recursive;
    let options = edit.options(Operation::Run, false, settings)?;
    let pipeline = edit.pipeline(&options)?;
    let mut states = Vec::new();
    let are_routed =
        !names_states && !common.selection.all_workspaces && common.selection.workspace.is_none();
    tfmigrate::look_up(&mut files, are_routed, &options)?;
    if !are_routed {
        ensure!(
            files.iter().all(|file| file.to_state.is_none()),
            "a multi_state migration names its own states, so the flags cannot"
        );
        let own = distinct(files.iter().map(|file| PathBuf::from(file.state.place.location())));
        ensure!(
            names_states || own.len() == 1,
            "the files are for different directories, so name the states with --state"
        );
        states = common.find(if names_states { &edit.states } else { &own }, &pipeline)?;
    } else {
        for ActionFile { part, state, to_state, .. } in &mut files {
            // A first import may be what creates the state.
            state.may_be_new = matches!(part.actions.first(), Some(Action::Import { .. }));
            let mut find = |arg: &StateArg| {
                ensure!(
                    arg.place.folder().is_some(),
                    "there is no directory {}; a file's directories start at the current one",
                    arg.place.location()
                );
                pipeline.find_one(arg, &mut states)
            };
            let route = (find(state)?, to_state.as_ref().map(find).transpose()?);
            ensure!(
                route.1 != Some(route.0),
                "from_dir and to_dir have the same state; use a \"state\" migration"
            );
            part.routes = vec![route];
        }
    }
    let mut proposer = ActionProposer::new(Operation::Run, files.into_iter().map(|file| file.part).collect());
    proposer.agreed =
        Some(args.agree.iter().map(|given| consent(given, &args.files)).collect::<Result<_>>()?);
    edit.finish(&pipeline, &proposer, pipeline.propose_and_check(&proposer, states)?)
}
