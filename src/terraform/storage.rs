//! Taking out of a configuration what says where and how its own state is stored.
//!
//! OpenTofu's keys stay, since a `terraform_remote_state` may need them to read another state.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::structure::Body;
use serde_json::Value;

use crate::base::pattern;
use crate::hcl::Source;

/// Finds a backend in a file that does not parse. Its first or its second group is the kind of backend.
pub const BACKEND_BLOCK: &str =
    r#"(?m)^\s*(?:backend\s+"(\w+)"|(cloud|state_store)(?:\s+"\w+")?)\s*=?\s*\{(?<body>[^{}]*\})?"#;

/// The blocks within `terraform` that say where the state is.
const STORAGE_BLOCKS: [&str; 3] = ["backend", "cloud", "state_store"];
/// The blocks within `encryption` that apply to the state and to plans.
pub const ENCRYPTED_BLOCKS: [&str; 2] = ["state", "plan"];

/// The blocks in a value of the JSON syntax, which is one object or a list of them.
fn each_block(value: Option<&mut Value>) -> &mut [Value] {
    match value {
        Some(Value::Array(blocks)) => blocks,
        Some(block) => std::slice::from_mut(block),
        None => &mut [],
    }
}

fn remove_members(block: &mut Value, names: &[&str]) {
    if let Value::Object(members) = block {
        members.retain(|name, _| !names.contains(&name.as_str()));
    }
}

pub fn without_storage_json(source: &Source, targets: &[&str]) -> Option<String> {
    let mut file: Value = serde_json::from_str(&source.text).ok()?;
    for terraform in each_block(Some(file.get_mut("terraform")?)) {
        remove_members(terraform, &STORAGE_BLOCKS);
        for block in each_block(terraform.get_mut("encryption")) {
            remove_members(block, targets);
        }
    }
    Some(file.to_string())
}

fn spans_of(body: &Body, names: &[&str]) -> Vec<Range<usize>> {
    body.blocks().filter(|block| names.contains(&block.ident.as_str())).filter_map(Span::span).collect()
}

/// The text without the spans. The lines stay, so that Terraform's errors point at the right ones.
fn without(source: &Source, spans: &[Range<usize>]) -> String {
    let is_kept = |(offset, c): &(usize, char)| *c == '\n' || !spans.iter().any(|span| span.contains(offset));
    source.text.char_indices().filter(is_kept).map(|(_, c)| c).collect()
}

/// A file's text without its backend, and without the blocks `targets` of its encryption. `None` if it has none.
pub fn without_storage(source: &Source, targets: &[&str]) -> Option<String> {
    let mut spans = Vec::new();
    match source.parse() {
        Ok(file) => {
            for terraform in file.get_blocks("terraform") {
                spans.extend(spans_of(&terraform.body, &STORAGE_BLOCKS));
                for encryption in terraform.body.get_blocks("encryption") {
                    spans.extend(spans_of(&encryption.body, targets));
                }
            }
        }
        // Terraform 0.11's syntax, in which a backend has no nested braces.
        Err(_) => {
            let block = pattern(BACKEND_BLOCK);
            let whole = block.captures_iter(&source.text).filter(|found| found.name("body").is_some());
            spans.extend(whole.map(|found| found.get_match().range()));
        }
    }
    (!spans.is_empty()).then(|| without(source, &spans))
}

/// The value of `TF_ENCRYPTION`, in either syntax, without the blocks `targets`.
pub fn without_blocks(text: &str, targets: &[&str]) -> Option<String> {
    if let Ok(mut block) = serde_json::from_str::<Value>(text) {
        remove_members(&mut block, targets);
        return Some(block.to_string());
    }
    let source = Source::verbatim("TF_ENCRYPTION", text);
    Some(without(&source, &spans_of(&source.parse().ok()?, targets)))
}
