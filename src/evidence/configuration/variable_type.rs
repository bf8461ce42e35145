//! Converting a value to a variable's type, which also fills in optional attributes.

use hcl_edit::expr::{Expression, ObjectKey};
use serde_json::Value;

use crate::hcl::{Expr, Source, opaque, why_unknown};
use crate::json::{to_bool, to_number, to_text};

/// The value in the type `kind`. `None` if that cannot be told, as for a set, whose order is Terraform's own.
pub fn convert(value: Value, source: &Source, kind: &Expression) -> Option<Value> {
    if value.is_null() || why_unknown(&value).is_some() {
        return Some(value);
    }
    let part = |value, kind| convert(value, source, kind).unwrap_or_else(opaque);
    if let Some(name) = kind.as_variable() {
        return match name.as_str() {
            "string" => to_text(&value).ok().map(Value::from),
            "number" => to_number(&value).ok(),
            "bool" => to_bool(&value).ok().map(Value::from),
            _ => Some(value),
        };
    }
    let call = kind.as_func_call()?;
    match (call.name.name.as_str(), call.args.iter().next()?, value) {
        ("list", element, Value::Array(items)) => {
            Some(items.into_iter().map(|item| part(item, element)).collect())
        }
        ("map", element, Value::Object(map)) => {
            Some(map.into_iter().map(|(key, item)| (key, part(item, element))).collect())
        }
        ("object", Expression::Object(attributes), Value::Object(mut map)) => attributes
            .iter()
            .map(|(name, kind)| {
                let ObjectKey::Ident(name) = name else { return None };
                let (kind, given) = (kind.expr(), map.remove(name.as_str()));
                let Some(optional) = kind.as_func_call().filter(|call| call.name.name.as_str() == "optional")
                else {
                    return Some((name.as_str(), part(given?, kind)));
                };
                let value = match (given.filter(|given| !given.is_null()), optional.args.iter().nth(1)) {
                    (None, Some(default)) => Expr::constant(source, default).ok()?,
                    (given, _) => given.unwrap_or_default(),
                };
                Some((name.as_str(), part(value, optional.args.iter().next()?)))
            })
            .collect(),
        _ => None,
    }
}
