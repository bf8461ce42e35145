//! Following a secret through the functions and templates that make other texts of it.

use std::collections::HashSet;

use serde_json::Value;

use super::Values;
use super::typed::{Evaluated, Typed};

/// The strings, numbers and keys of a value, as texts.
fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => members.keys().cloned().chain(members.values().flat_map(texts)).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

impl Values<'_> {
    pub(super) fn has_secret(&self, value: &Value) -> bool {
        texts(value).iter().any(|text| self.secrets.occur_in(text) || self.derived.borrow().contains(text))
    }

    /// Gives back the result of an operation. If an operand has a secret, each text that is new in it becomes one.
    pub(super) fn derive(&self, operands: &[Typed], result: Evaluated) -> Evaluated {
        if let Ok(Typed { value, .. }) = &result
            && operands.iter().any(|operand| self.has_secret(&operand.value))
        {
            let given = HashSet::<_>::from_iter(operands.iter().flat_map(|operand| texts(&operand.value)));
            self.derived.borrow_mut().extend(texts(value).into_iter().filter(|text| !given.contains(text)));
        }
        result
    }
}
