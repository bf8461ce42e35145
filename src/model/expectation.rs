//! What to look for in a real plan to tell whether an edit helped. It holds real values.

use serde_json::Value;

use crate::json::Path;
use crate::state::{Edit, EditAction, Object};

/// One edit, with the value that it replaces.
#[derive(Clone)]
pub struct Expectation {
    pub path: Path,
    pub old: Value,
    pub action: EditAction,
}

impl Expectation {
    pub fn of(Edit { path, action }: &Edit, object: &Object) -> Self {
        let old = object.get(path).cloned().unwrap_or_default();
        Expectation { path: path.clone(), old, action: action.clone() }
    }

    /// The expectation of a change to one of Terraform's own fields.
    pub fn of_field(name: &str) -> Self {
        Expectation { path: Path::field(name), old: Value::Null, action: EditAction::Remove }
    }
}
