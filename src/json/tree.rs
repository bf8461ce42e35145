//! Going through a decoded value.

use serde_json::Value;

use super::Step;

/// The elements of a list or the values of a map. A scalar has none.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

/// The [`items`] of a value, each with the step that leads to it.
pub fn items_with_steps(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let elements = (0..).map(Step::Index).zip(value.as_array().into_iter().flatten());
    elements.chain(value.as_object().into_iter().flatten().map(|(key, item)| (key.as_str().into(), item)))
}
