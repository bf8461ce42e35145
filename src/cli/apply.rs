//! `tfstate-fix apply`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::args::{ApplyArgs, WriteArgs};
use super::console::{self, Reporter};
use super::run::{Found, Keep, Pending, Run, find_states};
use super::settings::Settings;
use crate::apply::{Store, Write};
use crate::backend::{BackendError, write_output};
use crate::interrupt;
use crate::migration::Catalogue;
use crate::report::{Report, StateReport, Status, Written};
use crate::text::{count, printable};

pub fn run(args: &ApplyArgs) -> Result<ExitCode> {
    let catalogue = Catalogue::load(&args.examine.migrations)?;
    let settings = Settings::new(&args.examine, &catalogue)?;
    let found = find_states(&settings);
    let output = args.output.as_deref();
    check_destination(&found, output)?;
    let mut run = Run::by_policy(&settings, found, if output.is_some() { Keep::All } else { Keep::Patched });

    let mut reporter = Reporter::new(args.examine.format);
    reporter.stdout_is_taken =
        output.is_some_and(|path| path == Path::new("-") || path == Path::new("/dev/stdout"));
    reporter.preview(&run.report)?;
    let planned = run.report.summary().planned;
    if run.report.error.is_none() && planned > 0 {
        let question =
            format!("Patch {} in {}?", count(planned, "finding"), count(run.pending.len(), "state"));
        run.report.error =
            console::approve(&question, args.write.auto_approve).err().map(|error| format!("{error:#}"));
    }
    let Run { pending, report, .. } = &mut run;
    interrupt::deferred(|| {
        write_each(pending, report, &args.write, output);
        reporter.conclude(report)
    })?;
    Ok(run.exit_code(args.examine.detailed_exitcode))
}

fn check_destination(found: &[Found], output: Option<&Path>) -> Result<()> {
    let mut files = found.iter().flatten().map(|source| source.backend.file());
    let Some(output) = output else {
        ensure!(
            files.all(|file| file.is_some()),
            "a state from a pipe cannot be written back; give --output FILE, or --output -"
        );
        return Ok(());
    };
    ensure!(found.len() == 1, "--output takes one state, and this run has {}", found.len());
    let metadata = files.flatten().next().and_then(|file| file.metadata().ok()).zip(output.metadata().ok());
    let is_source = metadata.is_some_and(|(source, output)| crate::unix::is_same_file(&source, &output));
    ensure!(
        !is_source,
        "--output names the state itself; leave it out to patch in place, with a lock and a backup"
    );
    Ok(())
}

/// Writes what was previewed, unless the run as a whole has failed.
pub fn write_each(pending: &[Pending], report: &mut Report, args: &WriteArgs, output: Option<&Path>) {
    for state in pending {
        if interrupt::is_requested() {
            report.error.get_or_insert("interrupted; the remaining states were not written".into());
        }
        if report.error.is_some() {
            report.states[state.number].status = Status::Skipped;
            continue;
        }
        let rendered = state.render(report);
        let state_report = &mut report.states[state.number];
        let result = rendered.and_then(|(text, record)| match output {
            Some(output) => {
                write_output(output, text.as_bytes())?;
                let output = Some(output.to_string_lossy().into_owned());
                record.into_iter().for_each(|record| {
                    state_report.mark_written(Written {
                        serial: record.after_serial,
                        output: output.clone(),
                        backup: None,
                    })
                });
                Ok(())
            }
            None => {
                let record = record.context("there is nothing to write")?;
                commit(
                    &Write { source: &state.source, snapshot: &state.snapshot, text: &text, record },
                    args,
                    state_report,
                )
            }
        });
        if let Err(error) = result {
            fail(state_report, &error);
        }
    }
}

pub fn commit(write: &Write, args: &WriteArgs, report: &mut StateReport) -> Result<()> {
    let store = Store::of(write.source, args.backup_dir.as_deref())?;
    let location = printable(&write.source.location);
    let on_wait = |holder: &str| {
        console::say(&format!("{location}: waiting for the lock, which is held by {holder}\n"))
    };
    let backup = write.commit(&store, args.lock_timeout, &on_wait, &mut report.warnings)?;
    report.mark_written(Written { serial: write.record.after_serial, output: None, backup: Some(backup) });
    Ok(())
}

pub fn fail(report: &mut StateReport, error: &anyhow::Error) {
    let is_locked = matches!(error.downcast_ref(), Some(BackendError::Locked(_)));
    report.fail(if is_locked { Status::Locked } else { Status::Failed }, error);
}
