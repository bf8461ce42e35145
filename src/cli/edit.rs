//! `tfstate-fix edit`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::args::EditArgs;
use super::{Command, console, prompt};

use crate::commands::edit::EditorProposer;
use crate::run::SettingsFile;
use crate::sys::Editor;

pub const COMMAND: Command = Command {
    name: "edit",
    about: "Change the attributes of one instance in your editor\nIt opens $VISUAL or $EDITOR. A secret stands there as (sensitive value), and keeps its value if you leave that alone.",
    examples: &[
        "tfstate-fix edit aws_instance.web",
        "EDITOR='code --wait' tfstate-fix edit 'aws_subnet.a[0]' --state prod/",
    ],
    main_flags: &["state", "workspace", "dry-run", "auto-approve", "verify"],
    page: "editing.md",
    arguments: |command| EditorArgs::augment_args(command).mut_arg("out", |out| out.hide(true)),
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `edit`.
#[derive(Args)]
struct EditorArgs {
    /// One instance, or a resource that has only one
    address: String,
    #[command(flatten)]
    edit: EditArgs,
}

fn run(EditorArgs { address, edit }: &EditorArgs, settings: &SettingsFile) -> Result<ExitCode> {
    ensure!(
        edit.out.is_none(),
        "what is typed in an editor cannot be saved as a plan. `tfstate-fix set` takes --out"
    );
    // This is said before the user types, and not after.
    ensure!(
        prompt::has_terminal() || edit.dry_run || edit.commit.write.auto_approve,
        "there is no terminal to ask at. Give --auto-approve to write, or --dry-run"
    );
    let editor = Editor::chosen().or_else(|| prompt::has_terminal().then(Editor::usual));
    let editor = editor.context("set VISUAL or EDITOR to the program that is to change the file")?;
    let (options, open) = (edit.options(settings)?, |file: &Path| editor.open(file));
    let (pipeline, proposer) = (edit.pipeline(&options)?, EditorProposer::new(address, &open)?);
    let result =
        edit.common.run(&pipeline, &proposer, edit.common.selection.find_all(&edit.states, &pipeline)?);
    if !result.as_ref().is_ok_and(|code| *code != ExitCode::FAILURE)
        && let Some(message) = proposer.keep_typing()
    {
        console::say(&message);
    }
    result
}
