//! Text for people: wording, and escaping what is not safe to show.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

/// Characters that move the cursor, break a line, reorder text or are invisible.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// One line of inert text. The escapes are JSON's, so a JSON string stays valid and equal.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Most text is plain ASCII, which a loop without an early exit checks many bytes at a time.
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
        || !text.contains(is_unsafe)
    {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if is_unsafe(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
            c => out.push(c),
        }
    }
    Cow::Owned(out)
}

/// Like [`printable`], for text whose line breaks are our own.
pub fn printable_lines(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 1);
    out.extend(text.split('\n').flat_map(|line| [printable(line), "\n".into()]));
    out.pop();
    out
}

/// A string in double quotes, as Terraform shows it.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&text.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// Joins the lines of each paragraph, so that prose from a heredoc can be wrapped to any width.
pub fn paragraphs(text: &str) -> String {
    let joined =
        text.split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "));
    joined.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Compiles a regular expression that is written in the source.
pub fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the pattern is a constant that the tests use")
}

/// A number with its noun: `1 state`, `2 states`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many are left out: `a, b and 3 more`.
pub fn some_of<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items = items.into_iter();
    let shown = Vec::from_iter(items.by_ref().take(10).map(|item| item.as_ref().to_owned())).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// At most `limit` characters, with a sign that more were cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The items without repeats, in the order of their first appearance.
pub fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// Names the invisible character at either end of a one-line text, and gives nothing else of the text away.
pub fn invisible_end(text: &str) -> Option<String> {
    static INVISIBLE: LazyLock<regex::Regex> = LazyLock::new(|| pattern(r"[\s\p{Cc}\p{Cf}]"));
    if text.trim_end_matches(['\r', '\n']).contains('\n') {
        return None;
    }
    [("starts", text.chars().next()?), ("ends", text.chars().next_back()?)].into_iter().find_map(
        |(end, c)| {
            let name = match c {
                ' ' => "a space".into(),
                '\t' => "a tab".into(),
                '\r' | '\n' => "a line break".into(),
                '\u{feff}' => "a byte-order mark".into(),
                _ if INVISIBLE.is_match(c.encode_utf8(&mut [0; 4])) => {
                    format!("the invisible character U+{:04X}", u32::from(c))
                }
                _ => return None,
            };
            Some(format!("{end} with {name}"))
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_become_text() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), "a\\u001b[2J\\n\\u009b\\u202eé");
    }
}
