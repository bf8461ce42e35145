//! Decoding what a provider answers. No error here quotes the answer, which may hold secrets.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use prost::Message;
use rmpv::ValueRef;
use serde_json::{Map, Number, Value};

use super::messages::{Diagnostic, DynamicValue};

/// How deep the values of an answer may lie, as rmpv counts that: twice for each list or map.
const DEEPEST: usize = 256;

/// The one message in the body of an answer.
pub fn unframed<M: Message + Default>(body: Bytes) -> Result<M> {
    let Some(([0, length @ ..], message)) = body.split_first_chunk::<5>() else { bail!("it is no message") };
    ensure!(u32::from_be_bytes(*length) as usize == message.len(), "it has another length than it claims");
    M::decode(body.slice(5..)).map_err(|_| anyhow!("it is not the message that was asked for"))
}

/// The summary and the detail of the first error, if there is one.
pub fn first_error(diagnostics: &[Diagnostic]) -> Option<String> {
    let error = diagnostics.iter().find(|diagnostic| diagnostic.severity == Diagnostic::ERROR)?;
    let [summary, detail] = [&error.summary, &error.detail].map(|text| String::from_utf8_lossy(text));
    Some(if detail.is_empty() {
        summary.into()
    } else {
        format!("{}: {detail}", summary.trim_end_matches('.'))
    })
}

/// The attributes in an answer, as a state stores them. A number that MessagePack cannot hold is a string.
pub fn attributes(value: Option<&DynamicValue>) -> Result<Value> {
    let DynamicValue { msgpack, json } = value.context("it has no attributes")?;
    let attributes = if msgpack.is_empty() {
        serde_json::from_slice(json).ok().context("its attributes are not JSON")?
    } else {
        let mut rest = &msgpack[..];
        let packed = rmpv::decode::read_value_ref_with_max_depth(&mut rest, DEEPEST).ok();
        unpacked(packed.filter(|_| rest.is_empty()).context("its attributes are not MessagePack")?)?
    };
    ensure!(matches!(attributes, Value::Object(_)), "its attributes are no object");
    Ok(attributes)
}

fn unpacked(packed: ValueRef) -> Result<Value> {
    let number = |float: f64| Number::from_f64(float).map(Value::from).context("a number is not finite");
    Ok(match packed {
        ValueRef::Nil => Value::Null,
        ValueRef::Boolean(flag) => flag.into(),
        ValueRef::Integer(whole) => whole.as_i64().map_or_else(|| whole.as_u64().into(), Value::from),
        ValueRef::F32(float) => number(float.into())?,
        ValueRef::F64(float) => number(float)?,
        ValueRef::String(text) => text.into_str().context("a string is not UTF-8")?.into(),
        ValueRef::Array(mut items) => match items[..] {
            // Only a dynamic value has bytes in it. They are its type.
            [ValueRef::Binary(kind), _] => {
                let kind = serde_json::from_slice(kind).ok().context("a type is not JSON")?;
                Value::from_iter([("value", unpacked(items.remove(1))?), ("type", kind)])
            }
            _ => items.into_iter().map(unpacked).collect::<Result<_>>()?,
        },
        ValueRef::Map(pairs) => {
            let mut map = Map::new();
            for (key, item) in pairs {
                let Value::String(key) = unpacked(key)? else { bail!("a key is no string") };
                map.insert(key, unpacked(item)?);
            }
            map.into()
        }
        ValueRef::Binary(_) | ValueRef::Ext(..) => bail!("a value is one that no state can hold"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn decoded(msgpack: &[u8]) -> Result<Value> {
        attributes(Some(&DynamicValue { msgpack: msgpack.into(), json: Vec::new() }))
    }

    #[test]
    fn a_dynamic_value_keeps_its_type() {
        let packed = b"\x82\xa1a\x92\xc4\x08\"number\"\xd0\xfb\xa1b\x92\xc0\xcb\x3f\xf8\0\0\0\0\0\0";
        assert_eq!(decoded(packed).unwrap(), json!({"a": {"value": -5, "type": "number"}, "b": [null, 1.5]}));
    }

    #[test]
    fn what_no_state_can_hold_is_refused() {
        let deep = [&b"\x81\xa1a"[..], &[0x91; 5000], b"\xc0"].concat();
        let unknown = b"\x81\xa1a\xd4\0\0";
        for packed in
            [&b"\xc0"[..], b"\x81\x01\x01", b"\x80\x80", b"\x81\xa1a\xdd\xff\xff\xff\xff", unknown, &deep]
        {
            assert!(decoded(packed).is_err(), "{packed:?}");
        }
    }
}
