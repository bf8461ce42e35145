//! The journal of one state. Its entries must have their secret keys masked already.

use serde_json::{Value, json};

use super::{BOLD, paint};
use crate::base::printable;
use crate::history::{CopyKind, CopySummary, Entry, EntryStatus, StateCopy};

/// The journal for a terminal, newest first. `entries` come oldest first, and `deleted` are the ids without a backup.
pub fn text(location: &str, storage: &str, entries: &[Entry], deleted: &[&str]) -> String {
    if entries.is_empty() {
        return printable(&format!("{location} has no history in {storage}.")).into_owned() + "\n";
    }
    let heading = format!("{} (backups in {})\n", paint(BOLD.underline(), location), printable(storage));
    let writes = entries.iter().rev().map(|write| entry(write, deleted.contains(&write.id.as_str())));
    heading + &String::from_iter(writes)
}

/// One page of a state's copies.
pub struct CopyPage {
    /// The copies, each with what it holds or why it cannot be used.
    pub copies: Vec<(StateCopy, Result<CopySummary, String>)>,
    pub number: usize,
    pub next_page: Option<usize>,
}

pub(super) fn kind(kind: CopyKind) -> &'static str {
    match kind {
        CopyKind::Backup => "backup",
        CopyKind::Written => "written",
        CopyKind::TerraformBackup => "terraform-backup",
        CopyKind::Errored => "errored",
        CopyKind::Version => "version",
    }
}

/// The list of copies. `restore` is the command that puts one back.
pub fn copies(location: &str, page: &CopyPage, restore: &str) -> String {
    if page.copies.is_empty() {
        let on_page = if page.number > 1 { format!(" on page {}", page.number) } else { String::new() };
        return format!("There is no copy of {}{on_page}.\n", printable(location));
    }
    let row = |time: &str, serial: &str, instances: &str, id: &str| {
        format!("  {time:20}  {serial:>6}  {instances:>9}  {}\n", printable(id))
    };
    let heading = paint(BOLD.underline(), &format!("Copies of {location}"));
    let mut out = format!("{heading}\n{}", row("Time", "Serial", "Instances", "Id"));
    for (copy, summary) in &page.copies {
        let time = copy.time.map_or("not known".into(), |time| format!("{time:.0}"));
        out += &match summary {
            Ok(summary) => row(&time, &summary.serial.to_string(), &summary.instances.to_string(), &copy.id),
            Err(error) => row(&time, "-", "-", &format!("{} ({error})", copy.id)),
        };
    }
    out.extend(page.next_page.map(|next| format!("There are older copies: add --page {next}.\n")));
    out + &format!("To put one back, run `{restore}`. It shows the diff first.\n")
}

/// The backups that `--prune` deletes.
pub fn prunable(location: &str, entries: &[Entry], is_encrypted: bool) -> String {
    let note = |entry: &Entry| if entry.is_exposed(is_encrypted) { " (in the clear)" } else { "" };
    let lines = entries.iter().map(|entry| format!("  - {}{}\n", printable(&entry.id), note(entry)));
    format!("{}\n{}", paint(BOLD.underline(), location), String::from_iter(lines))
}

/// The JSON object for one state's history.
pub fn json(location: &str, entries: &[Entry], page: Option<&CopyPage>) -> Value {
    let entries = Vec::from_iter(entries.iter().rev());
    let mut json =
        json!({"format_version": super::json::FORMAT_VERSION, "location": location, "entries": entries});
    if let Some(CopyPage { copies, next_page, .. }) = page {
        let copy = |(copy, summary): &(StateCopy, Result<CopySummary, String>)| {
            let (whole, error) = (summary.as_ref().ok(), summary.as_ref().err());
            json!({
                "id": copy.id, "kind": kind(copy.kind), "time": copy.time, "serial": whole.map(|summary| summary.serial),
                "lineage": whole.map(|summary| &summary.lineage), "resources": whole.map(|summary| summary.resources),
                "instances": whole.map(|summary| summary.instances), "error": error,
            })
        };
        (json["copies"], json["next_page"]) = (copies.iter().map(copy).collect(), json!(next_page));
    }
    json
}

fn entry(entry: &Entry, is_deleted: bool) -> String {
    let record = &entry.record;
    let what = match (&record.restored, &record.restored_from, &record.undid) {
        (Some(backup), ..) if record.is_way_back() => format!("restore of {backup}"),
        (_, Some(copy), _) => format!("restore from {copy}"),
        (.., Some(write)) => format!("undo of {write}"),
        _ => record.operation.clone(),
    };
    let before = record.before_serial.map_or("none".to_owned(), |serial| serial.to_string());
    let mut lines = vec![
        format!("{} by {}", entry.time, entry.who),
        format!("{what}, serial {before} -> {}", record.after_serial),
    ];
    let audit = &record.audit;
    let labelled = [
        ("Run", &audit.run),
        ("Reason", &audit.reason),
        ("Commit", &audit.git_commit),
        ("CI job", &audit.ci_url),
    ];
    lines.extend(labelled.iter().filter_map(|(label, text)| Some(format!("{label}: {}", text.as_ref()?))));
    lines.extend(is_deleted.then(|| "The backup itself has been deleted.".into()));
    if entry.refused {
        lines.push("The server refused this write, and the state read back unchanged.".into());
    } else if entry.status != EntryStatus::Written {
        lines.push(
            "This write did not finish, or was not confirmed. It may or may not have changed the state."
                .into(),
        );
    }
    lines.extend(record.files.iter().map(|file| format!("Ran {} ({:.12})", file.name, file.sha256)));
    if let Some(transfer) = &record.transfer {
        lines.extend(transfer.from.iter().map(|state| format!("Took resources from {state}")));
        lines.extend(transfer.to.iter().map(|state| format!("Gave resources to {state}")));
    }
    for patch in &record.patches {
        lines.push(format!("# {}", patch.object()));
        if let Some(by) = &patch.migration {
            lines.push(format!("  {}, revision {} ({:.12})", by.id, by.revision, by.sha256));
        }
        lines.extend(patch.paths.iter().map(|path| format!("  ~ {path}")));
    }
    let lines: String = lines.iter().map(|line| format!("  {}\n", printable(line))).collect();
    format!("\n{}\n{lines}", paint(BOLD, &format!("Backup {}", entry.id)))
}
