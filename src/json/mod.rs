//! JSON as spans over the original text, so that an edit leaves every other byte alone.

pub mod convert;
mod cursor;
mod edit;
mod node;
mod path;
mod splice;
pub mod stored;
mod style;

pub use convert::{decimal, equal, to_bool, to_number, to_text};
pub use cursor::Cursor;
pub use edit::{Edit, edit_text, edit_tree};
pub use node::{Lines, Member, Members, Node};
pub use path::{FIELDS, Path, Step, is_identifier};
pub use splice::{Splice, pieces, splice};
pub use style::{Style, go_escapes};

use crate::base::printable_lines;

/// Says what is wrong and where. serde's own message can quote a value, so it is used only for syntax.
pub fn describe_error(error: &serde_json::Error) -> String {
    if error.is_data() {
        format!("a value of the wrong type at line {} column {}", error.line(), error.column())
    } else {
        error.to_string().replace("recursion limit exceeded", "nesting deeper than 128 levels")
    }
}

/// How many elements and members a JSON text has, and one more for each empty collection.
///
/// What lies too deep to be decoded does not count.
pub fn count_items(text: &str) -> usize {
    let (mut count, mut depth, mut in_string, mut is_escaped) = (0, 0usize, false, false);
    for byte in text.bytes() {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        match byte {
            _ if in_string => continue,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        count += usize::from(matches!(byte, b',' | b'[' | b'{') && depth <= 128);
    }
    count
}

/// The keys at every depth of a JSON text whose syntax has been checked, with their escapes as they are.
pub fn keys_in(text: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr::memchr(b'"', &bytes[at..])? + 1;
            at = start;
            loop {
                at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            }
            if bytes[at..].trim_ascii_start().starts_with(b":") {
                return Some(&text[start..at - 1]);
            }
        }
    })
}

#[cfg(test)]
pub use edit::tests as test_support;

/// Indented JSON that is also safe on a terminal.
pub fn pretty_json(value: &serde_json::Value) -> String {
    printable_lines(&format!("{value:#}\n"))
}
