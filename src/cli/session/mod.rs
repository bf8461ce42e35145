//! Bare `tfstate-fix` at a terminal: choose states, go through the findings, confirm once, write.
//!
//! Nothing is written before the one confirmation, and no lock is held while the user thinks.

mod choose;
mod interview;

use std::process::ExitCode;

use anyhow::Result;

use super::args::{ExamineArgs, WriteOptions};
use super::console;
use super::console::Reporter;
use super::examine::{Keep, examine};
use super::run::Run;
use super::settings::{Project, Settings};
use super::write::Writer;
use crate::backend::StateHandle;
use crate::base::{count, printable};
use crate::report::{BOLD, Finding, NotPatchedReason, Outcome, Report, Status, paint, text, wrap};
use crate::sys::interrupt;
use interview::Interview;

const NOTHING_WRITTEN: &str = "Nothing was written.\n";

pub fn run(args: &ExamineArgs, options: &WriteOptions, project: &Project) -> Result<ExitCode> {
    let settings = Settings { lock_timeout: options.lock_timeout, ..Settings::new(args, project)? };
    let writer = Writer::new(options, &project.team, &settings.resolver)?;
    let mut reporter = Reporter::new(args.common.format);
    let mut interview = Interview::new(&settings);
    let (mut sources, mut has_failed) = choose::states(args, &settings, &writer, &mut reporter)?;
    let mut finished = Report::default();
    while !sources.is_empty() {
        let mut run = Run::new(&settings);
        interview.start_over();
        for source in sources.drain(..) {
            interview.enter(&source.location);
            run.add(examine(Ok(source), &settings, Keep::Patched, false, &mut interview));
            if interview.has_quit() {
                console::say(if finished.states.is_empty() {
                    NOTHING_WRITTEN
                } else {
                    "Nothing more was written.\n"
                });
                return conclude(&finished, has_failed);
            }
        }
        settings.inputs.check_single_values(run.input_uses.iter())?;
        super::verify::each(&mut run);
        reporter.problems(&run.report);
        if confirm(&run.report)? {
            sources = write(&mut run, &writer, &mut reporter)?;
        } else {
            console::say(NOTHING_WRITTEN);
        }
        has_failed |= run.report.has_errors();
        finished.states.extend(run.report.states);
    }
    conclude(&finished, has_failed)
}

/// Shows the summary. True if there is something to write and the user agrees.
fn confirm(report: &Report) -> Result<bool> {
    let mut out = format!("\n{}\n", paint(BOLD, "Summary"));
    for state in report.states.iter().filter(|state| !state.findings.is_empty()) {
        out += &format!("  {}\n{}", printable(&state.location), text::lock(state));
        for finding in &state.findings {
            let verb = if finding.outcome == Outcome::Planned { "patch" } else { "leave" };
            out += &wrap(&format!("    {verb}  "), &format!("{} ({})", finding.address, finding.migration));
            out.extend(
                finding.verified.as_ref().map(|verified| wrap("           Proof: ", &verified.sentence())),
            );
        }
    }
    console::say(&(out + &text::ignored(report)));
    let planned = report.summary().planned;
    let states = report.states.iter().filter(|state| state.planned().next().is_some()).count();
    Ok(planned > 0
        && console::agrees(&format!(
            "Back up and patch {} in {}?",
            count(planned, "finding"),
            count(states, "state")
        ))?)
}

/// Writes each state, and returns those that changed meanwhile and so must be gone through again.
fn write(run: &mut Run, writer: &Writer, reporter: &mut Reporter) -> Result<Vec<StateHandle>> {
    let mut changed = Vec::new();
    while !run.pending.is_empty() {
        interrupt::deferred(|| writer.write_each(run));
        for pending in std::mem::take(&mut run.pending) {
            let state = &mut run.report.states[pending.number];
            if interrupt::is_requested() {
                continue;
            }
            if state.is_outdated {
                let notice = format!(
                    "{} changed while you were deciding, so it was not written. Starting again from the new state.",
                    state.location
                );
                console::say(&format!("\n{}", wrap("", &notice)));
                (state.error, state.findings) = (None, Vec::new());
                changed.push(pending.source);
            } else if state.status == Status::Locked {
                console::warn(&format!("{}: {}", state.location, state.error.as_deref().unwrap_or_default()));
                if console::agrees("Try again?")? {
                    state.error = None;
                    run.pending.push(pending);
                }
            }
        }
    }
    reporter.problems(&run.report);
    Ok(changed)
}

fn conclude(report: &Report, has_failed: bool) -> Result<ExitCode> {
    let is_advice =
        |finding: &Finding| finding.left.as_ref().is_some_and(|left| left.reason == NotPatchedReason::Advice);
    let steps = report.findings().filter(|finding| finding.outcome == Outcome::Patched || is_advice(finding));
    let steps: String = steps.map(|finding| text::heading(finding) + &text::next_step(finding)).collect();
    if !steps.is_empty() {
        console::print(&format!("\n{}\n{steps}", paint(BOLD, "Next steps")))?;
    }
    console::print(&text::written(report))?;
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
