//! Whether a new value fits the type of its attribute.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{InstanceDraft, ValueArg};
use crate::json::{Path, decimal};

/// Why the provider may refuse `new` at `path`, which a state alone cannot tell. The error is for a likely slip.
pub(super) fn type_doubt(
    draft: &InstanceDraft,
    path: &Path,
    given: &ValueArg,
    new: &Value,
) -> Result<Option<String>> {
    const CHECK: &str = "--verify shows whether the provider takes it";
    let InstanceDraft { object, evidence, .. } = draft;
    let (old, schema) = (object.get(path).unwrap_or(&Value::Null), evidence.schema());
    let is_collection = |value: &Value| value.is_array() || value.is_object();
    // A key that is added to a map of strings is a string too.
    let among_strings = || {
        let siblings = path.parent().get(&object.attributes).and_then(Value::as_object);
        path.0.len() > 1
            && object.get(path).is_none()
            && siblings.is_some_and(|map| map.values().all(Value::is_string))
    };
    if let (ValueArg::Text(text), Value::Null) = (given, old) {
        ensure!(
            among_strings()
                || schema.is_some_and(|schema| schema.is_text(path))
                || !serde_json::from_str(text).is_ok_and(|json| is_collection(&json)),
            "it has no value, so VALUE would be stored as a string, although it looks like JSON. Give \
             --json for a map or a list. For a string, give it with --value-file, or with --json in double \
             quotes"
        );
    }
    if evidence.is_dynamic(path) || object.dynamic_around(path).is_some() {
        return Ok(None);
    }
    let is_whole = |value| decimal(value).ok().map(|number| number.is_integer());
    Ok(match (old, given) {
        // A schema does not tell whole numbers from others.
        _ if old.is_number() && is_whole(old) == Some(true) && is_whole(new) == Some(false) => {
            Some(format!("holds a whole number, and the new value is not one; {CHECK}"))
        }
        _ if schema.is_some() || new.is_null() => None,
        (Value::Null, ValueArg::Text(_) | ValueArg::Content(_)) if !among_strings() => Some(format!(
            "has no value, so its type is not known, and the new one is stored as a string. For another \
             type, give --json; {CHECK}"
        )),
        (Value::Null, _) => None,
        _ if is_collection(old) || is_collection(new) => (std::mem::discriminant(old)
            != std::mem::discriminant(new))
        .then(|| format!("gets a value of another type; {CHECK}")),
        _ => None,
    })
}
