//! The session's one confirmation.

use anyhow::Result;

use crate::base::{count, printable};
use crate::cli::reporter::Reporter;
use crate::cli::{console, prompt};
use crate::report::{BOLD, Outcome, Report, StateReport, paint, text, wrap};
use crate::run::{ChangeSet, Presenter};

/// The [`Presenter`] of a session. The user has seen each diff already, so it only lists the answers.
pub struct Summary(pub Reporter);

impl Presenter for Summary {
    fn preview(&mut self, changes: &ChangeSet) -> Result<()> {
        self.0.problems(&Report::from(changes));
        Ok(())
    }

    fn approve(&mut self, changes: &ChangeSet) -> Result<bool> {
        let (report, mut out) = (Report::from(changes), format!("\n{}\n", paint(BOLD, "Summary")));
        for state in report.states.iter().filter(|state| !state.findings.is_empty()) {
            out += &format!("  {}\n{}", printable(state.location), text::lock(state));
            for finding in &state.findings {
                let verb = if finding.outcome == Outcome::Planned { "patch" } else { "leave" };
                out +=
                    &wrap(&format!("    {verb}  "), &format!("{} ({})", finding.address, finding.migration));
                out.extend(finding.verified.map(|verified| wrap("           Proof: ", &verified.sentence())));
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
