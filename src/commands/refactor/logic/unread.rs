//! The values of an old entry that an import cannot read.

use serde_json::{Map, Value};

use crate::json::Path;
use crate::redact::Redactor;
use crate::state::{Edit, EditAction, Object};

/// What finds the values of an old entry that an import has left empty.
pub struct Unread<'a> {
    pub old: &'a Object,
    pub redactor: &'a Redactor<'a>,
    /// Both entries have one schema version. Otherwise an old value may be of another type, and only secrets are worth that risk.
    pub has_same_schema: bool,
}

impl Unread<'_> {
    pub fn edits(&self, path: &Path, old: &Value, new: &Value) -> Vec<Edit> {
        let is_secret = || old.is_string() && path.get(self.redactor.without_secrets()) != Some(old);
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => {
                let shared = new.iter().filter_map(|(name, new)| Some((name, old.get(name)?, new)));
                shared.flat_map(|(name, old, new)| self.edits(&path.child(name.as_str()), old, new)).collect()
            }
            // The elements of a set may have changed places, so a block counts only if the import agrees with the rest
            // of it.
            (Value::Array(old), Value::Array(new)) => {
                let blocks = old.iter().zip(new).enumerate().filter(|(_, (block, other))| {
                    block.is_object() && ((old.len(), new.len()) == (1, 1) || agree(block, other))
                });
                blocks.flat_map(|(index, (old, new))| self.edits(&path.child(index), old, new)).collect()
            }
            _ if is_empty(old) => Vec::new(),
            _ if (new.is_null() && self.has_same_schema) || ((new.is_null() || new == "") && is_secret()) => {
                let action = match self.old.dynamic_around(path).filter(|(root, _)| root == path) {
                    Some((_, kind)) => EditAction::SetTyped(old.clone(), kind.clone()),
                    None => EditAction::Set(old.clone()),
                };
                vec![Edit { path: path.clone(), action }]
            }
            _ => Vec::new(),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

/// Whether every value that the import has read in a block is the old one.
fn agree(old: &Value, new: &Value) -> bool {
    let members = new.as_object().into_iter().flatten();
    let mut read = members.filter(|(_, value)| !is_empty(value) && !value.is_array()).peekable();
    read.peek().is_some() && read.all(|(name, value)| old.get(name) == Some(value))
}
