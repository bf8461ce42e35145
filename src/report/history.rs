//! The journal of one state. Its entries must have their secret keys masked already.

use serde_json::json;

use super::{BOLD, paint};
use crate::base::printable;
use crate::history::{Entry, EntryStatus};
use crate::json::pretty_json;
use crate::model::Operation;

/// The entries, which come oldest first, are shown newest first.
pub fn text(location: &str, storage: &str, entries: &[Entry]) -> String {
    if entries.is_empty() {
        return printable(&format!("{location} has no history in {storage}.")).into_owned() + "\n";
    }
    let heading = format!("{} (backups in {})\n", paint(BOLD.underline(), location), printable(storage));
    heading + &String::from_iter(entries.iter().rev().map(entry))
}

pub fn json(location: &str, entries: &[Entry]) -> String {
    let entries = Vec::from_iter(entries.iter().rev());
    pretty_json(
        &json!({"format_version": super::json::FORMAT_VERSION, "location": location, "entries": entries}),
    )
}

fn entry(entry: &Entry) -> String {
    let record = &entry.record;
    let what = match &record.restored {
        Some(backup) if record.operation == Operation::Restore.name() => format!("restore of {backup}"),
        _ => record.operation.clone(),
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
    lines.extend(record.files.iter().map(|file| format!("Ran {} ({:.12})", file.name, file.sha256)));
    for (verb, states) in record
        .transfer
        .iter()
        .flat_map(|transfer| [("Took resources from", &transfer.from), ("Gave resources to", &transfer.to)])
    {
        lines.extend(states.iter().map(|state| format!("{verb} {state}")));
    }
    for patch in &record.patches {
        lines.push(format!("# {}", patch.object()));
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
