//! What the fuzzer runs on the decoders of a provider's answers.

use bytes::Bytes;
use prost::Message;

use super::answers::{attributes, first_error, unframed};
use super::messages::{DynamicValue, IdentitySchemaAnswer, ObjectAnswer, SchemaAnswer};
use super::process::Handshake;
use super::schema_text::schema_text;
use crate::evidence::ProviderSchema;
use crate::json::Node;

/// Takes any bytes for each kind of answer, for the fuzzer. What is decoded must be something that a state can store.
pub fn decode_every_way(bytes: &[u8]) {
    _ = Handshake::parse(&String::from_utf8_lossy(bytes));
    _ = unframed::<ObjectAnswer>(Bytes::copy_from_slice(bytes));
    let answer = ObjectAnswer::decode(bytes).unwrap_or_default();
    _ = first_error(&answer.diagnostics);
    for value in [answer.attributes, Some(DynamicValue { msgpack: bytes.into(), json: Vec::new() })] {
        if let Ok(attributes) = attributes(value.as_ref()) {
            assert!(attributes.is_object() && Node::parse(&attributes.to_string()).is_ok());
        }
    }
    let (schema, identities) = (SchemaAnswer::decode(bytes), IdentitySchemaAnswer::decode(bytes));
    if let Ok(text) = schema_text("a/b", &schema.unwrap_or_default(), &identities.unwrap_or_default()) {
        _ = ProviderSchema::parse(&text);
    }
}
