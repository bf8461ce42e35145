//! The type that a new value gets, and whether it fits its attribute.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{InstanceDraft, ValueArg};
use crate::json::{Path, decimal};

/// The value that the user gave, in the type that the schema has at `path`, or else in that of the value which is there.
///
/// With `is_reviewed`, a saved plan has shown the result, so a text without a type stays the string that it was there.
pub(super) fn typed(
    draft: &InstanceDraft,
    path: &Path,
    given: &ValueArg,
    is_reviewed: bool,
) -> Result<Value> {
    let InstanceDraft { object, evidence, instance, .. } = draft;
    let old = object.get(path);
    if object.is_flat() || path.in_fields().is_some() || matches!(given, ValueArg::Json(_)) {
        return given.in_place_of(old);
    }
    let schema = evidence.schema().filter(|schema| schema.version == instance.schema_version());
    if let Some(example) = schema.and_then(|schema| schema.example_at(path)) {
        return given.in_place_of(Some(&example)).ok().context(match example {
            Value::Number(_) => "the provider's schema has a number there, and the value is not one",
            Value::Bool(_) => "the provider's schema has true or false there, and the value is neither",
            _ => "the provider's schema has a list or a map there; name a value in it, or give the whole with --json",
        });
    }
    // A key that is added to a map of strings is a string too.
    let siblings = path.parent().get(&object.attributes).and_then(Value::as_object);
    let is_among_strings =
        path.0.len() > 1 && old.is_none() && siblings.is_some_and(|map| map.values().all(Value::is_string));
    if old.is_some_and(|old| !old.is_null()) || is_among_strings || is_reviewed {
        return given.in_place_of(old);
    }
    let (why, other_way) = match schema {
        Some(schema) if schema.has(path) => ("the provider's schema allows any type there", ""),
        Some(_) => bail!("the provider's schema has no such attribute"),
        None if evidence.is_dynamic(path) => ("it may have any type", ""),
        None => {
            ("no schema tells its type", ". In an initialised working directory, the provider tells the type")
        }
    };
    bail!(
        "it has no value, and {why}. Give the value as JSON, with --json; a string then needs double quotes{other_way}"
    )
}

/// Why the provider may refuse `new` at `path`, which a state alone cannot tell.
pub(super) fn type_doubt(draft: &InstanceDraft, path: &Path, new: &Value) -> Option<String> {
    const CHECK: &str = "--verify shows whether the provider takes it";
    let InstanceDraft { object, evidence, .. } = draft;
    let old = object.get(path).unwrap_or(&Value::Null);
    if evidence.is_dynamic(path) || object.dynamic_around(path).is_some() || old.is_null() || new.is_null() {
        return None;
    }
    // A schema does not tell whole numbers from others.
    let is_whole = |value| decimal(value).ok().map(|number| number.is_integer());
    if old.is_number() && is_whole(old) == Some(true) && is_whole(new) == Some(false) {
        return Some(format!("holds a whole number, and the new value is not one; {CHECK}"));
    }
    let is_collection = |value: &Value| value.is_array() || value.is_object();
    let changes_type = (is_collection(old) || is_collection(new))
        && std::mem::discriminant(old) != std::mem::discriminant(new);
    (changes_type && evidence.schema().is_none()).then(|| format!("gets a value of another type; {CHECK}"))
}
