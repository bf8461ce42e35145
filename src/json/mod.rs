//! JSON as spans over the original text, so that an edit leaves every other byte alone.

mod edit;
mod node;
mod path;
mod splice;
mod style;

pub use edit::{Edit, edit_text, edit_tree};
pub use node::{Members, Node};
pub use path::{Path, Step};
pub use splice::{Splice, splice};
pub use style::{Style, go_escapes};

/// Says what is wrong and where. serde's own message can quote a value, so it is used only for syntax.
pub fn describe_error(error: &serde_json::Error) -> String {
    if error.is_data() {
        format!("a value of the wrong type at line {} column {}", error.line(), error.column())
    } else {
        error.to_string().replace("recursion limit exceeded", "nesting deeper than 128 levels")
    }
}

#[cfg(test)]
pub use edit::tests as test_support;
