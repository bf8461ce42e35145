//! The session's one confirmation.

use anyhow::Result;

use crate::base::{count, printable};
use crate::cli::format::Format;
use crate::cli::reporter::Reporter;
use crate::cli::{console, prompt};
use crate::commands::repair::DOCTOR;
use crate::model::NotPatchedReason;
use crate::report::{BOLD, Outcome, Report, StateReport, checkup, paint, text, wrap};
use crate::run::{ChangeSet, Pipeline, Presenter};

/// The [`Presenter`] of a session. The user has seen each diff already, so it only lists the answers.
pub struct Summary(pub Reporter);

impl Summary {
    pub fn new(pipeline: &Pipeline) -> Self {
        Summary(Reporter::new(Format::Text, pipeline))
    }
}

impl Presenter for Summary {
    fn preview(&mut self, changes: &ChangeSet) -> Result<()> {
        let report = Report::from(changes);
        for state in &report.states {
            if let Some(details) = state.checkup.map(checkup::details).filter(|details| !details.is_empty()) {
                console::say(&format!("\n{}\n\n{details}", paint(BOLD.underline(), state.location)));
            }
        }
        self.0.problems(&report);
        Ok(())
    }

    fn approve(&mut self, changes: &ChangeSet) -> Result<bool> {
        let (report, mut out) = (Report::from(changes), format!("\n{}\n", paint(BOLD, "Summary")));
        if report.findings().next().is_none() && changes.operation == DOCTOR {
            if !report.has_errors() {
                let headline = checkup::alarm_without_findings(&report).unwrap_or("No findings.\n".into());
                console::say(&(headline + &text::ignored(&report)));
            }
            return Ok(false);
        }
        for state in report.states.iter().filter(|state| !state.findings.is_empty()) {
            out += &format!("  {}\n{}", printable(state.location), text::lock(state));
            for finding in &state.findings {
                let verb = if finding.outcome == Outcome::Planned { "patch" } else { "leave" };
                out +=
                    &wrap(&format!("    {verb}  "), &format!("{} ({})", finding.address, finding.migration));
                out.extend(finding.verified.map(|verified| wrap("           Proof: ", &verified.sentence())));
                let held = finding
                    .left
                    .filter(|left| left.reason == NotPatchedReason::Held && state.checkup.is_some());
                out.extend(held.map(|left| wrap("           Left: ", &format!("{}.", left.detail))));
            }
        }
        console::say(&(out + &text::ignored(&report)));
        let (planned, states) =
            (report.summary().planned, changes.states.iter().filter(|state| state.is_pending()).count());
        let question =
            format!("Back up and patch {} in {}?", count(planned, "finding"), count(states, "state"));
        let is_approved = planned > 0 && prompt::agrees(&question)?;
        if !is_approved {
            console::say(super::NOTHING_WRITTEN);
        }
        Ok(is_approved)
    }

    /// The session says more once it knows what will be tried again. A stuck lock cannot wait for that.
    fn conclude(&mut self, changes: &ChangeSet) -> Result<()> {
        let states =
            changes.states.iter().filter(|state| state.stuck_lock.is_some()).map(StateReport::from).collect();
        self.0.problems(&Report { states, ..Report::default() });
        Ok(())
    }
}
