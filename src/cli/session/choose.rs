//! Finding the states here, and letting the user choose among them.

use std::path::Path;

use anyhow::{Result, bail};
use dialoguer::MultiSelect;

use crate::backend::{Source, Workspaces, states_below};
use crate::cli::args::ExamineArgs;
use crate::cli::console::{self, Reporter};
use crate::cli::run::{Keep, Run, find_states};
use crate::cli::settings::Settings;
use crate::report::{StateReport, text};
use crate::text::{count, printable};

/// How far below the current directory a session looks. It may have been started in a home directory.
const DEPTH: usize = 3;
/// A label that wraps would break the menu's redrawing.
const LABEL_WIDTH: usize = 58;

/// The chosen states, and whether some state could not be examined.
pub fn states(
    args: &ExamineArgs,
    settings: &Settings,
    reporter: &mut Reporter,
) -> Result<(Vec<Source>, bool)> {
    let mut arguments = args.states.clone();
    if arguments.is_empty() && args.workspace.is_none() {
        arguments = states_below(Path::new("."), DEPTH);
    }
    let workspaces = if args.workspace.is_some() { settings.workspaces } else { Workspaces::All };
    let found = find_states(if arguments.is_empty() { &settings.states } else { &arguments }, workspaces);

    // A first look, so that the menu can say where the findings are.
    let mut run = Run::new(settings, Keep::Affected);
    found.into_iter().for_each(|found| run.add(found, &mut settings.policy()));
    run.check_targets()?;
    settings.inputs.check_single_values(run.input_uses.iter())?;
    let has_failed = run.report.has_errors();
    if run.pending.is_empty() {
        reporter.preview(&run.report)?;
        return Ok((Vec::new(), has_failed));
    }
    reporter.problems(&run.report);
    if run.report.states.len() > 1 {
        console::say(&text::statuses(&run.report));
    }
    if run.pending.len() > 1 {
        let labels = run.pending.iter().map(|pending| (label(&run.report.states[pending.number]), true));
        let menu = MultiSelect::new()
            .with_prompt("Which states? (Space toggles, Enter goes on)")
            .items_checked(labels);
        let chosen =
            console::prompt(|| menu.max_length(15).report(false).interact_opt())?.unwrap_or_default();
        let mut position = 0..;
        run.pending.retain(|_| position.next().is_some_and(|position| chosen.contains(&position)));
        if run.pending.is_empty() {
            console::say(super::NOTHING_WRITTEN);
        }
    }
    if run.pending.iter().any(|pending| !pending.source.backend.is_writable()) {
        bail!("a state from a pipe cannot be written back; use `tfstate-fix apply --output`");
    }
    Ok((run.pending.into_iter().map(|pending| pending.source).collect(), has_failed))
}

fn label(state: &StateReport) -> String {
    let name: Vec<char> = printable(&state.location).chars().collect();
    let cut = name.len().saturating_sub(LABEL_WIDTH);
    let name: String = (cut > 0).then_some(&'…').into_iter().chain(&name[cut..]).collect();
    format!("{name} ({})", count(state.findings.len(), "finding"))
}
