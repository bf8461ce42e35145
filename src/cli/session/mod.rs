//! Bare `tfstate-fix` at a terminal: choose states, go through the findings, confirm once, write.
//!
//! Nothing is written before the one confirmation, and no lock is held while the user thinks.

mod choose;
mod interview;
mod summary;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use choose::Chosen;
use interview::InterviewProposer;
use summary::Summary;

use super::args::{CommonArgs, MigrateArgs, WriteOptions};
use super::console::{self, Console, exit_code};
use super::format::Format;
use super::prompt;
use crate::backend::Workspaces;
use crate::base::count;
use crate::commands::doctor::DoctorProposer;
use crate::commands::repair::{Project, ReviewedProposer};
use crate::model::{Effect, NotPatchedReason};
use crate::report::{BOLD, FindingReport, Outcome, Report, StateReport, checkup, paint, text, wrap};
use crate::run::{Cancelled, ChangeSet, Goal, Pipeline, SettingsFile, Stage, StateRun};
use crate::sys::interrupt;

const NOTHING_WRITTEN: &str = "Nothing was written.\n";

/// Whether a session can be held. Whoever redirects the report, or asks for one that a program reads, wants no questions.
pub fn is_possible(args: &CommonArgs) -> bool {
    args.format == Format::Text
        && !args.detailed_exitcode
        && prompt::has_terminal()
        && std::io::stdout().is_terminal()
}

pub fn run(args: &MigrateArgs, write: &WriteOptions, settings: SettingsFile) -> Result<ExitCode> {
    let project = Project::load(settings, &args.choice.migrations)?;
    let migrations = args.proposer(&project)?;
    let pipeline =
        Pipeline { options: &args.options(write, &migrations, false)?, goal: Goal::WRITE_ALL, ui: &Console };
    let mut summary = Summary::new(&pipeline);
    let Chosen { states, has_failed, examinable } =
        choose::states(args, &migrations, &pipeline, &mut summary.0)?;
    let Some(has_failed_later) = interview(&pipeline, &migrations, states, &mut summary)? else {
        return Ok(exit_code(has_failed));
    };
    let has_failed = has_failed || has_failed_later;
    if has_failed || examinable.is_empty() || args.common.plan_json.is_some() {
        return Ok(exit_code(has_failed));
    }
    let directories =
        if examinable.len() == 1 { "this directory".into() } else { count(examinable.len(), "workspace") };
    if !prompt::agrees(&format!("Run doctor on {directories}? It makes a real plan, with your credentials."))?
    {
        return Ok(ExitCode::SUCCESS);
    }

    let states = pipeline.find(&examinable, Workspaces::One)?;
    go_through(&pipeline, &DoctorProposer::new(&migrations), states)
}

/// A session on these states.
pub fn go_through(
    pipeline: &Pipeline,
    proposer: &dyn ReviewedProposer,
    states: Vec<StateRun>,
) -> Result<ExitCode> {
    Ok(exit_code(interview(pipeline, proposer, states, &mut Summary::new(pipeline))?.unwrap_or(false)))
}

/// Whether anything has failed. `None` if the user quit before anything had.
fn interview(
    pipeline: &Pipeline,
    proposer: &dyn ReviewedProposer,
    mut states: Vec<StateRun>,
    summary: &mut Summary,
) -> Result<Option<bool>> {
    let (proposer, mut finished) = (InterviewProposer::new(proposer), Vec::new());
    let (mut has_failed, mut has_quit, mut runs) = (false, false, Vec::new());
    while !states.is_empty() {
        proposer.start_over();
        let mut changes = match pipeline.run(&proposer, states, summary) {
            Err(error) if error.is::<Cancelled>() => {
                console::say(if finished.is_empty() {
                    NOTHING_WRITTEN
                } else {
                    "Nothing more was written.\n"
                });
                has_quit = true;
                break;
            }
            changes => changes?,
        };
        while retry_locked(&mut changes)? {
            pipeline.commit_and_conclude(&mut changes, summary)?;
        }
        states = take_outdated(&mut changes);
        summary.0.problems(&Report::from(&changes));
        has_failed |= changes.has_errors() || changes.states.iter().any(StateRun::has_failing_plan);
        finished.extend(changes.states);
        runs.extend(changes.run);
    }
    // After a new start there are several runs, and each state gets its own way back.
    let run = if let [run] = &runs[..] { Some((run.record.id.as_str(), run.undo.as_str())) } else { None };
    print_next_steps(&finished, run)?;
    Ok((has_failed || !has_quit).then_some(has_failed))
}

/// Asks about each state whose write found it locked. True if the user wants any tried again.
fn retry_locked(changes: &mut ChangeSet) -> Result<bool> {
    let mut is_wanted = false;
    for state in changes.states.iter_mut().filter(|state| can_go_on(state)) {
        if let Stage::Locked(error) = &state.stage
            && !state.proposal.patch.is_empty()
            && changes.error.is_none()
        {
            console::warn(&format!("{}: {error}", state.location));
            if prompt::agrees("Try again?")? {
                (state.stage, is_wanted) = (Stage::Ready, true);
            }
        }
    }
    Ok(is_wanted)
}

/// Takes out the states that changed meanwhile, which must be gone through again.
fn take_outdated(changes: &mut ChangeSet) -> Vec<StateRun> {
    let outdated =
        changes.states.extract_if(.., |state| matches!(state.stage, Stage::Outdated(_)) && can_go_on(state));
    let states = Vec::from_iter(outdated.filter_map(|state| state.handle).map(StateRun::from));
    for StateRun { location, .. } in &states {
        let notice = format!(
            "{location} changed while you were deciding, so it was not written. Starting again from the new state."
        );
        console::say(&format!("\n{}", wrap("", &notice)));
    }
    states
}

fn can_go_on(state: &StateRun) -> bool {
    state.stuck_lock.is_none() && !interrupt::is_requested()
}

fn print_next_steps(finished: &[StateRun], run: Option<(&str, &str)>) -> Result<()> {
    let report =
        Report { states: finished.iter().map(StateReport::from).collect(), run, ..Report::default() };
    let is_advice =
        |finding: &FindingReport| finding.left.is_some_and(|left| left.reason == NotPatchedReason::Advice);
    let steps = report.findings().filter(|finding| {
        finding.outcome == Outcome::Patched || finding.effect == Effect::UntilRefresh || is_advice(finding)
    });
    let steps: String = steps.map(|finding| text::heading(finding) + &text::next_step(finding)).collect();
    if !steps.is_empty() {
        console::print(&format!("\n{}\n{steps}", paint(BOLD, "Next steps")))?;
    }
    console::print(&(text::written(&report) + &checkup::conclusion(&report, false)))
}
