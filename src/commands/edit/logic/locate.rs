//! Finding the value that a typed path means, or saying what is there instead.

use serde_json::Value;

use super::InstanceDraft;
use crate::base::suggestion;
use crate::json::{Path, Step};

/// The path as `root` has it, where a map's key is a number or has dots in it.
pub fn resolve(path: &Path, root: &Value) -> Path {
    let (mut resolved, mut rest) = (Path::default(), &path.0[..]);
    let word =
        |step: &Step| step.to_value().as_str().map_or_else(|| step.to_value().to_string(), str::to_owned);
    while let Some(first) = rest.first() {
        let key = |length: usize| rest[..length].iter().map(word).collect::<Vec<_>>().join(".");
        let (step, length) = match resolved.get(root) {
            Some(Value::Object(map)) => {
                let length = (1..=rest.len()).find(|length| map.contains_key(&key(*length))).unwrap_or(1);
                (Step::Key(key(length)), length)
            }
            _ => (first.clone(), 1),
        };
        (resolved, rest) = (resolved.child(step), &rest[length..]);
    }
    resolved
}

/// If `root` lacks `path`: that, and the nearest that it has.
pub fn absence(draft: &InstanceDraft, path: &Path, root: &Value) -> Option<String> {
    if path.get(root).is_some() {
        return None;
    }
    let starts = (0..path.0.len()).map(|length| Path(path.0[..length].to_vec()));
    let start = starts.rev().find(|start| start.get(root).is_some())?;
    let redactor = draft.redactor();
    let holder = redactor.path(&start);
    let hint = match (start.get(root)?, &path.0[start.0.len()]) {
        (Value::Array(items), _) if !items.is_empty() => {
            format!("; {holder} is a list of {}, as in {}", items.len(), holder.child(0))
        }
        (Value::Object(map), Step::Key(wrong)) => {
            let is_shown = |key: &&str| redactor.path(&start.child(*key)) == start.child(*key);
            suggestion(wrong, map.keys().map(String::as_str).filter(is_shown))
        }
        (Value::Object(_), _) => format!("; {holder} is not a list"),
        _ => format!("; {holder} has nothing in it"),
    };
    Some(format!("has no {}{hint}", redactor.path(path)))
}
