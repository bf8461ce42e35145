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

pub use allowance::{Allowance, TooManyValues, count_items};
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
    } else if error.column() == 0 && error.to_string().starts_with("control character") {
        // The character is a line break, after which the parser is on the next line already.
        format!("a string lacks its closing quote at line {}", error.line().saturating_sub(1))
    } else {
        error.to_string().replace("recursion limit exceeded", "nesting deeper than 128 levels")
    }
}

/// Decodes a text, with an error that quotes no value.
pub fn decode<'a, T: serde::Deserialize<'a>>(text: &'a str) -> anyhow::Result<T> {
    serde_json::from_str(text).map_err(|error| anyhow::anyhow!(describe_error(&error)))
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
