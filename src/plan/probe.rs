//! What to look for in a real plan to tell whether an edit helped. It holds real values.

use serde_json::Value;

use crate::json::Path;
use crate::state::{Action, Edit, Object};

pub struct Probe {
    /// Its finding's place among those of the state.
    pub finding: usize,
    pub path: Path,
    pub old: Value,
    pub action: Action,
}

impl Probe {
    pub(super) fn all(finding: usize, edits: &[Edit], object: &Object) -> impl Iterator<Item = Probe> {
        edits.iter().map(move |Edit { path, action }| Probe {
            finding,
            path: path.clone(),
            old: path.get(&object.attributes).cloned().unwrap_or_default(),
            action: action.clone(),
        })
    }
}
