//! `tfstate-fix unlock`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::args::{AccessArgs, BackupArgs};
use super::{Command, console, prompt};
use crate::backend::{LockSearch, StateArg};
use crate::base::{printable, shell_word};
use crate::commands::recover::release_lock;
use crate::run::SettingsFile;

pub const COMMAND: Command = Command {
    name: "unlock",
    about: "Show who holds a state's lock, and release that lock",
    examples: &[
        "tfstate-fix unlock prod/",
        "tfstate-fix unlock prod/ --id 6c1f0a5e-2b7d-4c58-9d3e-8f1a2b3c4d5e",
    ],
    main_flags: &["id", "workspace", "auto-approve"],
    page: "recovery.md",
    arguments: UnlockArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `unlock`.
#[derive(Args)]
struct UnlockArgs {
    /// A working directory or a URL
    #[arg(value_name = "STATE", default_value = ".")]
    state: PathBuf,
    /// The id of the lock to release; without it, the lock is only shown
    #[arg(long, value_name = "ID")]
    id: Option<String>,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// Release it without asking
    #[arg(short = 'y', long, requires = "id")]
    auto_approve: bool,
    #[command(flatten)]
    access: AccessArgs,
}

fn run(args: &UnlockArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let options = BackupArgs::default().options(&args.access, settings)?;
    let handle =
        options.one_state(&StateArg { workspace: args.workspace.clone(), ..StateArg::to(&args.state) })?;
    let (backend, location) = (&*handle.backend, printable(&handle.location));
    let unlock = || {
        backend.check_lock_mode()?;
        let Some(holder) = backend.holder(LockSearch::Thorough)? else {
            return console::print(&format!("{location} is not locked.\n"));
        };
        console::print(&format!("{location} is locked by {}.\n", holder.with_age()))?;
        if handle.file().is_some() {
            return args.id.as_ref().map_or(Ok(()), |_| backend.break_lock(&holder));
        }
        ensure!(
            !holder.id.is_empty(),
            "the backend does not tell the lock's id, so only `terraform force-unlock` can release it"
        );
        let Some(id) = &args.id else {
            let id = shell_word(&holder.id);
            return console::print(&format!("If that run is over, run this again with --id={id}\n"));
        };
        ensure!(
            id.trim() == holder.id,
            "the lock has another id than the one you gave, so it was not released"
        );
        if !args.auto_approve {
            prompt::require_consent(
                "If that run is still going, the state can be damaged. Release its lock?",
            )?;
        }
        release_lock(backend, &holder)?;
        console::print(
            "The lock is released. If an apply was cut short, run `tfstate-fix doctor` before the next one.\n",
        )
    };
    unlock().with_context(|| handle.location.clone())?;
    Ok(ExitCode::SUCCESS)
}
