//! A provider's answers about its schema, as the text that `terraform providers schema -json` would print.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use prost::Message;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::messages::{
    Attribute, Block, IdentitySchema, IdentitySchemaAnswer, NestingAttribute, SchemaAnswer, TypeSchema,
};

/// How deep attributes may lie within attributes.
const DEEPEST: usize = 32;

/// The text of the schema, without descriptions.
pub fn schema_text(source: &str, answer: &SchemaAnswer, identities: &IdentitySchemaAnswer) -> Result<String> {
    let identities =
        identities.identities.iter().map(|(name, schema)| Ok((name, to_raw_value(&identity(schema)?)?)));
    let provider = BTreeMap::from([
        ("resource_schemas", types(&answer.resources)?),
        ("data_source_schemas", types(&answer.data_sources)?),
        ("resource_identity_schemas", identities.collect::<Result<_>>()?),
    ]);
    Ok(serde_json::to_string(&BTreeMap::from([("provider_schemas", BTreeMap::from([(source, provider)]))]))?)
}

/// Each type becomes text at once, since the trees of all would take ten times the memory.
fn types(all: &BTreeMap<String, Vec<u8>>) -> Result<BTreeMap<&String, Box<RawValue>>> {
    let text = |encoded: &[u8]| {
        let TypeSchema { version, block: body } = TypeSchema::decode(encoded)?;
        let schema =
            Value::from_iter([("version", version.into()), ("block", block(body.unwrap_or_default())?)]);
        anyhow::Ok(to_raw_value(&schema)?)
    };
    all.iter().map(|(name, encoded)| Ok((name, text(encoded)?))).collect()
}

fn nesting_mode(number: i32) -> Result<Value> {
    let modes = [(1, "single"), (2, "list"), (3, "set"), (4, "map"), (5, "group")];
    Ok(modes.iter().find(|(known, _)| *known == number).context("a kind of nesting is unknown")?.1.into())
}

fn block(body: Block) -> Result<Value> {
    let mut blocks = Map::new();
    for nested in body.blocks {
        let members = [
            ("nesting_mode", nesting_mode(nested.nesting)?),
            ("block", block(nested.block.unwrap_or_default())?),
        ];
        blocks.insert(nested.name, Value::from_iter(members));
    }
    let mut members = vec![("attributes", attributes(body.attributes, 0)?)];
    if !blocks.is_empty() {
        members.push(("block_types", blocks.into()));
    }
    Ok(Value::from_iter(members))
}

fn attributes(all: Vec<Bytes>, depth: usize) -> Result<Value> {
    ensure!(depth <= DEEPEST, "its attributes are nested too deeply");
    let mut described = Map::new();
    for encoded in all {
        let Attribute { name, kind, is_sensitive } = Attribute::decode(encoded.clone())?;
        let mut members = if kind.is_empty() {
            let nested = NestingAttribute::decode(encoded)?.nested.context("an attribute has no type")?;
            let inner = [
                ("nesting_mode", nesting_mode(nested.nesting)?),
                ("attributes", attributes(nested.attributes, depth + 1)?),
            ];
            vec![("nested_type", Value::from_iter(inner))]
        } else {
            vec![("type", serde_json::from_slice(&kind)?)]
        };
        if is_sensitive {
            members.push(("sensitive", true.into()));
        }
        described.insert(name, Value::from_iter(members));
    }
    Ok(described.into())
}

fn identity(schema: &IdentitySchema) -> Result<Value> {
    let mut attributes = Map::new();
    for attribute in &schema.attributes {
        let kind: Value = serde_json::from_slice(&attribute.kind)?;
        attributes.insert(
            attribute.name.clone(),
            json!({"type": kind, "required_for_import": attribute.is_required}),
        );
    }
    Ok(json!({"version": schema.version, "attributes": attributes}))
}
