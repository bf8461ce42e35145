//! A `test` block.

use anyhow::Result;
use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::clock::parse_time;
use crate::evidence::parse_version;
use crate::hcl::{Fields, Position};
use crate::report::Verdict;

pub struct InlineTest {
    pub name: String,
    pub at: Position,
    pub now: Option<Timestamp>,
    pub resource_type: Option<String>,
    pub provider_version: Option<Version>,
    pub vars: Map<String, Value>,
    pub encoding: Encoding,
    pub before: Value,
    pub after: Option<Value>,
    pub verdict: Option<Verdict>,
    pub next_contains: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Nested,
    Flat,
    Both,
}

impl InlineTest {
    pub(super) fn parse(block: &Fields) -> Result<Self> {
        block.allow(
            &[
                "before",
                "after",
                "verdict",
                "next_contains",
                "now",
                "type",
                "provider_version",
                "vars",
                "encoding",
            ],
            &[],
        )?;
        let object = |key| block.optional::<Map<String, Value>>(key, "an object");
        Ok(InlineTest {
            name: block.label().to_owned(),
            at: block.at.clone(),
            now: block.parsed("now", parse_time)?,
            resource_type: block.optional("type", "a string")?,
            provider_version: block.parsed("provider_version", parse_version)?,
            vars: object("vars")?.unwrap_or_default(),
            encoding: block.optional("encoding", "\"nested\", \"flat\" or \"both\"")?.unwrap_or_default(),
            before: object("before")?.ok_or_else(|| block.missing("before"))?.into(),
            after: object("after")?.map(Value::Object),
            verdict: block.optional("verdict", "\"confirmed\" or \"suspected\"")?,
            next_contains: block.optional("next_contains", "a string")?,
        })
    }

    pub fn expects_finding(&self) -> bool {
        self.after.as_ref().is_some_and(|after| *after != self.before)
            || self.verdict.is_some()
            || self.next_contains.is_some()
    }
}
