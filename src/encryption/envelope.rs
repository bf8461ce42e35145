//! The JSON in which OpenTofu stores an encrypted state.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::base::{decode, decode_damaged};
use crate::json::describe_error;
use crate::state::State;

const VERSION: &str = "v0";

/// The key that OpenTofu writes before the long ciphertext.
const SIGN: &[u8] = b"\"encrypted_data\":";
/// How far from the start that key is looked for.
const START: usize = 1 << 16;

/// What each key provider needs to make its key again, in base64, under the provider's address or its alias.
pub type Meta = BTreeMap<String, String>;

/// An encrypted state, or another text that is encrypted in the same way.
#[derive(Debug, Default, PartialEq)]
pub struct Envelope {
    /// The state's serial and lineage, which are in the clear. OpenTofu refuses them if they are not those inside.
    pub serial: Option<u64>,
    pub lineage: Option<String>,
    pub meta: Meta,
    pub data: Vec<u8>,
}

/// An [`Envelope`] as it is stored.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    serial: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
    meta: Option<Meta>,
    #[serde(borrow)]
    encrypted_data: Cow<'a, str>,
    encryption_version: String,
}

impl Envelope {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = decode(bytes)?;
        let stored: Stored = serde_json::from_str(&text).map_err(|error| anyhow!(describe_error(&error)))?;
        ensure!(
            stored.encryption_version == VERSION,
            "its `encryption_version` is not {VERSION}, which is the only one that this release knows"
        );
        let data =
            STANDARD.decode(&*stored.encrypted_data).ok().context("its `encrypted_data` is not base64")?;
        Ok(Envelope {
            serial: stored.serial,
            lineage: stored.lineage,
            meta: stored.meta.unwrap_or_default(),
            data,
        })
    }

    pub fn into_text(self) -> Result<String> {
        let Envelope { serial, lineage, meta, data } = self;
        let encrypted_data = STANDARD.encode(data).into();
        let stored =
            Stored { serial, lineage, meta: Some(meta), encrypted_data, encryption_version: VERSION.into() };
        Ok(serde_json::to_string(&stored)?)
    }
}

/// Whether these bytes, which may be only the start of a state, are those of an encrypted one.
pub fn looks_encrypted(bytes: &[u8]) -> bool {
    let start = decode_damaged(&bytes[..bytes.len().min(START)]);
    // A resource or an output may have an attribute of that name.
    let is_in_state = |before: &str| {
        ["\"resources\":", "\"outputs\":", "\"pieces\":"].iter().any(|key| before.contains(key))
    };
    memchr::memmem::find(start.as_bytes(), SIGN).is_some_and(|at| !is_in_state(&start[..at]))
}

/// Whether a state is encrypted, even if it is damaged.
pub fn is_encrypted(bytes: &[u8]) -> bool {
    looks_encrypted(bytes) && !State::decode(bytes).is_ok_and(|text| State::parse(&text).is_ok())
}
