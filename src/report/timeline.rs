//! The writes to many states in order of time, for `history --since`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::json::FORMAT_VERSION;
use super::pieces::with_long_list;
use super::{BOLD, GREEN, RED, YELLOW, paint};
use crate::backend::{Writer, WriterSource};
use crate::base::{count, printable};
use crate::commands::inspect::StateTimeline;
use crate::history::{Changes, Touch, When, Write};

/// The most addresses of one write that a terminal gets.
const MOST_SHOWN: usize = 20;

/// The writes of all states, oldest first, each with the location of its state.
fn in_order(states: &[StateTimeline]) -> Vec<(&str, &Write)> {
    let mut all = Vec::new();
    for state in states {
        // The order within a state holds, even where the clocks of its writers differ.
        let mut latest = Timestamp::MIN;
        for write in &state.timeline.writes {
            latest = latest.max(write.when.latest());
            all.push((latest, &*state.location, write));
        }
    }
    all.sort_by_key(|(time, ..)| *time);
    all.into_iter().map(|(_, location, write)| (location, write)).collect()
}

pub fn text(states: &[StateTimeline], since: Timestamp) -> impl Iterator<Item = String> {
    let writes = in_order(states);
    let written = states.iter().filter(|state| !state.timeline.writes.is_empty()).count();
    let failed = states.iter().filter(|state| !state.timeline.errors.is_empty()).count();
    let summary = match writes.len() {
        0 if failed > 0 => {
            let others = if failed < states.len() { " In the others, no write was found." } else { "" };
            format!("{} could not be checked for writes since {since:.0}.{others}", count(failed, "state"))
        }
        0 => format!("No write was found since {since:.0}."),
        number => format!("{} to {} since {since:.0}.", count(number, "write"), count(written, "state")),
    };
    writes
        .into_iter()
        .map(|(location, write)| write_text(location, write))
        .chain([paint(BOLD, &summary) + "\n"])
}

fn write_text(location: &str, write: &Write) -> String {
    let time = match write.when {
        When::At(time) => format!("{time:.0}"),
        When::Between(first, last) => format!("Between {first:.0} and {last:.0}"),
    };
    let what = match (write.previous_serial, write.serial) {
        _ if write.is_deletion => "Deleted".into(),
        (Some(old), Some(new)) => format!("Serial {old} -> {new}"),
        (None, Some(new)) => format!("Serial {new}"),
        (_, None) => "Written".into(),
    };
    let who = write.writer.as_ref().map_or("writer unknown".into(), |Writer { who, operation, source }| {
        let how = if *source == WriterSource::Lock { "under the lock of" } else { "by" };
        format!(
            "{how} {who}{}",
            String::from_iter(operation.as_ref().map(|operation| format!(" ({operation})")))
        )
    });
    let mut lines = vec![format!("{what}, {who}")];
    let present = write.is_present.then(|| "the present state".to_owned());
    let after = Vec::from_iter(write.id.clone().into_iter().chain(present)).join(", ");
    lines.extend(write.previous_id.as_ref().map(|id| format!("Before: {id}")));
    lines.extend((!after.is_empty()).then(|| format!("After:  {after}")));
    lines.push(match (&write.changes, &write.error) {
        (Some(changes), _) => counts(changes),
        (None, Some(error)) => format!("Its changes are not known: {error}"),
        (None, None) => "Its changes are not known, since no earlier copy is kept.".into(),
    });
    let lines = String::from_iter(lines.iter().map(|line| format!("  {}\n", printable(line))));
    let addresses = write.changes.as_ref().map(addresses).unwrap_or_default();
    format!("{}\n{lines}{addresses}\n", paint(BOLD, &format!("{time}  {location}")))
}

fn counts(changes: &Changes) -> String {
    let [added, removed, moved, changed, outputs] = changes.counts;
    let of_instances = [(removed, "removed"), (added, "added"), (moved, "moved"), (changed, "changed")];
    let parts = of_instances
        .map(|(number, verb)| (number, "instance", verb))
        .into_iter()
        .chain([(outputs, "output", "changed")]);
    let parts = parts
        .filter(|(number, ..)| *number > 0)
        .map(|(number, noun, verb)| format!("{} {verb}", count(number, noun)));
    let all = Vec::from_iter(parts).join(", ");
    let lineage = if changes.has_new_lineage { " It has another lineage." } else { "" };
    format!("{}.{lineage}", if all.is_empty() { "No instance or output changed" } else { &all })
}

fn addresses(changes: &Changes) -> String {
    let line = |(touch, address): &(Touch, String)| {
        let (style, text) = match touch {
            Touch::Removed => (RED, format!("- {address}")),
            Touch::Added => (GREEN, format!("+ {address}")),
            Touch::Moved(from) => (YELLOW, format!("> {from} -> {address}")),
            Touch::Changed | Touch::Output => (YELLOW, format!("~ {address}")),
        };
        format!("    {}\n", paint(style, &text))
    };
    let mut out = String::from_iter(changes.addresses.iter().take(MOST_SHOWN).map(line));
    if let more @ 1.. = changes.addresses.len().saturating_sub(MOST_SHOWN) + changes.unlisted() {
        out += &format!("    and {more} more, which `tfstate-fix diff` shows\n");
    }
    out
}

pub fn json(states: &[StateTimeline], since: Timestamp) -> impl Iterator<Item = String> {
    let problems = |reasons: fn(&StateTimeline) -> &[String]| {
        let of_state = |state: &StateTimeline| {
            Vec::from_iter(
                reasons(state).iter().map(|reason| json!({"state": state.location, "reason": reason})),
            )
        };
        Value::from_iter(states.iter().flat_map(of_state))
    };
    let object = json!({
        "format_version": FORMAT_VERSION, "since": since,
        "gaps": problems(|state| state.timeline.gap.as_slice()), "errors": problems(|state| &state.timeline.errors),
    });
    with_long_list(
        &object,
        "writes",
        in_order(states).into_iter().map(|(location, write)| write_json(location, write)),
    )
}

fn write_json(location: &str, write: &Write) -> Value {
    let writer = write.writer.as_ref().map(|Writer { who, operation, source }| {
        let source = match source {
            WriterSource::Lock => "lock",
            WriterSource::Server => "server",
            WriterSource::Journal => "journal",
        };
        json!({"who": who, "operation": operation, "source": source})
    });
    let earliest = if let When::Between(first, _) = write.when { Some(first) } else { None };
    json!({
        "state": location, "time": write.when.latest(), "earliest_time": earliest,
        "id": write.id, "previous_id": write.previous_id, "serial": write.serial, "previous_serial": write.previous_serial,
        "instances": write.instances, "deleted": write.is_deletion, "present": write.is_present,
        "writer": writer, "journal_entry": write.entry, "changes": write.changes.as_ref().map(changes_json), "error": write.error,
    })
}

fn changes_json(changes: &Changes) -> Value {
    let with = |wanted: Touch| {
        Value::from_iter(
            changes.addresses.iter().filter(|(touch, _)| *touch == wanted).map(|(_, address)| &**address),
        )
    };
    let moves = changes.addresses.iter().filter_map(|(touch, to)| match touch {
        Touch::Moved(from) => Some(json!({"from": from, "to": to})),
        _ => None,
    });
    let [added, removed, moved, changed, outputs] = changes.counts;
    json!({
        "added": with(Touch::Added), "removed": with(Touch::Removed), "moved": Value::from_iter(moves),
        "changed": with(Touch::Changed), "outputs": with(Touch::Output), "not_listed": changes.unlisted(),
        "summary": {"added": added, "removed": removed, "moved": moved, "changed": changed, "outputs": outputs},
        "new_lineage": changes.has_new_lineage,
    })
}
