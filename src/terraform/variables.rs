//! Input variables: those that a root module declares, and the files that give them values.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use hcl_edit::Span;
use serde_json::{Map, Value};

use super::workdir::module_sources;
use crate::base::{Limit, pattern, portable_text};
use crate::evidence::json_blocks;
use crate::hcl::{Source, assignments};
use crate::sys;

/// The names of the variables of the module in `folder`.
pub fn declared_variables(folder: &Path) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (source, is_json) in module_sources(folder, "variable") {
        if is_json {
            let file: Value = serde_json::from_str(&source.text).unwrap_or_default();
            let blocks = json_blocks(&file["variable"]).iter().filter_map(Value::as_object);
            names.extend(blocks.flat_map(|block| block.keys().cloned()));
        } else if let Ok(file) = source.parse() {
            let labels = file.get_blocks("variable").filter_map(|block| block.labels.first());
            names.extend(labels.map(|label| label.as_str().into()));
        } else {
            // The syntax of Terraform 0.11, or a mistake elsewhere in the file, which the plan is to report.
            let heading = pattern(r#"(?m)^\s*variable\s+"?([\w-]+)"#);
            names.extend(heading.captures_iter(&source.text).map(|found| found[1].to_owned()));
        }
    }
    names
}

/// A file of `--var-file`. It is read once, since it may be a pipe.
pub struct VariableFile {
    name: String,
    /// The file's text with its own line endings, which Terraform keeps in a heredoc.
    text: String,
    pub values: Map<String, Value>,
    /// Whether a later command could read it again.
    pub is_regular: bool,
}

impl VariableFile {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, text) = (portable_text(path), sys::read_text(path, Limit::SOURCE)?);
        let values = assignments(&Source::new(&name, &text))?;
        let is_regular = path.is_file() && !path.starts_with("/dev/fd") && path != Path::new("/dev/stdin");
        Ok(VariableFile { name, text, values, is_regular })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn is_json(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    /// The ending by which Terraform tells its syntax.
    pub(super) fn ending(&self) -> &'static str {
        if self.is_json() { "tfvars.json" } else { "tfvars" }
    }

    /// The file's text without the variables that are not `wanted`. `None` if that leaves none.
    pub(super) fn with_only(&self, wanted: &BTreeSet<String>) -> Option<String> {
        self.values.keys().find(|name| wanted.contains(*name))?;
        if self.is_json() {
            let values = self.values.iter().filter(|(name, _)| wanted.contains(*name));
            return Some(Value::from_iter(values.map(|(name, value)| (name, value.clone()))).to_string());
        }
        let (file, mut text) = (hcl_edit::parser::parse_body(&self.text).ok()?, self.text.clone());
        let unwanted = Vec::from_iter(file.attributes().filter(|item| !wanted.contains(item.key.as_str())));
        for span in unwanted.into_iter().rev().filter_map(Span::span) {
            // The lines stay, so that Terraform's errors point at the right ones.
            let lines = text[span.clone()].matches('\n').count();
            text.replace_range(span, &"\n".repeat(lines));
        }
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wanted_variables_stay_and_keep_their_lines_and_their_spelling() {
        let kept = |text: &str| {
            let values = assignments(&Source::new("f", text)).unwrap();
            let file = VariableFile { name: "f".into(), text: text.into(), values, is_regular: true };
            file.with_only(&BTreeSet::from(["b".to_owned()]))
        };
        let heredocs = "a = <<E\r\nsecret\r\nE\r\nb = <<E\r\nx\r\nE\r\nc = { d = 1 } # why\r\n";
        assert_eq!(kept(heredocs).unwrap(), "\n\n\r\nb = <<E\r\nx\r\nE\r\n # why\r\n");
        assert_eq!(kept(r#"{"a": 1, "b": 1.10}"#).unwrap(), r#"{"b":1.10}"#);
        assert_eq!(kept("a = 1"), None);
    }
}
