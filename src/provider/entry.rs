//! The parts of an entry as a provider gets them, and the attributes that it gives back.

use serde_json::Value;

use super::answers::attributes;
use super::messages::{ObjectAnswer, RawState};
use crate::evidence::Schema;
use crate::json::Node;
use crate::state::Instance;

/// The attributes of an entry as they are stored. `None` if it has none that could be sent.
pub fn stored(entry: Instance) -> Option<RawState> {
    let nested = entry.member("attributes").filter(|nested| !nested.is_null() && !entry.resource.is_legacy);
    if let Some(nested) = nested {
        return Some(RawState { json: nested.text().into(), ..RawState::default() });
    }
    let name = if entry.resource.is_legacy { "attributes" } else { "attributes_flat" };
    Some(RawState { flat: entry.member(name)?.decode().ok()?, ..RawState::default() })
}

/// The identity of an entry, if it has one, and the version of that.
pub fn identity(entry: Instance<'_>) -> (Option<Node<'_>>, u64) {
    let version = entry.member("identity_schema_version").and_then(|version| version.decode().ok());
    (entry.member("identity").filter(|identity| !identity.is_null()), version.unwrap_or(0))
}

/// The attributes in an answer, if they are of the type's schema.
pub fn fitting(answer: &ObjectAnswer, schema: &Schema) -> Result<Value, String> {
    let unusable = |why: String| format!("the provider's answer is unusable: {why}");
    let attributes = attributes(answer.attributes.as_ref()).map_err(|error| unusable(error.to_string()))?;
    if schema.misfits(&attributes).is_empty() && schema.keys_outside(&attributes).is_empty() {
        Ok(attributes)
    } else {
        Err(unusable("it does not fit the provider's own schema".into()))
    }
}
