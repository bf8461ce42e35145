//! The smallest edits that turn one value into another.
//!
//! `set = merge(it, {…})` then shows and rewrites only what differs, and a filtered list becomes
//! removals, which keep hash keys and sensitive marks right.

use serde_json::Value;

use crate::json::{Path, equal};
use crate::state::{Edit, EditAction};

/// The edits from `old` to `new` at `path`. With `is_flat`, types and nulls are no difference, since flat storage has none.
pub fn diff_values(path: &Path, old: Option<&Value>, new: &Value, is_flat: bool) -> Vec<Edit> {
    let whole = || vec![Edit { path: path.clone(), action: EditAction::Set(new.clone()) }];
    let remove = |path| Edit { path, action: EditAction::Remove };
    match (old, new) {
        (None, Value::Null) if is_flat => Vec::new(),
        (Some(old), new) if equal(old, new, is_flat) => Vec::new(),
        (Some(Value::Object(old)), Value::Object(new)) => {
            let gone =
                old.keys().filter(|key| !new.contains_key(*key)).map(|key| remove(path.child(key.as_str())));
            let rest = new.iter().flat_map(|(key, value)| {
                diff_values(&path.child(key.as_str()), old.get(key), value, is_flat)
            });
            gone.chain(rest).collect()
        }
        (Some(Value::Array(old)), Value::Array(new)) if old.len() == new.len() => {
            let within = |index| diff_values(&path.child(index), old.get(index), &new[index], is_flat);
            (0..old.len()).flat_map(within).collect()
        }
        (Some(Value::Array(old)), Value::Array(new)) if !new.is_empty() => {
            let mut kept = new.iter().peekable();
            let gone = (0..old.len())
                .filter(|&index| kept.next_if(|item| equal(&old[index], item, is_flat)).is_none());
            let removals = gone.map(|index| remove(path.child(index))).collect();
            if kept.peek().is_none() { removals } else { whole() }
        }
        _ => whole(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edits(old: Value, new: Value, is_flat: bool) -> Vec<(String, EditAction)> {
        let edits = diff_values(&Path::key("a"), Some(&old), &new, is_flat);
        edits.into_iter().map(|edit| (edit.path.to_string(), edit.action)).collect()
    }

    #[test]
    fn only_what_differs_is_edited() {
        assert_eq!(
            edits(json!([{"same": 1, "b": 1, "c": 1}]), json!([{"same": 1.0, "b": 2}]), false),
            [("a[0].c".into(), EditAction::Remove), ("a[0].b".into(), EditAction::Set(json!(2)))]
        );
        assert_eq!(edits(json!([1, 2, 3]), json!([1, 3]), false), [("a[1]".into(), EditAction::Remove)]);
        assert_eq!(
            edits(json!([1, 2, 3]), json!([3, 1]), false),
            [("a".into(), EditAction::Set(json!([3, 1])))]
        );
        assert_eq!(edits(json!({"n": "1"}), json!({"n": 1, "other": null}), true), []);
    }
}
