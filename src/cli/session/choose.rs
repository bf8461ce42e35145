//! Finding the states here, and letting the user choose among them.

use std::path::Path;

use anyhow::Result;
use dialoguer::MultiSelect;

use crate::backend::{StateArg, StateHandle, Workspaces, is_url, states_below};
use crate::base::{count, printable};
use crate::cli::args::ExamineArgs;
use crate::cli::console;
use crate::cli::console::Reporter;
use crate::cli::examine::Keep;
use crate::cli::find::find_states;
use crate::cli::run::Run;
use crate::cli::settings::Settings;
use crate::cli::write::Writer;
use crate::report::{StateReport, text};

/// How far below the current directory a session looks. It may have been started in a home directory.
const DEPTH: usize = 3;
/// A label that wraps would break the menu's redrawing.
const LABEL_WIDTH: usize = 58;

/// The chosen states, and whether some state could not be examined.
pub fn states(
    args: &ExamineArgs,
    settings: &Settings,
    writer: &Writer,
    reporter: &mut Reporter,
) -> Result<(Vec<StateHandle>, bool)> {
    let is_unguided = args.states.is_empty()
        && args.common.states_from.is_empty()
        && args.common.workspace.is_none()
        && !args.common.recursive;
    let nearby: Vec<_> = if is_unguided {
        states_below(Path::new("."), DEPTH).into_iter().map(StateArg::to).collect()
    } else {
        Vec::new()
    };
    let references = if nearby.is_empty() { &settings.references } else { &nearby };
    // A directory's workspaces are offered, and a URL means what it says.
    let is_all = references.iter().all(|reference| !is_url(&reference.argument));
    let found = find_states(
        &settings.resolver,
        references,
        if is_all { Workspaces::All } else { settings.workspaces },
        settings.batch.jobs,
    );

    // A first look, so that the menu can say where the findings are.
    let mut run = Run::in_parallel(settings, found, Keep::Affected, |_| settings.policy());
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
    writer.check_each(&run.pending, &mut run.report)?;
    reporter.problems(&run.report);
    Ok((run.pending.into_iter().map(|pending| pending.source).collect(), has_failed))
}

fn label(state: &StateReport) -> String {
    let name: Vec<char> = printable(&state.location).chars().collect();
    let cut = name.len().saturating_sub(LABEL_WIDTH);
    let name: String = (cut > 0).then_some(&'…').into_iter().chain(&name[cut..]).collect();
    format!("{name} ({})", count(state.findings.len(), "finding"))
}
