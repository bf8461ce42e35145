//! `sensitive_attributes`: reading its paths, and keeping them on the same values through an edit.

use serde_json::{Value, json};

use super::{Edit, EditAction, dynamic};
use crate::json::{self, Path, Step};

const KEY: &str = "sensitive_attributes";

/// The path of each mark, up to its first step that is neither a name nor a position. A shorter path only masks more.
pub fn paths(instance: &Value) -> Vec<Path> {
    let step = |step: &Value| match step["value"].get("value").unwrap_or(&step["value"]) {
        Value::String(key) => Some(Step::Key(key.clone())),
        index => Some(Step::Index(index.as_u64()?.try_into().ok()?)),
    };
    let marks = instance[KEY].as_array().into_iter().flatten();
    marks.map(|mark| Path(mark.as_array().into_iter().flatten().map_while(step).collect())).collect()
}

/// Whether Terraform can read a mark.
pub fn is_path(steps: &Value) -> bool {
    let is_step = |step: &Value| match (step["type"].as_str(), &step["value"]) {
        (Some("get_attr"), name) => name.is_string(),
        (Some("index"), key) => dynamic::is_typed(key),
        _ => false,
    };
    steps.is_null() || steps.as_array().is_some_and(|steps| steps.iter().all(is_step))
}

/// The edits of the marks that go with `edits` of `attributes`.
pub fn follow(instance: &Value, attributes: &Value, edits: &[Edit]) -> Vec<json::Edit> {
    let mut result = Vec::new();
    for (number, mark) in paths(instance).iter().enumerate() {
        let at = Path::key(KEY).child(number);
        let carried = |edit: &Edit| match &edit.action {
            EditAction::MoveTo(to) if mark.starts_with(&edit.path) => {
                Some(relocated(at.get(instance)?.as_array()?, &edit.path, to))
            }
            // A block becomes a list of one.
            EditAction::Set(Value::Array(new))
                if mark.starts_with(&edit.path)
                    && *mark != edit.path
                    && matches!(&new[..], [only] if only.is_object() && Some(only) == edit.path.get(attributes)) =>
            {
                let mut steps = at.get(instance)?.as_array()?.clone();
                steps.insert(edit.path.0.len(), stored_step(&Step::Index(0), false));
                Some(steps.into())
            }
            _ => None,
        };
        if let Some(value) = edits.iter().find_map(carried) {
            result.push(json::Edit { path: at, value: Some(value) });
            continue;
        }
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

/// The edit that adds the marks that are missing. A key that follows a key is taken for a map's key.
pub fn adding(instance: &Value, wanted: &[Path]) -> Option<json::Edit> {
    let (marks, known) = (instance[KEY].as_array()?, paths(instance));
    let mark = |path: &Path| -> Value {
        let is_in_map = |depth: usize| depth > 0 && matches!(path.0[depth - 1], Step::Key(_));
        path.0.iter().enumerate().map(|(depth, step)| stored_step(step, is_in_map(depth))).collect()
    };
    let missing = wanted.iter().filter(|path| !known.iter().any(|mark| path.starts_with(mark)));
    let all: Vec<Value> = marks.iter().cloned().chain(missing.map(mark)).collect();
    (all.len() > marks.len()).then(|| json::Edit { path: Path::key(KEY), value: Some(all.into()) })
}

/// The edit that gives another instance the marks of this one, each at its `destinations`. Those may differ from its path
/// only in their positions, so that each step keeps its kind: Terraform does not take a map's key for an attribute.
pub fn carried(instance: &Value, destinations: impl Fn(&Path) -> Vec<Path>) -> Option<json::Edit> {
    let mut all = Vec::new();
    for (stored, path) in instance[KEY].as_array()?.iter().zip(paths(instance)) {
        for destination in destinations(&path) {
            let mut mark = stored.clone();
            for (depth, step) in
                destination.0.iter().enumerate().filter(|(depth, step)| path.0.get(*depth) != Some(step))
            {
                mark[depth] = stored_step(step, false);
            }
            if !all.contains(&mark) {
                all.push(mark);
            }
        }
    }
    Some(json::Edit { path: Path::key(KEY), value: Some(all.into()) })
}

fn stored_step(step: &Step, is_in_map: bool) -> Value {
    match step {
        Step::Index(index) => json!({"type": "index", "value": {"value": index, "type": "number"}}),
        Step::Key(key) if is_in_map => json!({"type": "index", "value": {"value": key, "type": "string"}}),
        Step::Key(key) => json!({"type": "get_attr", "value": key}),
    }
}

/// A mark within `from`, as one within `to`. Both lie in the same block or map.
fn relocated(mark: &[Value], from: &Path, to: &Path) -> Value {
    let shared = from.0.len() - 1;
    let step = |(depth, step)| stored_step(step, depth == shared && mark[shared]["type"] == "index");
    let middle = to.0.iter().enumerate().skip(shared).map(step);
    mark[..shared].iter().cloned().chain(middle).chain(mark[shared + 1..].iter().cloned()).collect()
}

/// The path of the marked value after the edits, or `None` if it is gone.
fn destination(mark: &Path, attributes: &Value, edits: &[Edit]) -> Option<Path> {
    let mut moved = mark.clone();
    for edit in edits {
        let depth = edit.path.0.len();
        match &edit.action {
            EditAction::Remove if mark.starts_with(&edit.path) => return None,
            EditAction::Remove if mark.starts_with(&edit.path.parent()) => {
                if let (Some(Step::Index(removed)), Some(Step::Index(marked)), Some(Step::Index(index))) =
                    (edit.path.0.last(), mark.0.get(depth - 1), moved.0.get_mut(depth - 1))
                    && removed < marked
                {
                    *index -= 1;
                }
            }
            EditAction::Set(new) | EditAction::SetTyped(new, _)
                if mark.starts_with(&edit.path) && mark.0.len() > depth =>
            {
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
