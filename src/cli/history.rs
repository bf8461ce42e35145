//! `tfstate-fix history`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::{Value, json};

use super::args::{AccessArgs, BackupArgs, KeyVariables, StateSelection};
use super::console::{self, Console};
use super::format::PlainFormat;
use super::{Command, exit_code, prompt};
use crate::backend::{BackendError, StateHandle};
use crate::base::count;
use crate::commands::Request;
use crate::commands::recover::RESTORE;
use crate::history::{Copies, CopySummary, Runs};
use crate::json::pretty_json;
use crate::report::history::{self, CopyPage};
use crate::report::json::FORMAT_VERSION;
use crate::run::{Goal, Job, Pipeline, RunOptions, SettingsFile, Stage, Ui};
use crate::sys;

pub const COMMAND: Command = Command {
    name: "history",
    about: "List the writes, and with --all every copy of a state",
    examples: &[
        "tfstate-fix history prod/ --all",
        "tfstate-fix history prod/ --format json",
        "tfstate-fix history --recursive . --prune 90d",
    ],
    main_flags: &["all", "recursive", "workspace", "prune", "format"],
    page: "undoing.md",
    arguments: HistoryArgs::augment_args,
    run: |call| run(&call.args()?, &call.settings()?),
};

/// How many copies are on a page. Each of them has to be read.
const PAGE: usize = 20;

/// The arguments of `history`.
#[derive(Args)]
struct HistoryArgs {
    /// A file, a working directory or a URL; a bucket URL that ends in / means every state below it [default: .]
    #[arg(value_name = "STATE")]
    states: Vec<PathBuf>,
    #[command(flatten)]
    selection: StateSelection,
    /// Also list every copy: backups, Terraform's own files, and the backend's older versions
    #[arg(long)]
    all: bool,
    /// Which 20 copies to list, counted from the newest [default: 1]
    #[arg(long, value_name = "N", requires = "all")]
    page: Option<NonZeroUsize>,
    /// Delete the backups that are older than this, such as 90d, but for the newest
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, conflicts_with_all = ["all", "format"])]
    prune: Option<Duration>,
    /// Delete them without asking
    #[arg(short = 'y', long, requires = "prune")]
    auto_approve: bool,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    format: PlainFormat,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    variables: KeyVariables,
    #[command(flatten)]
    backups: BackupArgs,
}

impl Job for &mut StateHandle {}

fn run(args: &HistoryArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let mut options = args.variables.added_to(args.backups.options(&args.access, settings)?)?;
    options.batch = args.selection.batch.get();
    let named = args.selection.state_args(&args.states)?;
    let (mut handles, mut errors) = (Vec::new(), Vec::new());
    let pipeline = Pipeline { options: &options, goal: Goal::Show, ui: &Console };
    for state in args.selection.find(&named, &pipeline)? {
        handles.extend(state.handle);
        if let Stage::Failed(error) = state.stage {
            errors.push(format!("{}: {error}", state.location));
        }
    }
    match args.prune {
        Some(age) if errors.is_empty() => prune(&options, &mut handles, age, args.auto_approve)?,
        Some(_) => {}
        None => {
            let is_search = args.selection.widens() || handles.iter().any(|handle| handle.is_listed);
            let is_one = named.len() == 1 && !is_search;
            print(describe_all(args, &options, &mut handles, &mut errors), args.format, is_one)?
        }
    }
    for error in &errors {
        console::error(error);
    }
    Ok(exit_code(!errors.is_empty()))
}

/// The history of each state that can be read. `errors` gets what went wrong.
fn describe_all(
    args: &HistoryArgs,
    options: &RunOptions,
    handles: &mut [StateHandle],
    errors: &mut Vec<String>,
) -> Vec<(String, Value)> {
    let describe = |handle: &mut StateHandle| {
        let mut errors = Vec::new();
        let result = describe(args, options, handle, &mut errors);
        let history = result.map_err(|error| errors.push(format!("{}: {error:#}", handle.location))).ok();
        let has_failed = !errors.is_empty();
        ((history, errors), has_failed)
    };
    let (mut batch, progress) = (options.batch, Console.progress("Reading", handles.len()));
    let mut histories = Vec::new();
    for result in batch.run(&progress, handles.iter_mut().collect(), describe) {
        let (history, mut more) = result.unwrap_or_else(|handle| {
            (None, vec![format!("{}: skipped, since the run was stopped", handle.location)])
        });
        histories.extend(history);
        errors.append(&mut more);
    }
    histories
}

fn print(histories: Vec<(String, Value)>, format: PlainFormat, is_one: bool) -> Result<()> {
    let (texts, mut objects): (Vec<_>, Vec<_>) = histories.into_iter().unzip();
    console::print(&match format {
        PlainFormat::Text => texts.join("\n"),
        PlainFormat::Json if is_one => objects.pop().map(|object| pretty_json(&object)).unwrap_or_default(),
        PlainFormat::Json => pretty_json(&json!({"format_version": FORMAT_VERSION, "states": objects})),
    })
}

/// One state's history as text and as JSON.
fn describe(
    args: &HistoryArgs,
    options: &RunOptions,
    handle: &mut StateHandle,
    errors: &mut Vec<String>,
) -> Result<(String, Value)> {
    let (backups, serial) = options.history_by_reading(handle, args.all)?;
    let handle = &*handle;
    let copies = args.all.then(|| Copies::ours(handle, backups.clone()).with_all(serial));
    let page = copies.map(|copies| page_of(&copies, handle, args.page.map_or(1, usize::from)));
    let location = &handle.location;
    let mut journal = backups.journal()?;
    journal.entries.iter_mut().for_each(|entry| backups.mask_keys(entry));
    if journal.entries.is_empty() && page.is_none() && handle.file().is_some_and(|file| !file.exists()) {
        bail!("{}. `tfstate-fix doctor` looks for a copy of it", BackendError::Missing);
    }
    options.warnings_about(handle).iter().for_each(|warning| console::warn(warning));
    if let Some(last) = journal.others.last() {
        console::warn(&format!(
            "{location}: {} has {} under the same name that another state made, or may have. They are not listed. The last \
             is {}, by {}",
            backups.location(),
            count(journal.others.len(), "backup"),
            last.id,
            last.who
        ));
    }
    errors.append(&mut journal.unreadable);
    let (deleted, is_encrypted) =
        (backups.deleted(&journal.entries)?, handle.own_settings_ask() == Some(true));
    let exposed = journal
        .entries
        .iter()
        .filter(|entry| entry.is_exposed(is_encrypted) && !deleted.contains(&&*entry.id));
    if let exposed @ 1.. = exposed.count() {
        console::warn(&format!(
            "{location}: this state is encrypted, and has {} in the clear. `history --prune 0s` offers to delete every backup \
             but the newest encrypted one",
            count(exposed, "backup")
        ));
    }
    let mut text = history::text(location, &backups.location(), &journal.entries, &deleted);
    let restore =
        Request::of(RESTORE).on(&handle.arg).with("from", ["ID"]).with_run_flags(handle, options).line();
    text.extend(page.as_ref().map(|page| format!("\n{}", history::copies(location, page, &restore))));
    Ok((text, history::json(location, &journal.entries, page.as_ref())))
}

fn page_of(copies: &Copies, handle: &StateHandle, page: usize) -> CopyPage {
    copies.unsearched.iter().for_each(|warning| console::warn(&format!("{}: {warning}", handle.location)));
    let mut rest = copies.contents().skip((page - 1).saturating_mul(PAGE));
    let summaries = rest.by_ref().take(PAGE).map(|(copy, bytes)| {
        let bytes = bytes.map_err(|error| format!("{error:#}"));
        let summary = bytes.and_then(|read| CopySummary::of(&read.bytes).map_err(|error| error.to_string()));
        (copy.clone(), summary)
    });
    CopyPage { copies: summaries.collect(), number: page, next_page: rest.next().map(|_| page + 1) }
}

fn prune(options: &RunOptions, handles: &mut [StateHandle], age: Duration, auto_approve: bool) -> Result<()> {
    let limit = sys::now().saturating_sub(age).context("--prune")?;
    let runs = Runs::of(&options.backups, handles.first(), &options.resolver)?.all()?;
    let mut doomed = Vec::new();
    for handle in handles {
        let (backups, _) = options.history_by_reading(handle, false)?;
        let entries = backups
            .prunable(limit, &runs, handle.own_settings_ask() == Some(true))
            .with_context(|| handle.location.clone())?;
        if !entries.is_empty() {
            console::print(&history::prunable(
                &handle.location,
                &entries,
                handle.own_settings_ask() == Some(true),
            ))?;
            doomed.push((backups, entries));
        }
    }
    let total = count(doomed.iter().map(|(_, entries)| entries.len()).sum(), "backup");
    if doomed.is_empty() {
        return console::print(
            "No backup is old enough. The newest of each state, and those of unfinished runs, always stay.\n",
        );
    }
    if !auto_approve {
        prompt::require_consent(&format!("Delete {total}? They cannot be restored or undone afterwards."))?;
    }
    doomed.iter().try_for_each(|(backups, entries)| backups.prune(entries))?;
    console::print(&format!("\nDeleted {total}. The journal is kept.\n"))
}
