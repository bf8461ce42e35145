//! The redacted changes as a unified diff, with one hunk for each finding.
//!
//! It is for reading. The lines are those of the changes, not of the state file, so `patch` cannot apply it.

use serde_json::Value;
use similar::{DiffTag, TextDiff};

use super::change::DIFF_TIMEOUT;
use super::value::{is_mask, lines};
use super::{FindingReport, Report};
use crate::base::{count, printable};
use crate::redact::{Change, ChangeAction};

pub fn render(report: &Report) -> String {
    let summary = report.summary();
    let mut out = String::new();
    if summary.findings + summary.ignored > 0 {
        let ignored = if report.is_edit { String::new() } else { format!(", {} ignored", summary.ignored) };
        out += &format!("# {}{ignored}\n", count(summary.findings, report.noun()));
    }
    // What has no diff is said before the first header, where readers of diffs allow any text.
    for state in &report.states {
        let comment = |text: &str| format!("# {}: {text}\n", printable(state.location));
        let advice = state.findings.iter().filter(|finding| finding.changes.is_empty());
        out.extend(advice.map(|finding| comment(&heading(finding))));
        out.extend(state.error.is_some().then(|| comment(report.status_name(state.status))));
    }
    for state in &report.states {
        let changing = state.findings.iter().filter(|finding| !finding.changes.is_empty());
        let hunk = |finding: &FindingReport| {
            (heading(finding), finding.changes.iter().flat_map(signed_lines).collect())
        };
        out += &file_diff(state.location, changing.map(hunk));
    }
    out
}

/// The diff of one state, from the heading and the signed lines of each hunk.
pub(super) fn file_diff(location: &str, hunks: impl Iterator<Item = (String, Vec<String>)>) -> String {
    let (mut out, mut old_line, mut new_line) = (String::new(), 1, 1);
    for (heading, lines) in hunks {
        if old_line == 1 {
            let location = printable(location.trim_start_matches('/'));
            out += &format!("--- a/{location}\n+++ b/{location}\n");
        }
        let hunk = [vec![format!(" # {heading}")], lines].concat();
        let length = |other_side| hunk.iter().filter(|line| !line.starts_with(other_side)).count();
        let (old_length, new_length) = (length('+'), length('-'));
        out += &format!("@@ -{old_line},{old_length} +{new_line},{new_length} @@\n{}\n", hunk.join("\n"));
        (old_line, new_line) = (old_line + old_length, new_line + new_length);
    }
    out
}

fn heading(finding: &FindingReport) -> String {
    let FindingReport { address, migration, summary, verdict, effect, left, .. } = finding;
    let left = if left.is_some() { ", left" } else { "" };
    let fault = format!("{migration} ({}, {}{left})", verdict.name(), effect.name());
    let what = if finding.is_edit { format!("{summary}{left}") } else { fault };
    printable(&format!("{address}: {what}")).into_owned()
}

/// The lines of one change, each starting with `-`, `+` or a space.
pub fn signed_lines(change: &Change) -> Vec<String> {
    let (before, after, path) = (change.before(), change.after(), &change.place());
    let assigned = |value: &Value| format!("{path} = {}\n", lines(value).join("\n"));
    let (old, new) = match (change.shown_action(), before, after) {
        (ChangeAction::Rekey, Value::String(from), Value::String(to)) => {
            (format!("{from}.*\n"), format!("{to}.*\n"))
        }
        (ChangeAction::Remove, ..) => (assigned(before), String::new()),
        (ChangeAction::Add, ..) => (String::new(), assigned(after)),
        _ if change.pending => (assigned(before), format!("{path} = {}\n", change.placeholder())),
        // Two masks look alike, and would make no diff.
        _ if before == after => (assigned(before), format!("{} # changed\n", assigned(after).trim_end())),
        (_, Value::String(old), Value::String(new)) if old.contains('\n') && !is_mask(after) => {
            return [vec![format!(" {} = <<changed lines", printable(path))], diff_lines(old, new, false)]
                .concat();
        }
        _ => (assigned(before), assigned(after)),
    };
    diff_lines(&old, &new, true)
}

fn diff_lines(old: &str, new: &str, shows_context: bool) -> Vec<String> {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let mut out = Vec::new();
    for op in diff.ops() {
        if op.tag() == DiffTag::Equal && !shows_context {
            out.push(format!("   # ({} hidden)", count(op.old_range().len(), "unchanged line")));
            continue;
        }
        let indent = if shows_context { "" } else { "  " };
        let text = |line: &str| printable(line.strip_suffix('\n').unwrap_or(line)).into_owned();
        out.extend(diff.iter_changes(op).map(|line| format!("{}{indent}{}", line.tag(), text(line.value()))));
    }
    out
}
