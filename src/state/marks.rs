//! `sensitive_attributes`: reading its paths, and keeping them on the same values through an edit.

use serde_json::Value;

use super::{Action, Edit};
use crate::json::{self, Path, Step};

const KEY: &str = "sensitive_attributes";

/// Each mark, up to its first step that is neither a name nor a position. That only widens it.
pub fn paths(instance: &Value) -> Vec<Path> {
    let step = |step: &Value| match step["value"].get("value").unwrap_or(&step["value"]) {
        Value::String(key) => Some(Step::Key(key.clone())),
        index => Some(Step::Index(index.as_u64()?.try_into().ok()?)),
    };
    let marks = instance[KEY].as_array().into_iter().flatten();
    marks.map(|mark| Path(mark.as_array().into_iter().flatten().map_while(step).collect())).collect()
}

/// The edits of the marks that go with `edits` of `attributes`.
pub fn follow(instance: &Value, attributes: &Value, edits: &[Edit]) -> Vec<json::Edit> {
    let mut result = Vec::new();
    for (number, mark) in paths(instance).iter().enumerate() {
        let at = Path::key(KEY).child(number);
        let Some(moved) = destination(mark, attributes, edits) else {
            result.push(json::Edit { path: at, value: None });
            continue;
        };
        for (depth, (old, new)) in mark.0.iter().zip(&moved.0).enumerate() {
            if let (true, Step::Index(index)) = (old != new, new) {
                let path = at.child(depth).child("value").child("value");
                result.push(json::Edit { path, value: Some((*index).into()) });
            }
        }
    }
    result
}

/// Where the marked value is afterwards, or `None` if it is gone.
fn destination(mark: &Path, attributes: &Value, edits: &[Edit]) -> Option<Path> {
    let mut moved = mark.clone();
    for edit in edits {
        let depth = edit.path.0.len();
        match &edit.action {
            Action::Remove if mark.starts_with(&edit.path) => return None,
            Action::Remove if mark.starts_with(&edit.path.parent()) => {
                if let (Some(Step::Index(removed)), Some(Step::Index(marked)), Some(Step::Index(index))) =
                    (edit.path.0.last(), mark.0.get(depth - 1), moved.0.get_mut(depth - 1))
                    && removed < marked
                {
                    *index -= 1;
                }
            }
            Action::Set(new) if mark.starts_with(&edit.path) && mark.0.len() > depth => {
                let element = edit.path.get(attributes).and_then(|old| mark.0[depth].get(old));
                let stayed = mark.0[depth].get(new) == element;
                let found =
                    new.as_array().and_then(|items| items.iter().position(|item| Some(item) == element));
                if let (false, Some(index)) = (stayed, found) {
                    moved.0[depth] = Step::Index(index);
                }
                Path(moved.0[depth..].to_vec()).get(new)?;
            }
            _ => {}
        }
    }
    Some(moved)
}
