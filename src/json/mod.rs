//! JSON as spans over the original text, so that an edit leaves every other byte alone.

mod cursor;
mod edit;
mod node;
mod path;
mod splice;
mod style;

use anyhow::{Context, Result, ensure};

pub use cursor::Cursor;
pub use edit::{Edit, edit_text, edit_tree};
pub use node::{Lines, Members, Node};
pub use path::{FIELDS, Path, Step, is_identifier};
pub use splice::{Splice, pieces, splice};
pub use style::{Style, go_escapes};

/// Says what is wrong and where. serde's own message can quote a value, so it is used only for syntax.
pub fn describe_error(error: &serde_json::Error) -> String {
    if error.is_data() {
        format!("a value of the wrong type at line {} column {}", error.line(), error.column())
    } else {
        error.to_string().replace("recursion limit exceeded", "nesting deeper than 128 levels")
    }
}

/// Reads one of our stored formats. The version comes first, so that a newer file is not called damaged.
pub fn read_versioned<T: serde::de::DeserializeOwned>(text: &str, known_version: u64) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format_version: u64,
    }
    let damaged = |error| anyhow::anyhow!(describe_error(&error));
    let Versioned { format_version } =
        serde_json::from_str(text).map_err(damaged).context("it has no format version that can be read")?;
    ensure!(
        format_version == known_version,
        "it has format version {format_version}, which needs a newer tfstate-fix"
    );
    serde_json::from_str(text).map_err(damaged).context("it is damaged")
}

#[cfg(test)]
pub use edit::tests as test_support;
