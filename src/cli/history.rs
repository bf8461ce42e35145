//! `tfstate-fix history`

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::args::{HistoryArgs, PlainFormat};
use super::console;
use crate::apply::{Entry, EntryStatus, Operation, Store};
use crate::backend::BackendError;
use crate::report::{BOLD, JSON_FORMAT_VERSION, KnownSecrets, paint, pretty_json};
use crate::team::Team;
use crate::text::printable;

pub fn run(args: &HistoryArgs, team: &Team) -> Result<ExitCode> {
    let opener = args.one.access.opener()?;
    let source = args.one.source(&opener)?;
    let store = Store::of(&source, &args.backups.place(team, &opener)?)?;
    let mut journal = store.journal().with_context(|| source.location.clone())?;
    for patch in journal.entries.iter_mut().flat_map(|entry| &mut entry.record.patches) {
        // An older entry does not say that a key is secret, but some look it.
        let masked = patch.masked_address.take().unwrap_or(patch.address.instance.clone());
        patch.address.instance = KnownSecrets::default().mask_keys(&masked);
    }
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
            printable(&format!("{location} has no history in {}.", store.location())).into_owned() + "\n"
        }
        PlainFormat::Text => newest_first.into_iter().fold(
            format!("{} (backups in {})\n", paint(BOLD.underline(), location), printable(&store.location())),
            |out, entry| out + &render(entry),
        ),
    })?;
    source.warnings.iter().for_each(|warning| console::warn(warning));
    journal.unreadable.iter().for_each(|problem| console::error(problem));
    Ok(if journal.unreadable.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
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
    if entry.status != EntryStatus::Written {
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
