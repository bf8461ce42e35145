//! `tfstate-fix history`

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::args::{HistoryArgs, PlainFormat};
use super::console;
use crate::backend::BackendError;
use crate::base::printable;
use crate::history::{Entry, EntryStatus, History, Operation, Patched};
use crate::redact::KnownSecrets;
use crate::report::{BOLD, JSON_FORMAT_VERSION, paint, pretty_json};
use crate::state::State;
use crate::team::SettingsFile;

pub fn run(args: &HistoryArgs, team: &SettingsFile) -> Result<ExitCode> {
    let resolver = args.one.access.resolver()?;
    let source = args.one.source(&resolver)?;
    let history = History::of(&source, &args.backups.place(team, &resolver)?)?;
    let mut journal = history.journal().with_context(|| source.location.clone())?;
    journal.entries.iter_mut().for_each(|entry| mask_keys(entry, &history));
    if journal.entries.is_empty() && source.file().is_some_and(|file| !file.exists()) {
        bail!("{}: {}", source.location, BackendError::Missing);
    }
    let newest_first: Vec<&Entry> = journal.entries.iter().rev().collect();
    let location = &source.location;
    console::print(&match args.one.format {
        PlainFormat::Json => pretty_json(
            &json!({"format_version": JSON_FORMAT_VERSION, "location": location, "entries": newest_first}),
        ),
        PlainFormat::Text if newest_first.is_empty() => {
            printable(&format!("{location} has no history in {}.", history.location())).into_owned() + "\n"
        }
        PlainFormat::Text => newest_first.into_iter().fold(
            format!(
                "{} (backups in {})\n",
                paint(BOLD.underline(), location),
                printable(&history.location())
            ),
            |out, entry| out + &render(entry),
        ),
    })?;
    source.warnings.iter().for_each(|warning| console::warn(warning));
    journal.unreadable.iter().for_each(|problem| console::error(problem));
    Ok(if journal.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Puts the addresses that may be shown in place of the true ones.
fn mask_keys(entry: &mut Entry, history: &History) {
    // The first release did not record them, so its backup has to tell which keys are secret.
    let is_unjudged =
        |patch: &Patched| patch.masked_address.is_none() && patch.address.instance.contains("[\"");
    let of_backup = || {
        let bytes = history.read_backup(entry).ok()?;
        Some(KnownSecrets::of(&State::parse(&State::decode(&bytes).ok()?).ok()?))
    };
    let secrets = entry.record.patches.iter().any(is_unjudged).then(of_backup).flatten().unwrap_or_default();
    for patch in &mut entry.record.patches {
        patch.address.instance =
            patch.masked_address.take().unwrap_or_else(|| secrets.mask_keys(&patch.address.instance));
        patch.paths.iter_mut().for_each(|path| *path = secrets.mask_keys(path));
    }
}

fn render(entry: &Entry) -> String {
    let record = &entry.record;
    let what = match &record.operation {
        Operation::Apply => "apply".to_owned(),
        Operation::Adopt => "adopt".to_owned(),
        Operation::Set => "set".to_owned(),
        Operation::Unset => "unset".to_owned(),
        Operation::Other(name) => name.clone(),
        Operation::Restore => format!("restore of {}", record.restored.as_deref().unwrap_or_default()),
    };
    let before = record.before_serial.map_or("none".to_owned(), |serial| serial.to_string());
    let mut lines = vec![
        format!("{} by {}", entry.time, entry.who),
        format!("{what}, serial {before} -> {}", record.after_serial),
    ];
    if entry.refused {
        lines.push("The server refused this write, and the state read back unchanged.".into());
    } else if entry.status != EntryStatus::Written {
        lines.push(
            "This write did not finish, or was not confirmed. It may or may not have changed the state."
                .into(),
        );
    }
    for patch in &record.patches {
        lines.push(format!("# {}", patch.address));
        lines.extend(
            patch
                .migration
                .iter()
                .map(|by| format!("  {}, revision {} ({:.12})", by.id, by.revision, by.sha256)),
        );
        lines.extend(patch.paths.iter().map(|path| format!("  ~ {path}")));
    }
    let lines: String = lines.iter().map(|line| format!("  {}\n", printable(line))).collect();
    format!("\n{}\n{lines}", paint(BOLD, &format!("Backup {}", entry.id)))
}
