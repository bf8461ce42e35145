//! The format of tfmigrate's history.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::ser::PrettyFormatter;

use crate::base::{Limit, decode};
use crate::json::describe_error;

/// The files that have been applied.
#[derive(Serialize, Deserialize)]
pub struct Records {
    version: u64,
    /// By the path of each file within `migration_dir`.
    records: Option<BTreeMap<String, Record>>,
}

/// One file that has been applied.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    /// As it is written, so that a record of tfmigrate keeps its time zone.
    pub applied_at: String,
}

impl Record {
    pub fn time(&self) -> Option<Timestamp> {
        self.applied_at.parse().ok()
    }
}

impl Records {
    /// No bytes are a new history.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Limit::SOURCE.check(bytes.len())?;
        if bytes.is_empty() {
            return Ok(Records { version: 1, records: Some(BTreeMap::new()) });
        }
        let records: Records = serde_json::from_str(&decode(bytes)?)
            .map_err(|error| anyhow!("it is damaged: {}", describe_error(&error)))?;
        ensure!(records.version == 1, "it has version {}, and only version 1 is known", records.version);
        Ok(records)
    }

    pub fn get(&self, file: &str) -> Option<&Record> {
        self.records.as_ref()?.get(file)
    }

    pub fn insert(&mut self, file: String, record: Record) {
        self.records.get_or_insert_default().insert(file, record);
    }

    /// In tfmigrate's layout.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut writer =
            serde_json::Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
        self.serialize(&mut writer)?;
        Ok(writer.into_inner())
    }
}
