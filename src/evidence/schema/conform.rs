//! Values that a provider cannot decode, and the conversions that lose nothing.

use serde_json::{Map, Value};

use super::Schema;
use super::value_type::{Type, walk};
use crate::json::{Path, to_number};

/// A value of a type that its provider cannot decode.
pub struct Misfit {
    pub path: Path,
    /// The type that the schema has at the path, such as "a number".
    pub wanted: &'static str,
    /// The same value in that type. `None` if it is unusable.
    pub converted: Option<Value>,
}

impl Type {
    /// The value in this scalar type, if Terraform converts it by itself.
    fn decoded(&self, value: &Value) -> Option<Value> {
        match (self.open(), value) {
            (Type::Text, Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
            (Type::Number, Value::String(text)) if text.trim() == text => to_number(value).ok(),
            (Type::Bool, Value::String(text)) => flag(text),
            _ => None,
        }
    }

    /// The value in this type at every depth, or `None` if that would lose or invent something.
    fn converted(&self, value: &Value) -> Option<Value> {
        let kind = self.open();
        let below =
            |step, item: &Value| kind.child(&step).map_or(Some(item.clone()), |kind| kind.converted(item));
        match (kind, value) {
            (Type::Any | Type::Dynamic, _) => Some(value.clone()),
            (Type::List(element) | Type::Set(element), Value::Array(items)) => {
                items.iter().map(|item| element.converted(item)).collect()
            }
            (Type::Map(_) | Type::Object(_), Value::Object(map)) => {
                map.iter().map(|(key, item)| Some((key.clone(), below(key.as_str().into(), item)?))).collect()
            }
            _ if kind.mismatch(value, false).is_none() => Some(value.clone()),
            (Type::Bool, Value::Number(number)) => flag(number.as_str()),
            (Type::Number, Value::String(text)) => kind.decoded(&text.trim().into()),
            (_, Value::Array(items)) if items.len() == 1 => kind.converted(&items[0]),
            (Type::List(element) | Type::Set(element), _) if is_one_element(value) => {
                Some(vec![element.converted(value)?].into())
            }
            _ => kind.decoded(value),
        }
    }

    /// The view of flat attributes in this type. What does not fit stays as it is.
    fn expanded(&self, value: &Value) -> Value {
        let kind = self.open();
        let below = |step, item: &Value| kind.child(&step).map_or(item.clone(), |kind| kind.expanded(item));
        match (kind, value) {
            (_, Value::Array(items)) => {
                items.iter().enumerate().map(|(i, item)| below(i.into(), item)).collect()
            }
            (_, Value::Object(map)) => {
                let mut nested = Map::new();
                if let Type::Object(members) = kind {
                    nested.extend(members.keys().map(|name| (name.clone(), Value::Null)));
                }
                nested.extend(map.iter().map(|(key, item)| (key.clone(), below(key.as_str().into(), item))));
                nested.sort_keys();
                nested.into()
            }
            _ => kind.decoded(value).unwrap_or_else(|| value.clone()),
        }
    }
}

fn flag(text: &str) -> Option<Value> {
    match text {
        "true" | "1" => Some(true.into()),
        "false" | "0" => Some(false.into()),
        _ => None,
    }
}

/// An empty value may stand for no element, and a list in text for several.
fn is_one_element(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty() && !text.trim_start().starts_with('['),
        Value::Object(map) => !map.is_empty(),
        _ => true,
    }
}

impl Schema {
    /// The values in nested `attributes` that the provider cannot decode. It does decode `"5"` as a number.
    pub fn misfits(&self, attributes: &Value) -> Vec<Misfit> {
        let mut found = Vec::new();
        walk(Some(&self.block), &Path::default(), attributes, &mut |kind, path, value| {
            let Some(kind) = kind.filter(|kind| kind.decoded(value).is_none()) else { return };
            let misfit = |wanted| Misfit { path: path.clone(), wanted, converted: kind.converted(value) };
            found.extend(kind.mismatch(value, false).map(misfit));
        });
        found
    }

    /// The nested attributes that say the same as the view of flat ones.
    pub fn expanded(&self, flat: &Value) -> Value {
        self.block.expanded(flat)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_tolerated_converted_or_unusable() {
        let strings = || json!(["list", "string"]);
        for (kind, value, expected) in [
            (json!("number"), json!("5"), "tolerated"),
            (json!("bool"), json!("false"), "tolerated"),
            (json!("string"), json!(1.5), "tolerated"),
            (json!("dynamic"), json!([1]), "tolerated"),
            (json!("bool"), json!(0), "false"),
            (json!("number"), json!(["7"]), "7"),
            (json!("string"), json!(["-"]), r#""-""#),
            (strings(), json!("a"), r#"["a"]"#),
            (json!(["set", ["object", {"n": "number"}]]), json!({"n": "1"}), r#"[{"n":1}]"#),
            (json!(["map", "string"]), json!([{"a": "b"}]), r#"{"a":"b"}"#),
            (json!("bool"), json!(2), "unusable"),
            (json!("number"), json!(""), "unusable"),
            (json!("number"), json!(true), "unusable"),
            (json!("string"), json!(["a", "b"]), "unusable"),
            (json!("string"), json!([]), "unusable"),
            (strings(), json!(""), "unusable"),
            (strings(), json!(r#"["a", "b"]"#), "unusable"),
            (strings(), json!({"a": "b"}), "unusable"),
        ] {
            let schema: Schema =
                serde_json::from_value(json!({"block": {"attributes": {"a": {"type": kind}}}})).unwrap();
            let outcome = schema.misfits(&json!({"a": value})).pop().map_or("tolerated".into(), |misfit| {
                misfit.converted.map_or("unusable".into(), |converted| converted.to_string())
            });
            assert_eq!(outcome, expected, "{value} as {kind}");
        }
    }
}
