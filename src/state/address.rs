//! Addresses of instances.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::quoted;
use crate::json::{Path, Step};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    #[serde(rename = "address")]
    pub instance: String,
    /// The key of a deposed object, or its position in a state of version 1 to 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deposed: Option<String>,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.instance)?;
        self.deposed.iter().try_for_each(|key| write!(f, " (deposed object {key})"))
    }
}

pub(super) fn index_text(key: Option<&Value>) -> String {
    match key {
        None => String::new(),
        Some(Value::String(key)) => format!("[{}]", quoted(key).replace("${", "$${").replace("%{", "%%{")),
        Some(number) => format!("[{number}]"),
    }
}

/// The name and the instance key of each call in `module.a["x"].module.b`.
pub fn module_steps(address: &str) -> Option<Vec<(String, Option<Value>)>> {
    let (mut calls, mut start) = (Vec::new(), 0);
    let dots: Vec<usize> = step_ends(address).filter(|end| address[*end..].starts_with('.')).collect();
    for end in dots.into_iter().skip(1).step_by(2).chain((!address.is_empty()).then_some(address.len())) {
        let call = Path::parse(address[start..end].strip_prefix("module.")?).ok()?;
        calls.push(match &call.0[..] {
            [Step::Key(name)] => (name.clone(), None),
            [Step::Key(name), Step::Index(index)] => (name.clone(), Some((*index).into())),
            [Step::Key(name), Step::Key(key)] => {
                (name.clone(), Some(key.replace("$${", "${").replace("%%{", "%{").into()))
            }
            _ => return None,
        });
        start = end + 1;
    }
    Some(calls)
}

/// `module.a.b.c` for `module.a["x"].b.c[0]`.
pub fn without_keys(address: &str) -> String {
    steps(address).filter(|step| !step.starts_with('[')).collect()
}

/// The address of an instance without its own key.
pub fn resource_of(address: &str) -> &str {
    let last = step_ends(address).last().filter(|start| address[*start..].starts_with('['));
    &address[..last.unwrap_or(address.len())]
}

/// `a`, `.b` and `["c.d"]` for `a.b["c.d"]`.
pub fn steps(address: &str) -> impl Iterator<Item = &str> {
    let ends = step_ends(address).chain([address.len()]);
    ends.scan(0, |start, end| Some(&address[std::mem::replace(start, end)..end]))
}

/// The offsets of the dots and opening brackets that stand outside quotes.
pub(super) fn step_ends(address: &str) -> impl Iterator<Item = usize> {
    let (mut in_quotes, mut escaped) = (false, false);
    address.char_indices().filter_map(move |(offset, c)| {
        in_quotes ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        (!in_quotes && matches!(c, '.' | '[')).then_some(offset)
    })
}
