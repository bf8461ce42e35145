//! `tfstate-fix history`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::{Value, json};

use super::args::{AccessArgs, BackupArgs, PlainFormat};
use super::console::{self, Console};
use super::prompt;
use crate::backend::{BackendError, StateArg, StateHandle, Workspaces};
use crate::base::count;
use crate::history::{Copies, CopySummary, Runs};
use crate::json::pretty_json;
use crate::report::history::{self, CopyPage};
use crate::report::json::FORMAT_VERSION;
use crate::run::{Goal, Pipeline, RunOptions, SettingsFile, Stage};
use crate::sys;

/// How many copies are on a page. Each of them has to be read.
const PAGE: usize = 20;

/// The arguments of `history`.
#[derive(Args)]
pub struct HistoryArgs {
    /// A file, a working directory or a URL; a bucket URL that ends in / means every state below it
    #[arg(value_name = "STATE", default_value = ".")]
    pub states: Vec<PathBuf>,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME")]
    pub workspace: Option<String>,
    /// Every workspace of a working directory
    #[arg(long, conflicts_with = "workspace")]
    pub all_workspaces: bool,
    /// Also list every copy: backups, Terraform's own files, and the backend's older versions
    #[arg(long)]
    pub all: bool,
    /// Which 20 copies to list, counted from the newest [default: 1]
    #[arg(long, value_name = "N", requires = "all")]
    pub page: Option<NonZeroUsize>,
    /// Delete the backups that are older than this, such as 90d, but for the newest
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, conflicts_with_all = ["all", "format"])]
    pub prune: Option<Duration>,
    /// Delete them without asking
    #[arg(short = 'y', long, requires = "prune")]
    pub auto_approve: bool,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub access: AccessArgs,
    #[command(flatten)]
    pub backups: BackupArgs,
}

pub fn run(args: &HistoryArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let options = args.backups.options(&args.access, settings)?;
    let named = Vec::from_iter(
        args.states.iter().map(|state| StateArg { workspace: args.workspace.clone(), ..StateArg::to(state) }),
    );
    let workspaces = if args.all_workspaces { Workspaces::All } else { Workspaces::One };
    let (mut handles, mut errors) = (Vec::new(), Vec::new());
    for state in (Pipeline { options: &options, goal: Goal::Show, ui: &Console }).find(&named, workspaces)? {
        handles.extend(state.handle);
        if let Stage::Failed(error) = state.stage {
            errors.push(format!("{}: {error}", state.location));
        }
    }
    if let Some(age) = args.prune.filter(|_| errors.is_empty()) {
        return prune(&options, &mut handles, age, args.auto_approve).map(|()| ExitCode::SUCCESS);
    }
    let is_one = named.len() == 1 && !args.all_workspaces && !handles.iter().any(|handle| handle.is_listed);
    let mut objects = Vec::new();
    for handle in handles.iter_mut().filter(|_| args.prune.is_none()) {
        let gap = if objects.is_empty() { "" } else { "\n" };
        match describe(args, &options, handle, &mut errors) {
            Ok((text, object)) => {
                objects.push(object);
                (args.format == PlainFormat::Text)
                    .then(|| console::print(&format!("{gap}{text}")))
                    .transpose()?;
            }
            Err(error) => errors.push(format!("{}: {error:#}", handle.location)),
        }
    }
    if args.format == PlainFormat::Json {
        let json = if is_one {
            objects.pop()
        } else {
            Some(json!({"format_version": FORMAT_VERSION, "states": objects}))
        };
        json.map(|json| console::print(&pretty_json(&json))).transpose()?;
    }
    for error in &errors {
        console::error(error);
    }
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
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
    let mut text =
        history::text(location, &backups.location(), &journal.entries, &backups.deleted(&journal.entries)?);
    text.extend(page.as_ref().map(|page| format!("\n{}", history::copies(location, page))));
    Ok((text, history::json(location, &journal.entries, page.as_ref())))
}

fn page_of(copies: &Copies, handle: &StateHandle, page: usize) -> CopyPage {
    copies.unsearched.iter().for_each(|warning| console::warn(&format!("{}: {warning}", handle.location)));
    let mut rest = copies.contents().skip((page - 1).saturating_mul(PAGE));
    let summaries = rest.by_ref().take(PAGE).map(|(copy, bytes)| {
        (
            copy.clone(),
            bytes
                .and_then(|bytes| {
                    CopySummary::of(&bytes).map_err(|error| anyhow::anyhow!(error.about_a_copy()))
                })
                .map_err(|error| format!("{error:#}")),
        )
    });
    CopyPage { copies: summaries.collect(), number: page, next_page: rest.next().map(|_| page + 1) }
}

fn prune(options: &RunOptions, handles: &mut [StateHandle], age: Duration, auto_approve: bool) -> Result<()> {
    let limit = sys::now().saturating_sub(age).context("--prune")?;
    let (runs, mut doomed) =
        (Runs::of(&options.backups, handles.first(), &options.resolver)?.all()?, Vec::new());
    for handle in handles {
        let (backups, _) = options.history_by_reading(handle, false)?;
        let entries = backups.prunable(limit, &runs).with_context(|| handle.location.clone())?;
        if !entries.is_empty() {
            console::print(&history::prunable(&handle.location, &entries))?;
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
