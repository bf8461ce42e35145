//! The keys of instances.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use smol_str::SmolStr;

use super::steps::steps;
use crate::base::{pattern, quoted};

/// The key of one instance of a resource or a module. Indexes are ordered as numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    #[default]
    None,
    Index(u64),
    Name(SmolStr),
    /// The text of a key that is neither an index nor a name, as a damaged state may have.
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
    pub fn parse(step: &str) -> Option<Self> {
        let text = step.strip_prefix('[')?.strip_suffix(']')?;
        Some(match serde_json::from_str(&without_long_escapes(text)) {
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
            Key::Name(name) => {
                write!(f, "[{}]", escape_unprintable(&quoted(name)).replace("${", "$${").replace("%{", "%%{"))
            }
            Key::Other(text) => write!(f, "[{text}]"),
        }
    }
}

/// The text of an address with each key as Terraform spells it, so that two spellings of one key are equal.
pub fn respelled(address: &str) -> Cow<'_, str> {
    if address.is_ascii() && !address.contains('\\') {
        return address.into();
    }
    let respell = |step: &str| match Key::parse(step) {
        Some(key @ Key::Name(_)) => key.to_string(),
        _ => step.to_owned(),
    };
    steps(address).map(respell).collect()
}

/// Escapes what Terraform escapes in a key: all but letters, marks, numbers, punctuation, symbols and the plain space.
pub(super) fn escape_unprintable(text: &str) -> Cow<'_, str> {
    static UNPRINTABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[^\pL\pM\pN\pP\pS ]"));
    if text.is_ascii() {
        return text.into();
    }
    let escape = |c: char| match u32::from(c) {
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    UNPRINTABLE.replace_all(text, |found: &Captures| String::from_iter(found[0].chars().map(escape)))
}

/// Decodes each `\U0001f600`, which is the one escape of HCL that JSON lacks.
fn without_long_escapes(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\\\|\\U([0-9a-fA-F]{8})"));
    if !text.contains("\\U") {
        return text.into();
    }
    ESCAPE.replace_all(text, |found: &Captures| {
        let c =
            found.get(1).and_then(|digits| char::from_u32(u32::from_str_radix(digits.as_str(), 16).ok()?));
        let Some(c) = c else { return found[0].to_owned() };
        let json = Value::from(c.to_string()).to_string();
        json[1..json.len() - 1].to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_spelled_as_terraform_spells_it_and_reads_back() {
        for (name, spelled) in [
            ("nb\u{a0}sp", r#"["nb\u00a0sp"]"#),
            ("flag\u{e0067}", r#"["flag\U000e0067"]"#),
            ("soft\u{ad}\u{200d}\u{e000}", r#"["soft\u00ad\u200d\ue000"]"#),
            ("é 日本 😀", r#"["é 日本 😀"]"#),
            (r"\U000e0067", r#"["\\U000e0067"]"#),
        ] {
            let key = Key::Name(name.into());
            assert_eq!((key.to_string().as_str(), Key::parse(spelled)), (spelled, Some(key)));
        }
    }
}
