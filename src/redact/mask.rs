//! What a report has in place of a value that it must not show.

use serde_json::Value;

use super::strings_in;

pub const MASK: &str = "(sensitive value)";

/// The placeholder for a value that is not known to be secret, and not known to be safe either.
pub const HIDDEN: &str = "(value hidden)";

/// The placeholder for a whole message of another program.
pub const HIDDEN_MESSAGE: &str = "(a message that may hold a secret)";

/// Whether a text is a placeholder, or has one in place of a part.
pub fn has_placeholder(text: &str) -> bool {
    text.contains(MASK) || text.contains(HIDDEN)
}

/// The mask in place of a value, unless the value is empty.
pub(super) fn mask(value: &Value, placeholder: &str) -> Value {
    let is_empty = match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        other => other.is_null(),
    };
    if is_empty { value.clone() } else { placeholder.into() }
}

/// A value with a mask wherever `model` has one. The elements of a list are all treated alike.
pub(super) fn mask_like(value: Value, model: &Value) -> Value {
    match (value, model) {
        (Value::Object(members), Value::Object(models)) => {
            let masked = |(key, member): (String, Value)| {
                let member = mask_like(member, models.get(&key).unwrap_or(&Value::Null));
                (key, member)
            };
            members.into_iter().map(masked).collect()
        }
        (Value::Array(elements), Value::Array(models)) => {
            elements.into_iter().map(|element| models.iter().fold(element, mask_like)).collect()
        }
        (value, _) if strings_in(model).iter().any(|text| text.contains(MASK)) => mask(&value, MASK),
        (value, _) => value,
    }
}
