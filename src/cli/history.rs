//! `tfstate-fix history`

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::args::{BackupArgs, OneState, PlainFormat};
use super::console;
use crate::backend::BackendError;
use crate::report::history;
use crate::run::SettingsFile;

/// The arguments of `history`.
#[derive(Args)]
pub struct HistoryArgs {
    #[command(flatten)]
    pub one: OneState,
    #[command(flatten)]
    pub backups: BackupArgs,
}

pub fn run(args: &HistoryArgs, settings: &SettingsFile) -> Result<ExitCode> {
    let options = args.backups.options(&args.one.access, settings)?;
    let handle = args.one.handle(&options.resolver)?;
    let (location, backups) = (&handle.location, options.history(&handle)?);
    let mut journal = backups.journal().with_context(|| location.clone())?;
    for entry in &mut journal.entries {
        backups.mask_keys(entry);
    }
    if journal.entries.is_empty() && handle.file().is_some_and(|file| !file.exists()) {
        bail!("{location}: {}", BackendError::Missing);
    }
    console::print(&match args.one.format {
        PlainFormat::Json => history::json(location, &journal.entries),
        PlainFormat::Text => history::text(location, &backups.location(), &journal.entries),
    })?;
    for warning in handle.warnings.iter().chain(&options.unfinished_warnings(&handle, None)) {
        console::warn(warning);
    }
    for problem in &journal.unreadable {
        console::error(problem);
    }
    Ok(if journal.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
