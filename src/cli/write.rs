//! Writing what was previewed, and recording in the report how it went.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::args::WriteOptions;
use super::console;
use super::examine::Pending;
use super::run::Run;
use crate::backend::{
    Aftermath, BackendError, StateHandle, StateResolver, StuckLock, Wait, Workdir, program_for, write_output,
};
use crate::base::{count, shell_line, shell_word};
use crate::history::{BackupPlace, History, Write};
use crate::report::{Report, StateReport, Status, Written};
use crate::sys;
use crate::sys::interrupt;
use crate::team::SettingsFile;

pub struct Writer<'a> {
    pub lock_timeout: Duration,
    pub backups: BackupPlace<'a>,
    pub output: Option<&'a Path>,
}

/// How one write went.
pub struct Attempted {
    result: Result<Option<Written>>,
    warnings: Vec<String>,
    /// The message about a lock of ours that may remain.
    stuck_lock: Option<String>,
}

impl<'a> Writer<'a> {
    pub fn new(
        options: &'a WriteOptions,
        team: &'a SettingsFile,
        resolver: &'a StateResolver,
    ) -> Result<Self> {
        Ok(Writer {
            lock_timeout: options.lock_timeout,
            backups: options.backups.place(team, resolver)?,
            output: None,
        })
    }

    /// Fails if the write would be refused, and adds what the user should know before agreeing to it.
    pub fn check(&self, source: &StateHandle, report: &mut StateReport) -> Result<()> {
        source.backend.check_writable()?;
        report.warnings.extend(
            History::of(source, &self.backups)?.check(&source.backend.provenance())?.map(str::to_owned),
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
                        Ok(Attempted::plain(
                            write_output(output, content.joined().as_bytes()).map(|()| written),
                        ))
                    }
                    None => Ok(self.commit(&Write {
                        source: &state.source,
                        snapshot,
                        content,
                        record: record.context("there is nothing to write")?,
                    })),
                }
            });
        attempted.flatten().unwrap_or_else(|error| Attempted::plain(Err(error)))
    }

    pub fn commit(&self, write: &Write) -> Attempted {
        let (source, mut aftermath) = (write.source, Aftermath::default());
        let wait = Wait { timeout: self.lock_timeout, on_start: &console::waiting_for(&source.location) };
        let result = History::of(source, &self.backups)
            .and_then(|history| write.commit(&history, wait, &mut aftermath));
        let stuck_lock = aftermath.stuck_lock.map(|lock| self.way_to_clear(&lock, source));
        Attempted { result: result.map(Some), warnings: aftermath.warnings, stuck_lock }
    }

    fn way_to_clear(&self, StuckLock { cause, id }: &StuckLock, source: &StateHandle) -> String {
        let id_word = id.as_deref().unwrap_or("ID");
        let command = match &source.workdir {
            Some(Workdir { folder, workspace }) => {
                let chosen = self.backups.resolver.access.cli.as_deref();
                let program = program_for(folder, chosen, source.backend.is_for_opentofu());
                let unlock = shell_line(&[&program.to_string_lossy(), "force-unlock", id_word]);
                let folder = shell_word(
                    &Path::new(".").join(folder).components().collect::<PathBuf>().to_string_lossy(),
                );
                format!("`(cd {folder} && TF_WORKSPACE={} {unlock})`", shell_word(workspace))
            }
            None => format!(
                "`{}`, in a directory that uses this state",
                shell_line(&["terraform", "force-unlock", id_word])
            ),
        };
        let first = match id {
            Some(_) => "Clear it".into(),
            None => format!(
                "If a plan reports a lock that {} took during this run, clear it under its ID",
                sys::who()
            ),
        };
        format!("our lock may be left behind ({cause}). {first} with {command}")
    }
}

/// The status of a state on which the run failed with `error`.
pub fn status_after(error: &anyhow::Error) -> Status {
    if BackendError::is_locked(error) { Status::Locked } else { Status::Failed }
}

impl Attempted {
    fn plain(result: Result<Option<Written>>) -> Self {
        Attempted { result, warnings: Vec::new(), stuck_lock: None }
    }

    pub fn record(self, report: &mut StateReport) {
        report.warnings.extend(self.warnings);
        match self.result {
            Ok(written) => written.into_iter().for_each(|written| report.mark_written(written)),
            Err(error) => {
                report.is_outdated = BackendError::is_outdated(&error);
                report.fail(status_after(&error), &error);
            }
        }
        if let Some(stuck) = self.stuck_lock {
            report.error =
                Some(report.error.take().map_or(stuck.clone(), |error| format!("{error}. Also, {stuck}")));
            report.is_outdated = false;
        }
    }
}
