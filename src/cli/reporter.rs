//! Sending the parts of a report where the format and `--output` want them, and asking before a write.

use std::collections::HashSet;

use anyhow::Result;

use super::format::Format;
use super::{console, prompt};
use crate::base::{count, printable};
use crate::model::OperationKind;
use crate::report::{Report, checkup, forecast, json, markdown, sarif, text, unified};
use crate::run::{ChangeSet, Goal, Pipeline, Presenter};

/// The [`Presenter`] of every command but the session.
pub struct Reporter {
    format: Format,
    /// Whether standard output carries the state.
    is_stdout_taken: bool,
    auto_approve: bool,
    /// The warnings and errors that have been printed.
    said: HashSet<(Severity, String)>,
}

/// Whether a message is printed as a warning or as an error.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Severity {
    Warning,
    Error,
}

impl Reporter {
    pub fn new(format: Format, Pipeline { goal, options, .. }: &Pipeline) -> Self {
        let is_stdout_taken =
            matches!(goal, Goal::Write { output: Some(path), .. } if path.as_os_str() == "-");
        Reporter { format, is_stdout_taken, auto_approve: options.consent.writes, said: HashSet::new() }
    }

    fn emit(&self, text: &str) -> Result<()> {
        if self.is_stdout_taken {
            console::say(text);
            return Ok(());
        }
        console::print(text)
    }

    fn forecast(&mut self, report: &Report) -> Result<()> {
        // The table is the last thing that a terminal shows.
        self.problems(report);
        self.emit(&match self.format {
            Format::Text => forecast::text(report),
            Format::Diff => forecast::diff(report),
            Format::Markdown => forecast::markdown(report),
            Format::Json => json::render(report),
            Format::Sarif => sarif::render(report),
        })
    }

    /// Prints the warnings and errors that are new.
    pub fn problems(&mut self, report: &Report) {
        for state in &report.states {
            self.say_new(&format!("{}: ", printable(state.location)), state.warnings, state.error.as_ref());
        }
        self.say_new("", report.warnings, report.error.as_ref());
    }

    fn say_new(&mut self, prefix: &str, warnings: &[String], error: Option<&String>) {
        // What has stopped the work is an error, even if it was a warning first.
        let warnings = warnings.iter().filter(|warning| Some(*warning) != error);
        let warnings = warnings.map(|warning| (Severity::Warning, warning));
        for (severity, message) in warnings.chain(error.map(|error| (Severity::Error, error))) {
            let message = format!("{prefix}{message}");
            if self.said.insert((severity, message.clone())) {
                match severity {
                    Severity::Warning => console::warn(&message),
                    Severity::Error => console::error(&message),
                }
            }
        }
    }
}

impl Presenter for Reporter {
    fn preview(&mut self, changes: &ChangeSet) -> Result<()> {
        let report = Report::from(changes);
        match self.format {
            Format::Text => self.emit(&text::preview(&report))?,
            _ => console::say(&text::preview(&report)),
        }
        self.problems(&report);
        Ok(())
    }

    /// Asks before the write. Enter alone does not approve.
    fn approve(&mut self, changes: &ChangeSet) -> Result<bool> {
        let pending = Vec::from_iter(changes.states.iter().filter(|state| state.is_pending()));
        if self.auto_approve || pending.is_empty() {
            return Ok(true);
        }
        let planned = pending.iter().map(|state| state.proposal.chosen().count()).sum();
        let states = count(pending.len(), "state");
        let question = match changes.operation.kind {
            OperationKind::WayBack if changes.undoes.is_some() => format!("Undo the run in {states}?"),
            OperationKind::WayBack => "Restore this backup?".into(),
            OperationKind::Edit => format!("Make {} in {states}?", count(planned, "change")),
            _ => format!("Patch {} in {states}?", count(planned, "finding")),
        };
        prompt::require_consent(&question).map(|()| true)
    }

    /// Prints the one final report or, in text, what the preview did not say.
    fn conclude(&mut self, changes: &ChangeSet) -> Result<()> {
        let report = Report::from(changes);
        let result = self.emit(&match self.format {
            Format::Text => text::outcome(&report) + &checkup::conclusion(&report, false),
            Format::Diff => unified::render(&report),
            Format::Markdown => markdown::render(&report),
            Format::Json => json::render(&report),
            Format::Sarif => sarif::render(&report),
        });
        if self.format != Format::Text {
            console::say(&checkup::conclusion(&report, false));
        }
        self.problems(&report);
        result
    }

    fn show(&mut self, changes: &ChangeSet) -> Result<()> {
        if changes.operation.kind == OperationKind::Forecast {
            return self.forecast(&Report::from(changes));
        }
        if self.format != Format::Text {
            return self.conclude(changes);
        }
        self.preview(changes)?;
        self.emit(&checkup::conclusion(&Report::from(changes), true))
    }
}
