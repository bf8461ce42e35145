//! Dynamic values, which a state wraps as `{"value": …, "type": …}`.
//!
//! The view leaves the wrapper out, as Terraform's own paths do. An edit inside one keeps the type true.

use serde_json::{Value, json};

use super::Refusal;
use crate::json::{Edit, Path, Step};

const WRONG_TYPE: Refusal =
    Refusal::new("the result would not fit the type of the dynamic value's collection");
const LOSES_TYPES: Refusal =
    Refusal::new("it would drop the types of the dynamic values inside; edit those one by one");

/// The value and type in a wrapper.
///
/// A block can have attributes named `type` and `value` too, but Terraform sorts those, so `type` is first.
fn wrapper(stored: &Value) -> Option<(&Value, &Value)> {
    let map = stored.as_object().filter(|map| map.len() == 2)?;
    let (value, kind) = (map.get("value")?, map.get("type")?);
    let is_wrapper = match kind {
        Value::String(name) => {
            ["string", "number", "bool", "dynamic"].contains(&name.as_str()) && map.keys().next()? == "value"
        }
        _ => constructor(kind).is_some(),
    };
    is_wrapper.then_some((value, kind))
}

/// The type in a wrapper. `None` for any other value.
pub fn stored_type(stored: &Value) -> Option<&Value> {
    Some(wrapper(stored)?.1)
}

/// Splits a type such as `["list", "string"]`.
fn constructor(kind: &Value) -> Option<(&str, &Value)> {
    let name =
        kind.get(0)?.as_str().filter(|name| ["list", "set", "map", "tuple", "object"].contains(name))?;
    Some((name, kind.get(1)?))
}

/// Whether `stored` is a wrapper, in either order, whose value is of its type.
pub(super) fn is_typed(stored: &Value) -> bool {
    stored.get("value").zip(stored.get("type")).is_some_and(|(value, kind)| fits(value, kind))
}

/// A value as a state stores it under the type `kind`. Only a null of no type has no wrapper.
pub(super) fn wrap(value: &Value, kind: &Value) -> Value {
    let [mut value, mut kind] = [value.clone(), kind.clone()];
    [&mut value, &mut kind].into_iter().for_each(Value::sort_all_objects);
    if kind == "dynamic" { value } else { json!({"value": value, "type": kind}) }
}

/// The path and the type of the stored dynamic value that `path` leads to or into.
pub(super) fn around<'v>(attributes: &'v Value, path: &Path) -> Option<(Path, &'v Value)> {
    let mut stored = attributes;
    for (depth, step) in path.0.iter().enumerate() {
        stored = step.get(stored)?;
        if let Some((_, kind)) = wrapper(stored) {
            return Some((Path(path.0[..=depth].to_vec()), kind));
        }
    }
    None
}

/// The value with its keys sorted, as Terraform stores it. A wrapper keeps its order, so that it stays a wrapper.
fn sorted(mut value: Value) -> Value {
    if wrapper(&value).is_none() {
        value.sort_all_objects();
    }
    value
}

/// The value that the view will show once `value` is set at `path`.
pub(super) fn shown(attributes: &Value, path: &Path, value: Value) -> Value {
    if around(attributes, path).is_some() { value } else { unwrap(&sorted(value)) }
}

pub fn unwrap(stored: &Value) -> Value {
    match (wrapper(stored), stored) {
        (Some((value, _)), _) => value.clone(),
        (None, Value::Array(items)) => items.iter().map(unwrap).collect(),
        (None, Value::Object(map)) => map.iter().map(|(key, value)| (key.clone(), unwrap(value))).collect(),
        (None, scalar) => scalar.clone(),
    }
}

/// An edit of the view as edits of the instance that stores `attributes`.
pub(super) fn lower(attributes: &Value, Edit { path, value }: Edit) -> Result<Vec<Edit>, Refusal> {
    let (root, edit) = (Path::key("attributes"), Edit { path, value: value.map(sorted) });
    let steps = &edit.path.0;
    if let Some((holder, kind)) = around(attributes, &edit.path)
        && (holder != edit.path || edit.value.is_some())
    {
        let (at, inner) = (root.join(&holder.0), &steps[holder.0.len()..]);
        let mut edits = Vec::from_iter(retype(kind, at.child("type"), inner, edit.value.as_ref(), true)?);
        edits.push(Edit { path: at.child("value").join(inner), value: edit.value });
        return Ok(edits);
    }
    let stored = edit.path.get(attributes);
    let has_content =
        |value: &Value| value.get(0).is_some() || value.as_object().is_some_and(|map| !map.is_empty());
    if edit.value.as_ref().is_some_and(has_content) && stored.is_some_and(|old| unwrap(old) != *old) {
        return Err(LOSES_TYPES);
    }
    Ok(vec![Edit { path: root.join(steps), value: edit.value }])
}

/// The edit of the type at `at` that goes with setting or removing `steps` below it.
///
/// `is_unshared` is false below a list, set or map, whose elements share one type that one of them cannot change.
fn retype(
    kind: &Value,
    at: Path,
    steps: &[Step],
    new: Option<&Value>,
    is_unshared: bool,
) -> Result<Option<Edit>, Refusal> {
    let change =
        |path| if is_unshared { Ok(Some(Edit { path, value: new.map(type_of) })) } else { Err(WRONG_TYPE) };
    let Some((step, rest)) = steps.split_first() else {
        return if new.is_some_and(|value| fits(value, kind)) { Ok(None) } else { change(at) };
    };
    match constructor(kind).ok_or(WRONG_TYPE)? {
        ("tuple" | "object", members) => {
            let at = at.child(1).child(step.clone());
            match step.get(members) {
                Some(member) => retype(member, at, rest, new, is_unshared),
                None => change(at),
            }
        }
        _ if rest.is_empty() && new.is_none() => Ok(None),
        (_, element) => retype(element, at, rest, new, false),
    }
}

pub fn fits(value: &Value, kind: &Value) -> bool {
    match (value, constructor(kind)) {
        (Value::Null, _) => true,
        (Value::Array(items), Some(("list" | "set", element))) => {
            items.iter().all(|item| fits(item, element))
        }
        (Value::Object(map), Some(("map", element))) => map.values().all(|item| fits(item, element)),
        (Value::Array(items), Some(("tuple", Value::Array(kinds)))) => {
            items.len() == kinds.len() && items.iter().zip(kinds).all(|(item, kind)| fits(item, kind))
        }
        (Value::Object(map), Some(("object", Value::Object(kinds)))) => {
            map.len() == kinds.len()
                && map.iter().all(|(key, item)| kinds.get(key).is_some_and(|k| fits(item, k)))
        }
        _ => type_of(value) == *kind,
    }
}

/// Whether JSON tells the type of `value`. It does not for a null or a collection.
pub fn is_scalar(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Number(_) | Value::String(_))
}

/// The type that `value` has as a literal in a configuration.
pub fn type_of(value: &Value) -> Value {
    match value {
        Value::Null => json!("dynamic"),
        Value::Bool(_) => json!("bool"),
        Value::Number(_) => json!("number"),
        Value::String(_) => json!("string"),
        Value::Array(items) => json!(["tuple", Value::from_iter(items.iter().map(type_of))]),
        Value::Object(map) => {
            json!(["object", Value::from_iter(map.iter().map(|(k, v)| (k.clone(), type_of(v))))])
        }
    }
}
