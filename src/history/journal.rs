//! A journal entry: what one write did. It names paths and checksums, and holds no value.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::json::stored;
use crate::migration::{About, Revision};
use crate::redact::Change;
use crate::report::Finding;
use crate::state::Address;

pub const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub format_version: u64,
    /// Also the name of the backup.
    pub id: String,
    pub time: Timestamp,
    pub who: String,
    pub tool_version: String,
    pub status: EntryStatus,
    pub state: String,
    /// The backup came from `state pull`, and so can go back only through `state push`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pulled: bool,
    /// The server refused the write, and the state read back unchanged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    pub before_sha256: String,
    pub after_sha256: String,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryStatus {
    /// Recorded before the write. If it stays so, the run was cut short, before or after writing.
    Started,
    Written,
    /// One of a later release. It is taken for a write that may have happened.
    #[serde(untagged)]
    Other(String),
}

impl Entry {
    pub fn parse(text: &str) -> Result<Self> {
        match stored::format_version(text)? {
            1 => stored::read_known_parts(text),
            other => Err(stored::unknown_version(other)),
        }
    }
}

/// The part that the command supplies.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub operation: Operation,
    pub lineage: Option<String>,
    /// `None` if the file was not a readable state.
    pub before_serial: Option<u64>,
    pub after_serial: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<String>,
    #[serde(default)]
    pub patches: Vec<Patched>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Apply,
    Restore,
    Adopt,
    Set,
    Unset,
    /// One of a later release, which may share our backups.
    #[serde(untagged)]
    Other(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Patched {
    /// Absent in a restore and in a one-off edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub migration: Option<Revision>,
    #[serde(flatten)]
    pub address: Address,
    /// The address as reports show it, if it has a key that could be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub masked_address: Option<String>,
    #[serde(default)]
    pub paths: Vec<String>,
    /// Those of `paths` whose values were masked, so that a restore masks them too.
    #[serde(default)]
    pub sensitive_paths: Vec<String>,
}

impl Patched {
    pub fn new(address: &Address, shown: &Address, changes: &[Change]) -> Self {
        Patched {
            migration: None,
            address: address.clone(),
            masked_address: shown.instance.contains("[\"").then(|| shown.instance.clone()),
            paths: changes.iter().map(Change::place).collect(),
            sensitive_paths: changes.iter().filter(|change| change.sensitive).map(Change::place).collect(),
        }
    }
}

impl Record {
    pub fn of_patch<'f>(
        lineage: Option<String>,
        serial: u64,
        findings: impl Iterator<Item = &'f Finding>,
        migrations: &[About],
    ) -> Self {
        let patched = |finding: &Finding| Patched {
            migration: migrations.iter().find(|about| about.id == finding.migration).map(Revision::from),
            ..Patched::new(finding.exact_address(), &finding.address, &finding.changes)
        };
        let findings: Vec<&Finding> = findings.collect();
        let one_off = findings.first().filter(|_| migrations.is_empty());
        Record {
            operation: one_off
                .and_then(|edit| serde_json::from_value(edit.migration.as_str().into()).ok())
                .unwrap_or(Operation::Apply),
            lineage,
            before_serial: Some(serial),
            after_serial: serial + 1,
            restored: None,
            patches: findings.into_iter().map(patched).collect(),
        }
    }
}
