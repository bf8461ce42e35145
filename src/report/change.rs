//! One change for a terminal: `~ path = old -> new`, with what differs marked inside long text.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, DiffTag, TextDiff};
use textwrap::core::display_width;

use super::style::WIDTH;
use super::value::{is_mask, lines, one_line};
use super::{GREEN, RED, YELLOW, paint};
use crate::base::{count, printable};
use crate::redact::{Change, ChangeAction};

/// Text longer than this is compared word by word.
const LONG: usize = 40;
/// Characters kept on each side of a difference.
const CONTEXT: usize = 20;
/// The time after which `similar` settles for a coarser diff.
pub const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

pub fn render(change: &Change) -> String {
    let (before, after, path) = (change.before(), change.after(), printable(&change.place()).into_owned());
    let (tilde, arrow) = (paint(YELLOW, "~"), paint(YELLOW, "->"));
    let head = format!("    {tilde} {path} =");
    let value_of = |style, value| lines(value).iter().map(|line| paint(style, line)).collect::<Vec<_>>();
    let whole = |style, sign, value| {
        let head = format!("    {} {path} =", paint(style, sign));
        lay_out(&head, &paint(style, &one_line(value)), value_of(style, value))
    };
    match (change.shown_action(), before, after) {
        (ChangeAction::Rekey, Value::String(from), Value::String(to)) => {
            let (from, to) = (paint(RED, &format!("{from}.*")), paint(GREEN, &format!("{to}.*")));
            format!("    {tilde} {from} {arrow} {to}\n")
        }
        (ChangeAction::Remove, ..) => whole(RED, "-", before),
        (ChangeAction::Add, ..) => whole(GREEN, "+", after),
        (_, Value::String(old), Value::String(new))
            if is_worth_marking(before, after) && !change.path.is_beside_attributes() =>
        {
            if old.contains('\n') || new.contains('\n') {
                format!("{head} (changed lines)\n{}", changed_lines(old, new))
            } else {
                format!("{head}\n        \"{}\"\n", changed_words(old, new))
            }
        }
        _ => {
            let (new_inline, new_lines) = if change.pending {
                (paint(YELLOW, change.placeholder()), vec![paint(YELLOW, change.placeholder())])
            } else {
                (paint(GREEN, &one_line(after)), value_of(GREEN, after))
            };
            let spread = format!("{} {arrow} {}", value_of(RED, before).join("\n"), new_lines.join("\n"));
            let inline = format!("{} {arrow} {new_inline}", paint(RED, &one_line(before)));
            lay_out(&head, &inline, spread.split('\n').map(str::to_owned).collect())
        }
    }
}

fn lay_out(head: &str, inline: &str, spread: Vec<String>) -> String {
    match &spread[..] {
        _ if display_width(head) + 1 + display_width(inline) <= WIDTH => format!("{head} {inline}\n"),
        [only] => format!("{head}\n        {only}\n"),
        _ => format!("{head} {}\n", spread.join("\n      ")),
    }
}

fn is_worth_marking(before: &Value, after: &Value) -> bool {
    let (Some(old), Some(new)) = (before.as_str(), after.as_str()) else { return false };
    let is_long = |text: &str| text.len() > LONG || text.contains('\n');
    let is_shown = !old.is_empty() && !new.is_empty() && !is_mask(before) && !is_mask(after);
    is_shown && (is_long(old) || is_long(new))
}

/// Runs of letters and digits, and each other character alone, so that the parts of an id are words.
fn words(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(|c: char| !c.is_alphanumeric());
    let split = pieces.flat_map(|piece| {
        <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(|c: char| !c.is_alphanumeric()).len()))
    });
    split.filter(|word| !word.is_empty()).collect()
}

/// The differences in a line, marked as by `git diff --word-diff`, which reads without colour too.
fn changed_words(old: &str, new: &str) -> String {
    let (old, new) = (words(old), words(new));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    let mut out = String::new();
    for (number, op) in diff.ops().iter().enumerate() {
        let (removed, added) = (old[op.old_range()].concat(), new[op.new_range()].concat());
        if op.tag() == DiffTag::Equal {
            out += &printable(&elide(&removed, number > 0, number + 1 < diff.ops().len()));
            continue;
        }
        out.extend((!removed.is_empty()).then(|| paint(RED, &format!("[-{removed}-]"))));
        out.extend((!added.is_empty()).then(|| paint(GREEN, &format!("{{+{added}+}}"))));
    }
    out
}

fn elide(text: &str, keep_start: bool, keep_end: bool) -> String {
    let characters: Vec<char> = text.chars().collect();
    let (start, end) = (usize::from(keep_start) * CONTEXT, usize::from(keep_end) * CONTEXT);
    if characters.len() <= start + end + 3 {
        return text.to_owned();
    }
    characters[..start].iter().chain(&['…']).chain(&characters[characters.len() - end..]).collect()
}

/// The lines that differ. Their neighbours are left out, since they may hold secrets.
fn changed_lines(old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let mut out = String::new();
    for op in diff.ops() {
        let changes: Vec<_> = diff.iter_changes(op).collect();
        let text = |index: usize| changes[index].value().strip_suffix('\n').unwrap_or(changes[index].value());
        let pairs = op.old_range().len();
        match op.tag() {
            DiffTag::Equal => out += &format!("          # ({} hidden)\n", count(pairs, "unchanged line")),
            DiffTag::Replace
                if pairs == op.new_range().len() && (0..pairs).all(|i| text(i) != text(pairs + i)) =>
            {
                for index in 0..pairs {
                    let line = changed_words(text(index), text(pairs + index));
                    out += &format!("        {} {line}\n", paint(YELLOW, "~"));
                }
            }
            _ => {
                for (index, change) in changes.iter().enumerate() {
                    let style = if change.tag() == ChangeTag::Delete { RED } else { GREEN };
                    let ending = if change.missing_newline() { " (no newline at the end)" } else { "" };
                    let line = paint(style, &format!("{} {}", change.tag(), text(index)));
                    out += &format!("        {line}{ending}\n");
                }
            }
        }
    }
    out
}
