//! A value as the user gave it.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use crate::json::{Allowance, describe_error, equal, to_bool, to_number};
use crate::state::MOST_VALUES;

/// A value as the user gave it.
pub enum ValueArg {
    /// A text that takes the type of the value that is there.
    Text(String),

    Json(Value),
}

impl ValueArg {
    pub fn parse(text: &str, is_json: bool) -> Result<Self> {
        if !is_json {
            return Ok(ValueArg::Text(text.into()));
        }
        let invalid =
            |error| anyhow!("not valid JSON: {}; a string needs double quotes", describe_error(&error));
        Allowance::check(MOST_VALUES, text)?;
        serde_json::from_str(text).map(ValueArg::Json).map_err(invalid)
    }

    /// The value, in the type of `old`. No message repeats the text, which may be a secret.
    pub(super) fn in_place_of(&self, old: Option<&Value>) -> Result<Value> {
        let text = match self {
            ValueArg::Json(value) => return Ok(value.clone()),
            ValueArg::Text(text) => Value::from(text.as_str()),
        };
        match old {
            Some(Value::Number(_)) => {
                to_number(&text).ok().context("it holds a number; to change its type, give --json")
            }
            Some(Value::Bool(_)) => to_bool(&text)
                .ok()
                .map(Value::from)
                .context("it holds true or false; to change its type, give --json"),
            Some(Value::Array(_) | Value::Object(_)) => {
                bail!("it holds a list or a map; name a value in it, or give the whole with --json")
            }
            _ => Ok(text),
        }
    }

    pub(super) fn is(&self, stored: &Value, is_flat: bool) -> bool {
        self.in_place_of(Some(stored)).is_ok_and(|given| equal(&given, stored, is_flat))
    }
}
