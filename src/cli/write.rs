//! Writing what was previewed, and recording in the report how it went.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::args::WriteOptions;
use super::console;
use super::examine::Pending;
use super::run::Run;
use crate::apply::{BackupPlace, Store, Write};
use crate::backend::{Aftermath, BackendError, Opener, Source, write_output};
use crate::interrupt;
use crate::report::{Report, StateReport, Status, Written};
use crate::team::Team;
use crate::text::{count, printable};

pub struct Writer<'a> {
    lock_timeout: Duration,
    pub backups: BackupPlace<'a>,
    pub output: Option<&'a Path>,
}

pub struct Attempted {
    result: Result<Option<Written>>,
    aftermath: Aftermath,
}

impl<'a> Writer<'a> {
    pub fn new(options: &'a WriteOptions, team: &'a Team, opener: &'a Opener) -> Result<Self> {
        Ok(Writer {
            lock_timeout: options.lock_timeout,
            backups: options.backups.place(team, opener)?,
            output: None,
        })
    }

    /// Fails if the write would be refused, and adds what the user should know before agreeing to it.
    pub fn check(&self, source: &Source, report: &mut StateReport) -> Result<()> {
        source.backend.check_writable()?;
        report.warnings.extend(
            Store::of(source, &self.backups)?.check(&source.backend.provenance())?.map(str::to_owned),
        );
        Ok(())
    }

    /// One refusal stops the whole run, since it is the flags that are wrong.
    pub fn check_each(&self, pending: &[Pending], report: &mut Report) -> Result<()> {
        let check = |state: &Pending| {
            Some((
                state.source.location.clone(),
                self.check(&state.source, &mut report.states[state.number]).err()?,
            ))
        };
        let refusals: Vec<_> = pending.iter().filter(|_| self.output.is_none()).filter_map(check).collect();
        match &refusals[..] {
            [] => Ok(()),
            [(location, error)] => bail!("nothing was written. {location}: {error:#}"),
            [(location, error), others @ ..] => {
                bail!("nothing was written. {location}, and {}: {error:#}", count(others.len(), "other"))
            }
        }
    }

    /// Writes nothing if the run as a whole has failed.
    pub fn write_each(&self, Run { pending, report, batch, .. }: &mut Run) {
        if report.error.is_some() {
            return pending.iter().for_each(|state| report.states[state.number].status = Status::Skipped);
        }
        let results = batch.run("Writing", pending.iter().collect(), |state| {
            let attempted = self.write(state, report);
            let has_failed = attempted.result.is_err();
            (attempted, has_failed)
        });
        for (state, result) in pending.iter().zip(results) {
            let Ok(attempted) = result else {
                report.states[state.number].status = Status::Skipped;
                let cause =
                    if interrupt::is_requested() { "interrupted" } else { "stopped by --max-failures" };
                report.error = Some(format!("{cause}; run again to write the skipped states"));
                continue;
            };
            attempted.record(&mut report.states[state.number]);
        }
    }

    fn write(&self, state: &Pending, report: &Report) -> Attempted {
        let attempted =
            state.render(&report.states[state.number], &report.migrations, |snapshot, content, record| {
                match self.output {
                    Some(output) => {
                        let written = record.map(|record| Written {
                            serial: record.after_serial,
                            output: Some(output.to_string_lossy().into()),
                            backup: None,
                        });
                        Ok(Attempted {
                            result: write_output(output, content.joined().as_bytes()).map(|()| written),
                            aftermath: Aftermath::default(),
                        })
                    }
                    None => Ok(self.commit(&Write {
                        source: &state.source,
                        snapshot,
                        content,
                        record: record.context("there is nothing to write")?,
                    })),
                }
            });
        attempted
            .flatten()
            .unwrap_or_else(|error| Attempted { result: Err(error), aftermath: Aftermath::default() })
    }

    pub fn commit(&self, write: &Write) -> Attempted {
        let location = printable(&write.source.location);
        let on_wait = |holder: &str| {
            console::say(&format!(
                "{location}: waiting for the lock, which is held by {}\n",
                printable(holder)
            ))
        };
        let mut aftermath = Aftermath::default();
        let result = Store::of(write.source, &self.backups)
            .and_then(|store| write.commit(&store, self.lock_timeout, &on_wait, &mut aftermath));
        Attempted { result: result.map(Some), aftermath }
    }
}

impl Attempted {
    pub fn record(self, report: &mut StateReport) {
        report.warnings.extend(self.aftermath.warnings);
        match self.result {
            Ok(written) => written.into_iter().for_each(|written| report.mark_written(written)),
            Err(error) => {
                let is_locked = matches!(error.downcast_ref(), Some(BackendError::Locked(_)));
                report.is_outdated = matches!(error.downcast_ref(), Some(BackendError::Changed));
                report.fail(if is_locked { Status::Locked } else { Status::Failed }, &error);
            }
        }
        if let Some(stuck) = self.aftermath.stuck_lock {
            report.error =
                Some(report.error.take().map_or(stuck.clone(), |error| format!("{error}. Also, {stuck}")));
            report.is_outdated = false;
        }
    }
}
