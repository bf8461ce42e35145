//! Redacted values, written as Terraform writes them.

use serde_json::Value;

use crate::base::quoted;
use crate::json::Path;
use crate::redact::{HIDDEN, MASK};

pub fn is_mask(value: &Value) -> bool {
    value == MASK || value == HIDDEN
}

/// The key of a map: `name`, or `"odd name"`.
fn key(name: &str) -> String {
    let as_path = Path::key(name).to_string();
    if as_path == name { as_path } else { quoted(name) }
}

pub fn one_line(value: &Value) -> String {
    match value {
        Value::String(text) if is_mask(value) => text.clone(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(one_line).collect::<Vec<_>>().join(", ")),
        Value::Object(map) if !map.is_empty() => {
            let members = map.iter().map(|(name, value)| format!("{} = {}", key(name), one_line(value)));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// A collection with one item on each line.
pub fn lines(value: &Value) -> Vec<String> {
    let item = |head: String, value: &Value, tail: &str| -> Vec<String> {
        let text = format!("{head}{}{tail}", lines(value).join("\n"));
        text.split('\n').map(|line| format!("  {line}")).collect()
    };
    let (open, inner, close): (_, Vec<String>, _) = match value {
        Value::Array(items) if !items.is_empty() => {
            ("[", items.iter().flat_map(|v| item(String::new(), v, ",")).collect(), "]")
        }
        Value::Object(map) if !map.is_empty() => {
            let width = map.keys().map(|name| key(name).chars().count()).max().unwrap_or(0).min(40);
            let members = map.iter().flat_map(|(name, v)| item(format!("{:width$} = ", key(name)), v, ""));
            ("{", members.collect(), "}")
        }
        _ => return vec![one_line(value)],
    };
    [open.to_owned()].into_iter().chain(inner).chain([close.to_owned()]).collect()
}
