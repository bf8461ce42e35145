//! Writing what was previewed, and recording in the report how it went.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::args::WriteOptions;
use super::console;
use super::run::Pending;
use crate::apply::{Store, Write};
use crate::backend::{BackendError, write_output};
use crate::interrupt;
use crate::report::{Report, StateReport, Status, Written};
use crate::team::Team;
use crate::text::printable;

pub struct Writer<'a> {
    lock_timeout: Duration,
    pub backup_dir: Option<&'a Path>,
    pub output: Option<&'a Path>,
}

impl<'a> Writer<'a> {
    pub fn new(options: &'a WriteOptions, team: &'a Team) -> Self {
        let backup_dir = options.backup_dir.as_deref().or(team.backup_dir.as_deref());
        Writer { lock_timeout: options.lock_timeout, backup_dir, output: None }
    }

    /// Writes nothing if the run as a whole has failed.
    pub fn write_each(&self, pending: &[Pending], report: &mut Report) {
        for state in pending {
            if interrupt::is_requested() {
                report.error.get_or_insert("interrupted; the remaining states were not written".into());
            }
            if report.error.is_some() {
                report.states[state.number].status = Status::Skipped;
            } else if let Err(error) = self.write(state, report) {
                fail(&mut report.states[state.number], &error);
            }
        }
    }

    fn write(&self, state: &Pending, report: &mut Report) -> Result<()> {
        let (text, record) = state.render(report)?;
        let report = &mut report.states[state.number];
        let Some(output) = self.output else {
            let record = record.context("there is nothing to write")?;
            return self.commit(
                &Write { source: &state.source, snapshot: &state.snapshot, text: &text, record },
                report,
            );
        };
        write_output(output, text.as_bytes())?;
        if let Some(record) = record {
            report.mark_written(Written {
                serial: record.after_serial,
                output: Some(output.to_string_lossy().into()),
                backup: None,
            });
        }
        Ok(())
    }

    pub fn commit(&self, write: &Write, report: &mut StateReport) -> Result<()> {
        let store = Store::of(write.source, self.backup_dir)?;
        let location = printable(&write.source.location);
        let on_wait = |holder: &str| {
            console::say(&format!("{location}: waiting for the lock, which is held by {holder}\n"))
        };
        let backup = write.commit(&store, self.lock_timeout, &on_wait, &mut report.warnings)?;
        report.mark_written(Written {
            serial: write.record.after_serial,
            output: None,
            backup: Some(backup),
        });
        Ok(())
    }
}

pub fn fail(report: &mut StateReport, error: &anyhow::Error) {
    let is_locked = matches!(error.downcast_ref(), Some(BackendError::Locked(_)));
    report.is_outdated = matches!(error.downcast_ref(), Some(BackendError::Changed));
    report.fail(if is_locked { Status::Locked } else { Status::Failed }, error);
}
