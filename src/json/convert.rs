//! Terraform's conversions between types, and its equality.

use std::borrow::Cow;

use bigdecimal::BigDecimal;
use serde_json::{Map, Value};

/// The message of a failed conversion. Being static, it cannot hold a value.
pub type StaticError = &'static str;

/// The bound on digits and exponent, so that `1e999999999 + 1` is an error and not a gigabyte of zeros.
const MAX_DIGITS: usize = 1000;

pub fn to_text(value: &Value) -> Result<Cow<'_, str>, StaticError> {
    match value {
        Value::String(text) => Ok(text.into()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string().into()),
        Value::Null => Err("a string is required, and this is null"),
        _ => Err("a string is required, and this is a collection"),
    }
}

pub fn to_bool(value: &Value) -> Result<bool, StaticError> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok()).ok_or("true or false is required")
}

pub fn from_decimal(number: &BigDecimal) -> Result<Value, StaticError> {
    serde_json::from_str(&number.normalized().to_plain_string()).map_err(|_| "the result is not a number")
}

pub fn to_number(value: &Value) -> Result<Value, StaticError> {
    if value.is_number() { Ok(value.clone()) } else { from_decimal(&decimal(value)?) }
}

/// The value of a number literal. It keeps its text, unless JSON does not allow it, as with `007`.
pub fn number_literal(text: &str) -> Result<Value, StaticError> {
    text.parse().map(Value::Number).or_else(|_| to_number(&text.into()))
}

pub fn to_index(value: &Value) -> Result<usize, StaticError> {
    let index = from_decimal(&decimal(value)?)?.as_u64().and_then(|index| index.try_into().ok());
    index.ok_or("a whole number that is not negative is required")
}

pub fn list(value: &Value) -> Result<&Vec<Value>, StaticError> {
    value.as_array().ok_or("a list is required")
}

pub fn map(value: &Value) -> Result<&Map<String, Value>, StaticError> {
    value.as_object().ok_or("a map is required")
}

/// A map's members in key order, which is how Terraform walks one.
pub fn sorted(map: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut members: Vec<_> = map.iter().collect();
    members.sort_by_key(|(key, _)| *key);
    members
}

/// The keys and the values that a `for` visits. `None` for anything but a list or a map.
pub fn for_entries(collection: &Value) -> Option<Vec<(Value, &Value)>> {
    match collection {
        Value::Array(items) => Some((0..).map(Value::from).zip(items).collect()),
        Value::Object(map) => {
            Some(sorted(map).into_iter().map(|(key, item)| (key.as_str().into(), item)).collect())
        }
        _ => None,
    }
}

/// Like [`equal`], where finding out whether values are untyped has a cost.
pub fn equal_if(a: &Value, b: &Value, is_untyped: &dyn Fn() -> bool) -> bool {
    equal(a, b, false) || (equal(a, b, true) && is_untyped())
}

/// Terraform's equality. With `untyped`, as for flat attributes, a string equals the number or bool that it spells.
pub fn equal(a: &Value, b: &Value, untyped: bool) -> bool {
    let same_number = || decimal(a).is_ok_and(|a| decimal(b).is_ok_and(|b| a == b));
    match (a, b) {
        (Value::Number(_), Value::Number(_)) => a == b || same_number(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b, untyped))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b, untyped)))
        }
        (Value::String(_), Value::Number(_)) | (Value::Number(_), Value::String(_)) => {
            untyped && same_number()
        }
        (Value::String(_), Value::Bool(_)) | (Value::Bool(_), Value::String(_)) => {
            untyped && to_bool(a) == to_bool(b)
        }
        _ => a == b,
    }
}

pub fn decimal(value: &Value) -> Result<BigDecimal, StaticError> {
    let text = match value {
        Value::Number(number) => number.as_str(),
        Value::String(text) if !text.contains('_') => text,
        _ => return Err("a number is required"),
    };
    let too_large = "the number has too many digits";
    if text.len() > MAX_DIGITS {
        return Err(too_large);
    }
    let number: BigDecimal = text.parse().map_err(|_| "a number is required")?;
    if number.fractional_digit_count().unsigned_abs() > MAX_DIGITS as u64 {
        Err(too_large)
    } else {
        Ok(number)
    }
}
