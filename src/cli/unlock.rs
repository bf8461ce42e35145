//! `tfstate-fix unlock`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::args::{AccessArgs, BackupArgs, StateSelection};
use super::console::Console;
use super::{Command, console, exit_code, prompt};
use crate::backend::{LockSearch, Reach, StateHandle};
use crate::base::{count, printable, shell_word, some_of};
use crate::commands::recover::{HeldLock, LockSurvey, release_lock};
use crate::run::{Goal, Pipeline, RunOptions, SettingsFile};

pub const COMMAND: Command = Command {
    name: "unlock",
    about: "Show who holds the locks of states, and release one",
    examples: &[
        "tfstate-fix unlock prod/",
        "tfstate-fix unlock --recursive .",
        "tfstate-fix unlock prod/ --id 6c1f0a5e-2b7d-4c58-9d3e-8f1a2b3c4d5e",
    ],
    main_flags: &["id", "recursive", "workspace", "auto-approve"],
    page: "recovery.md",
    arguments: UnlockArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// The arguments of `unlock`.
#[derive(Args)]
struct UnlockArgs {
    /// A working directory, a URL or a prefix [default: .]
    #[arg(value_name = "STATE")]
    states: Vec<PathBuf>,
    /// The id of the one lock to release; without it, locks are only shown
    #[arg(long, value_name = "ID")]
    id: Option<String>,
    /// Release it without asking
    #[arg(short = 'y', long, requires = "id")]
    auto_approve: bool,
    #[command(flatten)]
    selection: StateSelection,
    #[command(flatten)]
    access: AccessArgs,
}

fn run(args: &UnlockArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let options = BackupArgs::default().options(&args.access, settings)?;
    let mut options = RunOptions { batch: args.selection.batch.get(), ..options };
    options.resolver.access.reach = Reach::Locked;
    let named = args.selection.state_args(&args.states)?;
    let states =
        args.selection.find(&named, &Pipeline { options: &options, goal: Goal::Show, ui: &Console })?;
    if let [state] = &states[..]
        && let Some(handle) =
            state.handle.as_ref().filter(|handle| !handle.is_listed && !args.selection.widens())
    {
        for warning in &handle.warnings {
            console::warn(&format!("{}: {warning}", handle.location));
        }
        return unlock(handle, args).map(|()| ExitCode::SUCCESS);
    }
    let survey = LockSurvey::of(&states, &options, &Console);
    for (reason, locations) in &survey.unchecked {
        console::error(&format!("{}: {reason}", some_of(locations)));
    }
    match &args.id {
        Some(id) => unlock(holder_of(id, &survey)?, args)?,
        None => console::print(&listing(&survey, &options))?,
    }
    Ok(exit_code(!survey.unchecked.is_empty()))
}

/// Each lock that is held, and the count of all.
fn listing(survey: &LockSurvey, options: &RunOptions) -> String {
    let mut text = String::new();
    for lock @ HeldLock { handle, holder } in &survey.held {
        text += &format!("{} is locked by {}.\n", printable(&handle.location), holder.with_age());
        text.extend(lock.command(options).map(|command| format!("  If that run is over: {command}\n")));
        if holder.id.is_empty()
            && let Some(file) = handle.backend.unreadable_lock_file()
        {
            text +=
                &format!("  If that run is over, delete the object {}, which has no id.\n", printable(&file));
        }
    }
    let unchecked = match survey.unchecked.values().map(Vec::len).sum() {
        0 => String::new(),
        number => format!(" {number} could not be checked."),
    };
    if survey.checked > 0 {
        text += &format!(
            "{} held in {}.{unchecked}\n",
            count(survey.held.len(), "lock"),
            count(survey.checked, "state")
        );
    }
    text
}

/// The one state whose lock has this id.
fn holder_of<'a>(id: &str, survey: &LockSurvey<'a>) -> Result<&'a StateHandle> {
    let with_id = survey.held.iter().filter(|lock| !lock.holder.id.is_empty() && lock.holder.id == id.trim());
    match Vec::from_iter(with_id.map(|lock| lock.handle))[..] {
        [handle] => Ok(handle),
        [] => bail!("no lock that was found has the id that you gave, so none was released"),
        ref several => bail!(
            "the locks of several states have this id, so none was released. Name one of them: {}",
            some_of(several.iter().map(|handle| &handle.location))
        ),
    }
}

/// Shows the lock of one state, and releases it if the flags say so.
fn unlock(handle: &StateHandle, args: &UnlockArgs) -> Result<()> {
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
        if holder.id.is_empty()
            && let Some(file) = backend.unreadable_lock_file()
        {
            bail!(
                "the lock file has no id, so neither this command nor Terraform can release it. If that run is over, \
                 delete the object {file}"
            );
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
    unlock().with_context(|| handle.location.clone())
}
