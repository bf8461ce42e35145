//! `tfstate-fix restore`

use std::process::ExitCode;

use anyhow::Result;

use super::args::{Format, PlainFormat, RestoreArgs};
use super::console;
use super::console::Reporter;
use super::examine::read_waiting;
use super::write::{Writer, status_after};
use crate::backend::{Content, StateHandle, or_empty};
use crate::base::printable;
use crate::history::{History, Restore, Write};
use crate::report::{Report, StateReport, Status};
use crate::sys::interrupt;
use crate::team::SettingsFile;

pub fn run(args: &RestoreArgs, team: &SettingsFile) -> Result<ExitCode> {
    let resolver = args.one.access.resolver()?;
    let source = args.one.source(&resolver)?;
    let writer = Writer::new(&args.write.options, team, &resolver)?;
    let mut reporter =
        Reporter::new(if args.one.format == PlainFormat::Json { Format::Json } else { Format::Text });
    let state = StateReport { warnings: source.warnings.clone(), ..StateReport::new(&source.location) };
    let mut report = Report { states: vec![state], ..Report::default() };
    if let Err(error) = restore(&source, args, &writer, &mut reporter, &mut report) {
        report.states[0].fail(status_after(&error), &error);
    }
    reporter.conclude(&report)?;
    Ok(if report.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn restore(
    source: &StateHandle,
    args: &RestoreArgs,
    writer: &Writer,
    reporter: &mut Reporter,
    report: &mut Report,
) -> Result<()> {
    let history = History::of(source, &writer.backups)?;
    let snapshot = or_empty(read_waiting(source, writer.lock_timeout))?;
    let state = &mut report.states[0];
    let Some(restore) = Restore::prepare(
        source,
        &snapshot,
        &history,
        args.backup.as_deref(),
        args.force,
        &mut state.warnings,
    )?
    else {
        console::say(&format!(
            "{} has the backup's content already; nothing to restore.\n",
            printable(&source.location)
        ));
        return Ok(());
    };
    writer.check(source, state)?;
    state.warnings.extend(source.backend.write_warning());
    (state.restore, state.lock) = (Some(restore.preview), source.backend.lock_mode());
    reporter.preview(report)?;
    if let Err(error) = console::approve("Restore this backup?", args.write.auto_approve) {
        report.states[0].fail(Status::Skipped, &error);
        return Ok(());
    }
    let write =
        Write { source, snapshot: &snapshot, content: &Content(vec![&restore.text]), record: restore.record };
    interrupt::deferred(|| {
        writer.commit(&write).record(&mut report.states[0]);
        // A signal must not get between a stuck lock and the word of it.
        if report.has_errors() {
            reporter.problems(report);
        }
    });
    Ok(())
}
