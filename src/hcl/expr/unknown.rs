//! Values that the evidence cannot tell. Reading one fails with [`EvalError::Unknown`], which `try` does not hide.

use serde_json::{Value, json};

use super::EvalError;
use crate::json::items;

/// The key that marks an unknown value. No attribute can have this name.
const KEY: &str = "\0unknown";

/// An unknown value. `reason` says why it is unknown, and what would tell.
pub fn unknown(reason: impl Into<String>) -> Value {
    json!({KEY: reason.into()})
}

pub fn why_unknown(value: &Value) -> Option<&str> {
    value.get(KEY)?.as_str()
}

pub(super) fn known(value: &Value) -> Result<(), EvalError> {
    why_unknown(value).map_or(Ok(()), |reason| Err(EvalError::Unknown(reason.to_owned())))
}

pub fn wholly_known(value: &Value) -> Result<(), EvalError> {
    known(value)?;
    items(value).try_for_each(wholly_known)
}

/// A value that is unknown because it depends on more than literals and variables.
pub fn opaque() -> Value {
    unknown("a value that cannot be worked out from the configuration decides it")
}
