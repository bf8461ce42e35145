//! Edits of the values of one instance.

use serde_json::Value;

use crate::json::{self, Path};

/// What an [`Edit`] does at its path.
#[derive(Clone, Debug, PartialEq)]
pub enum EditAction {
    Set(Value),
    /// Sets a whole dynamic value, which is stored with this type.
    SetTyped(Value, Value),
    Remove,
    /// Moves the elements of a flat set from their hash keys to 0, 1, ….
    Rekey,
    /// Stores these nested attributes in place of all the flat ones.
    Expand(Value),
    /// A removal whose value another edit sets at this path, and whose sensitive marks go there too.
    MoveTo(Path),
}

/// An edit of the view. The path is the one that Terraform would show.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: Path,
    pub action: EditAction,
}

impl Edit {
    /// The edit's effect on values. Re-keying has none.
    pub(super) fn on_values(&self) -> Option<json::Edit> {
        let value = match &self.action {
            EditAction::Set(value) | EditAction::SetTyped(value, _) | EditAction::Expand(value) => {
                Some(value.clone())
            }
            EditAction::Remove | EditAction::MoveTo(_) => None,
            EditAction::Rekey => return None,
        };
        Some(json::Edit { path: self.path.clone(), value })
    }
}
