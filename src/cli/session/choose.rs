//! Finding the states here, and letting the user choose among them.

use std::path::Path;

use anyhow::Result;
use dialoguer::MultiSelect;

use crate::backend::{Place, StateArg, Workspaces, folder_beyond, location_of};
use crate::base::{count, printable};
use crate::cli::args::MigrateArgs;
use crate::cli::reporter::Reporter;
use crate::cli::{console, prompt};
use crate::commands::repair::MigrationProposer;
use crate::model::NotPatchedReason;
use crate::report::{Report, text};
use crate::run::{Goal, Pipeline, Presenter, StateRun, configured_workdir};
use crate::terraform::{Workdir, data_folder, is_unit};

/// How far below the current directory a session looks. Terragrunt has `live/account/region/stage/group/unit`, and the
/// session may have been started in a home directory.
const DEPTH: usize = 6;
/// The width of a label in the menu. One that wraps would break the menu's redrawing.
const LABEL_WIDTH: usize = 58;

/// What a first look has found.
pub struct Chosen {
    /// The states with findings that the user wants to go through.
    pub states: Vec<StateRun>,
    /// Some state could not be read.
    pub has_failed: bool,
    /// The workspaces of initialised working directories, which `doctor` could examine.
    pub examinable: Vec<StateArg>,
}

fn examinable(state: &StateRun) -> Option<StateArg> {
    let handle = state.handle.as_ref()?;
    let Workdir { folder, workspace, .. } = configured_workdir(handle)?;
    let is_initialised = data_folder(folder).exists() || is_unit(folder);
    is_initialised.then(|| StateArg {
        place: Place::Path(folder.clone()),
        workspace: Some(workspace.clone()),
        ..handle.arg.clone()
    })
}

pub fn states(
    args: &MigrateArgs,
    proposer: &MigrationProposer,
    pipeline: &Pipeline,
    reporter: &mut Reporter,
) -> Result<Chosen> {
    let selection = &args.common.selection;
    let names_states = !args.states.is_empty() || !selection.states_from.is_empty();
    let is_unguided = !names_states && selection.workspace.is_none() && !selection.recursive;
    let has_nearby = is_unguided && !pipeline.options.resolver.args_below(Path::new("."), DEPTH).is_empty();
    if let Some(folder) = is_unguided.then(|| folder_beyond(Path::new("."), DEPTH)).flatten() {
        console::warn(&format!(
            "the search stopped {DEPTH} directories down, before {}. Give --recursive to search further",
            location_of(&folder)
        ));
    }
    let named = selection.state_args(&args.states)?;
    // A directory's workspaces are offered, and a URL means what it says.
    let has_url = named.iter().any(|arg| arg.place.is_url());
    let workspaces = if has_url { selection.workspaces() } else { Workspaces::All };

    // A first look, so that the menu can say where the findings are.
    let look = Pipeline { goal: Goal::Show, ..*pipeline };
    let found = if has_nearby {
        look.search(&named, workspaces, DEPTH)?
    } else if selection.recursive {
        look.search(&named, workspaces, usize::MAX)?
    } else {
        look.find(&named, workspaces)?
    };
    let mut changes = look.propose(proposer, found)?;
    proposer.warn_of_missing_evidence(&mut changes);
    changes.check_targets(&proposer.targets, "--target")?;
    proposer.inputs.check_single_values(changes.input_uses())?;
    let has_failed = changes.has_errors();
    let examinable = changes.states.iter().filter_map(examinable).collect();
    if changes.findings().next().is_none() {
        reporter.preview(&changes)?;
        return Ok(Chosen { states: Vec::new(), has_failed, examinable });
    }
    reporter.problems(&Report::from(&changes));
    if changes.states.len() > 1 {
        console::say(&text::statuses(&Report::from(&changes)));
    }
    changes.states.retain(|state| !state.proposal.findings.is_empty());
    if changes.states.len() > 1 {
        let labels = changes.states.iter().map(|state| (label(state), true));
        let menu = MultiSelect::new()
            .with_prompt("Which states? (Space toggles, Enter goes on)")
            .items_checked(labels);
        let chosen = prompt::ask(|| menu.max_length(15).report(false).interact_opt())?.unwrap_or_default();
        let mut position = 0..;
        changes.states.retain(|_| position.next().is_some_and(|position| chosen.contains(&position)));
        if changes.states.is_empty() {
            console::say(super::NOTHING_WRITTEN);
        }
    }
    // Advice needs no lock. If the rest cannot be written, the user still sees what was found.
    let may_be_written = |state: &&mut StateRun| {
        state.proposal.findings.iter().any(|finding| !finding.is_left_as(NotPatchedReason::Advice))
    };
    if let Err(refusal) = pipeline.check_writable(changes.states.iter_mut().filter(may_be_written)) {
        reporter.preview(&changes)?;
        return Err(refusal);
    }
    reporter.problems(&Report::from(&changes));
    let states = changes.states.into_iter().filter_map(|state| state.handle).map(StateRun::from).collect();
    Ok(Chosen { states, has_failed, examinable })
}

fn label(state: &StateRun) -> String {
    let name: Vec<char> = printable(&state.location).chars().collect();
    let cut = name.len().saturating_sub(LABEL_WIDTH);
    let name: String = (cut > 0).then_some(&'…').into_iter().chain(&name[cut..]).collect();
    format!("{name} ({})", count(state.proposal.findings.len(), "finding"))
}
