//! `tfstate-fix history`

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::args::{AccessArgs, BackupArgs, KeyVariables, StateSelection};
use super::console::{self, Console};
use super::format::PlainFormat;
use super::{Command, exit_code, prompt};
use crate::backend::{BackendError, Reach, StateHandle};
use crate::base::{count, parse_since, some_of};
use crate::commands::Request;
use crate::commands::inspect::{StateTimeline, for_each_state, timelines};
use crate::commands::recover::RESTORE;
use crate::history::{Copies, CopySummary, Runs};
use crate::json::pretty_json;
use crate::report::history::{self, CopyPage};
use crate::report::json::FORMAT_VERSION;
use crate::report::timeline;
use crate::run::{Goal, Pipeline, RunOptions, SettingsFile, Stage, StateRun};
use crate::sys;

pub const COMMAND: Command = Command {
    name: "history",
    about: "List the writes, who made them, or every copy of a state",
    examples: &[
        "tfstate-fix history prod/ --all",
        "tfstate-fix history --recursive . --since 1d",
        "tfstate-fix history --recursive . --prune 90d",
    ],
    main_flags: &["since", "all", "recursive", "workspace", "prune", "format"],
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
    /// List every write, ours or not, since this age or date, such as 36h or 2024-01-31, with its writer and addresses
    #[arg(long, value_name = "TIME", value_parser = |text: &str| parse_since(text, sys::now()), conflicts_with_all = ["all", "prune"])]
    since: Option<Timestamp>,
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

fn run(args: &HistoryArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let mut options = args.variables.added_to(args.backups.options(&args.access, settings)?)?;
    options.batch = args.selection.batch.get();
    if args.all || args.since.is_some() {
        options.resolver.access.reach = Reach::Deleted;
    }
    let named = args.selection.state_args(&args.states)?;
    let pipeline = Pipeline { options: &options, goal: Goal::Show, ui: &Console };
    let states = args.selection.find(&named, &pipeline)?;
    let errors = match (args.since, args.prune) {
        (Some(since), _) => print_timeline(&timelines(&pipeline, states, since), since, args.format)?,
        (None, Some(age)) => {
            let failure = |state: &StateRun| match &state.stage {
                Stage::Failed(error) => Some(format!("{}: {error}", state.location)),
                _ => None,
            };
            let errors = Vec::from_iter(states.iter().filter_map(failure));
            if errors.is_empty() {
                let mut handles = Vec::from_iter(states.into_iter().filter_map(|state| state.handle));
                prune(&options, &mut handles, age, args.auto_approve)?;
            }
            errors
        }
        (None, None) => {
            let is_listed = states.iter().flat_map(|state| &state.handle).any(|handle| handle.is_listed);
            print_journals(
                args,
                &pipeline,
                states,
                named.len() == 1 && !args.selection.widens() && !is_listed,
            )?
        }
    };
    for error in &errors {
        console::error(error);
    }
    Ok(exit_code(!errors.is_empty()))
}

/// Prints the writes and the warnings, and gives the errors.
fn print_timeline(states: &[StateTimeline], since: Timestamp, format: PlainFormat) -> Result<Vec<String>> {
    match format {
        PlainFormat::Text => console::print_pieces(timeline::text(states, since), console::print),
        PlainFormat::Json => console::print_pieces(timeline::json(states, since), console::print),
    }?;
    let (mut errors, mut gaps) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for StateTimeline { location, timeline } in states {
        timeline.warnings.iter().for_each(|warning| console::warn(&format!("{location}: {warning}")));
        errors.extend(timeline.errors.iter().map(|error| format!("{location}: {error}")));
        if let Some(gap) = &timeline.gap {
            gaps.entry(gap).or_default().push(location);
        }
        if let unknown @ 1.. = timeline.writes.iter().filter(|write| write.error.is_some()).count() {
            errors.push(format!("{location}: the changes of {} are not known", count(unknown, "write")));
        }
    }
    for (gap, locations) in gaps {
        let each = if locations.len() > 1 { "for each, " } else { "" };
        console::warn(&format!(
            "{}: {each}{gap}, so writes of other programs may be missing",
            some_of(locations)
        ));
    }
    Ok(errors)
}

/// Prints the history of each state that can be read, and gives the errors.
fn print_journals(
    args: &HistoryArgs,
    pipeline: &Pipeline,
    states: Vec<StateRun>,
    is_one: bool,
) -> Result<Vec<String>> {
    let describe = |handle: &mut StateHandle| {
        let mut errors = Vec::new();
        Ok((describe(args, pipeline.options, handle, &mut errors)?, errors))
    };
    let (mut histories, mut errors) = (Vec::new(), Vec::new());
    for (location, result) in for_each_state(pipeline, states, describe, |(_, errors)| !errors.is_empty()) {
        match result {
            Ok((history, mut more)) => {
                histories.push(history);
                errors.append(&mut more);
            }
            Err(error) => errors.push(format!("{location}: {error:#}")),
        }
    }
    print(histories, args.format, is_one).map(|()| errors)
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
    copies.iter().flat_map(|copies| &copies.errored_doubt).for_each(|doubt| console::warn(doubt));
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
