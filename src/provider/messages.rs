//! The protocol's messages, with only the fields that we use. Versions 5 and 6 have the same numbers for them.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

/// A value in one of two encodings.
#[derive(Message)]
pub struct DynamicValue {
    #[prost(bytes, tag = "1")]
    pub msgpack: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub json: Vec<u8>,
}

/// An error or a warning. Its texts may quote secrets.
#[derive(Message)]
pub struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(bytes, tag = "2")]
    pub summary: Vec<u8>,
    #[prost(bytes, tag = "3")]
    pub detail: Vec<u8>,
}

impl Diagnostic {
    pub const ERROR: i32 = 1;
}

/// Attributes as a state stores them: nested or flat.
#[derive(Message)]
pub struct RawState {
    #[prost(bytes, tag = "1")]
    pub json: Vec<u8>,
    #[prost(btree_map = "string, string", tag = "2")]
    pub flat: BTreeMap<String, String>,
}

/// The request to read the attributes of an entry, or its identity.
#[derive(Message)]
pub struct UpgradeRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(uint64, tag = "2")]
    pub version: u64,
    #[prost(message, optional, tag = "3")]
    pub stored: Option<RawState>,
}

/// The request to give an entry another type.
#[derive(Message)]
pub struct MoveRequest {
    #[prost(string, tag = "1")]
    pub provider: String,
    #[prost(string, tag = "2")]
    pub type_name: String,
    #[prost(uint64, tag = "3")]
    pub version: u64,
    #[prost(message, optional, tag = "4")]
    pub stored: Option<RawState>,
    #[prost(string, tag = "5")]
    pub new_type: String,
    #[prost(bytes, tag = "6")]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = "7")]
    pub identity: Option<RawState>,
    #[prost(uint64, tag = "8")]
    pub identity_version: u64,
}

/// The answer to an upgrade of attributes, or to a move. Only a move has `private`.
#[derive(Message)]
pub struct ObjectAnswer {
    #[prost(message, optional, tag = "1")]
    pub attributes: Option<DynamicValue>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes, tag = "3")]
    pub private: Vec<u8>,
}

/// The answer to an upgrade of an identity.
#[derive(Message)]
pub struct IdentityAnswer {
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

/// The answer with the schemas. Each stays encoded until its turn comes, since together they take much memory.
#[derive(Message)]
pub struct SchemaAnswer {
    #[prost(btree_map = "string, bytes", tag = "2")]
    pub resources: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = "3")]
    pub data_sources: BTreeMap<String, Vec<u8>>,
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, optional, tag = "6")]
    pub capabilities: Option<Capabilities>,
}

/// What a provider can do beyond the first version of its protocol.
#[derive(Message)]
pub struct Capabilities {
    #[prost(bool, tag = "3")]
    pub moves: bool,
}

/// The answer with the schemas of identities.
#[derive(Message)]
pub struct IdentitySchemaAnswer {
    #[prost(btree_map = "string, message", tag = "1")]
    pub identities: BTreeMap<String, IdentitySchema>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

/// The schema of one type's identity.
#[derive(PartialEq, Message)]
pub struct IdentitySchema {
    #[prost(uint64, tag = "1")]
    pub version: u64,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<IdentityAttribute>,
}

/// One attribute of an identity.
#[derive(PartialEq, Message)]
pub struct IdentityAttribute {
    #[prost(string, tag = "1")]
    pub name: String,
    /// The type, in JSON.
    #[prost(bytes, tag = "2")]
    pub kind: Vec<u8>,
    #[prost(bool, tag = "3")]
    pub is_required: bool,
}

/// The schema of one type.
#[derive(Message)]
pub struct TypeSchema {
    #[prost(uint64, tag = "1")]
    pub version: u64,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
}

/// The body of a type, or of a block in it. Its attributes stay encoded, since they differ between the versions.
#[derive(Message)]
pub struct Block {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub attributes: Vec<Bytes>,
    #[prost(message, repeated, tag = "3")]
    pub blocks: Vec<NestedBlock>,
}

/// A block within another.
#[derive(Message)]
pub struct NestedBlock {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

/// What an attribute has in both versions.
#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    /// The type, in JSON. It is empty if the attribute has nested attributes.
    #[prost(bytes, tag = "2")]
    pub kind: Vec<u8>,
    #[prost(bool, tag = "7")]
    pub is_sensitive: bool,
}

/// An attribute without a type, which only version 6 has. Version 5 uses this field's number for a flag.
#[derive(Message)]
pub struct NestingAttribute {
    #[prost(message, optional, tag = "10")]
    pub nested: Option<NestedAttributes>,
}

/// The attributes within an attribute.
#[derive(Message)]
pub struct NestedAttributes {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub attributes: Vec<Bytes>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}
