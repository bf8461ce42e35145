//! `tfstate-fix restore`

use std::process::ExitCode;

use anyhow::Result;

use super::args::{Format, PlainFormat, RestoreArgs};
use super::console::{self, Reporter};
use super::write::{Writer, fail};
use crate::apply::{Restore, Store, Write};
use crate::backend::{BackendError, Snapshot, Source};
use crate::interrupt;
use crate::report::{Report, StateReport, Status};
use crate::team::Team;
use crate::text::printable;

pub fn run(args: &RestoreArgs, team: &Team) -> Result<ExitCode> {
    let source = args.one.source()?;
    let mut reporter =
        Reporter::new(if args.one.format == PlainFormat::Json { Format::Json } else { Format::Text });
    let state = StateReport { warnings: source.warnings.clone(), ..StateReport::new(&source.location) };
    let mut report = Report { states: vec![state], ..Report::default() };
    if let Err(error) =
        restore(&source, args, &Writer::new(&args.write.options, team), &mut reporter, &mut report)
    {
        fail(&mut report.states[0], &error);
    }
    reporter.conclude(&report)?;
    Ok(if report.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn restore(
    source: &Source,
    args: &RestoreArgs,
    writer: &Writer,
    reporter: &mut Reporter,
    report: &mut Report,
) -> Result<()> {
    let store = Store::of(source, writer.backup_dir)?;
    let snapshot = match source.backend.read() {
        Err(error) if matches!(error.downcast_ref(), Some(BackendError::Missing)) => {
            Snapshot { bytes: Vec::new() }
        }
        snapshot => snapshot?,
    };
    let warnings = &mut report.states[0].warnings;
    let Some(restore) =
        Restore::prepare(source, &snapshot, &store, args.backup.as_deref(), args.force, warnings)?
    else {
        console::say(&format!(
            "{} has the backup's content already; nothing to restore.\n",
            printable(&source.location)
        ));
        return Ok(());
    };
    report.states[0].restore = Some(restore.preview);
    reporter.preview(report)?;
    if let Err(error) = console::approve("Restore this backup?", args.write.auto_approve) {
        report.states[0].fail(Status::Skipped, &error);
        return Ok(());
    }
    let write = Write { source, snapshot: &snapshot, text: &restore.text, record: restore.record };
    interrupt::deferred(|| writer.commit(&write, &mut report.states[0]))
}
