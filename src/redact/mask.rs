//! What a report has in place of a value that it must not show.

use serde_json::Value;

pub const MASK: &str = "(sensitive value)";

/// The placeholder for a value that is not known to be secret, and not known to be safe either.
pub const HIDDEN: &str = "(value hidden)";

/// The placeholder for a whole message of another program.
pub const HIDDEN_MESSAGE: &str = "(a message that may hold a secret)";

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
