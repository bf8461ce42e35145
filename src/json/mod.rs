//! JSON as spans over the original text, so that an edit leaves every other byte alone.

mod allowance;
mod children;
pub mod convert;
mod cursor;
mod edit;
mod lines;
mod node;
mod path;
mod scan;
mod splice;
pub mod stored;
mod style;
mod tree;

pub use allowance::{Allowance, TooManyValues};
pub use convert::{decimal, equal, to_bool, to_number, to_text};
pub use cursor::Cursor;
pub use edit::{Edit, edit_text, edit_tree};
pub use lines::Lines;
pub use node::{Member, Members, Node};
pub use path::{FIELDS, Path, Step, is_identifier};
pub use splice::{Splice, pieces, splice};
pub use style::{Style, go_escapes};
pub use tree::{items, items_with_steps};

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
/// Items that lie too deep to be decoded do not count.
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

/// Panics unless a [`Cursor`] takes a text for JSON exactly when serde_json does. True if it is JSON.
#[cfg(any(test, fuzzing))]
pub fn assert_scan_agrees(text: &str) -> bool {
    let mut cursor = Cursor { text, at: scan::space(text.as_bytes(), 0) };
    let first = cursor.node();
    let node = if scan::space(text.as_bytes(), cursor.at) == text.len() { first } else { None };
    assert!(node == Node::parse(text).ok(), "{text}");
    node.is_some()
}

#[cfg(test)]
pub use edit::tests as test_support;

/// Indented JSON that is also safe on a terminal.
pub fn pretty_json(value: &serde_json::Value) -> String {
    printable_lines(&format!("{value:#}\n"))
}
