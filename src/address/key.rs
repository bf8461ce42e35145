//! The keys of instances.

use std::fmt;

use serde_json::Value;
use smol_str::SmolStr;

use crate::base::quoted;

/// The key of one instance of a resource or a module. Indexes are ordered as numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    #[default]
    None,
    Index(u64),
    Name(SmolStr),
    /// The text of a key that is neither of those, as a damaged state may have.
    Other(Box<str>),
}

impl Key {
    /// Reads an `index_key` of a state.
    pub fn from_json(key: Value) -> Self {
        match key {
            Value::String(name) => Key::Name(name.into()),
            other => other.as_u64().map_or_else(|| Key::Other(other.to_string().into()), Key::Index),
        }
    }

    /// Reads `[0]` or `["a"]`.
    pub(super) fn parse(step: &str) -> Option<Self> {
        let text = step.strip_prefix('[')?.strip_suffix(']')?;
        Some(match serde_json::from_str(text) {
            Ok(Value::String(name)) => Key::Name(name.replace("$${", "${").replace("%%{", "%{").into()),
            Ok(other) => Key::from_json(other),
            Err(_) => Key::Other(text.into()),
        })
    }

    /// The value of `count.index` or `each.key`.
    pub fn to_value(&self) -> Option<Value> {
        match self {
            Key::Index(index) => Some((*index).into()),
            Key::Name(name) => Some(name.as_str().into()),
            Key::None | Key::Other(_) => None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::None => Ok(()),
            Key::Index(index) => write!(f, "[{index}]"),
            Key::Name(name) => write!(f, "[{}]", quoted(name).replace("${", "$${").replace("%{", "%%{")),
            Key::Other(text) => write!(f, "[{text}]"),
        }
    }
}
