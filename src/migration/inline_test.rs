//! A migration's `test` block.

use anyhow::Result;
use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::{parse_time, parse_version};
use crate::evidence::ProviderVersion;
use crate::hcl::{Fields, Position};
use crate::model::Verdict;

const KEYS: &str =
    "before after fields after_fields resources after_resources verdict next_contains now type address
    provider_version lock_file vars config plan schema encoding named check_results after_check_results plan_error";

/// A JSON object.
type Members = Map<String, Value>;

/// A `test` block.
pub struct InlineTest {
    pub name: String,
    pub at: Position,
    pub now: Option<Timestamp>,
    pub provider_version: Option<Version>,
    pub locked: Vec<ProviderVersion>,
    pub vars: Members,
    pub encoding: Encoding,
    /// Whether the test runs as under `--only`.
    pub is_named: bool,
    pub before: Side,
    pub after: Side,
    pub verdict: Option<Verdict>,
    pub next_contains: Option<String>,
    pub resource_type: Option<String>,
    pub address: Option<String>,
    /// The arguments of the resource or, with `resources`, a whole file.
    pub config: Option<String>,
    /// The resource's `change` in plan JSON.
    pub plan: Option<Members>,
    /// An error of a real plan that names no object.
    pub plan_error: Option<String>,
    /// The resource type's entry in the provider schema, perhaps with its `identity`.
    pub schema: Option<Members>,
}

/// The state of a test before or after the patch: one instance, or whole resources.
#[derive(PartialEq)]
pub struct Side {
    pub attributes: Members,
    pub fields: Members,
    pub resources: Option<Vec<Members>>,
    pub check_results: Vec<Members>,
}

/// How a test's attributes are stored.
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
        block.allow(&Vec::from_iter(KEYS.split_whitespace()), &[])?;
        let object = |key| block.optional::<Members>(key, "an object");
        let resources = |key| block.optional::<Vec<Members>>(key, "a list of objects");
        if ["before", "fields", "resources", "check_results"].iter().all(|key| block.get(key).is_none()) {
            return Err(block.missing("before"));
        }
        let before = Side {
            attributes: object("before")?.unwrap_or_default(),
            fields: object("fields")?.unwrap_or_default(),
            resources: resources("resources")?,
            check_results: resources("check_results")?.unwrap_or_default(),
        };
        let locked = object("lock_file")?.unwrap_or_default().into_iter().map(|(source, version)| {
            ProviderVersion::parse(&format!("{source}={}", version.as_str().unwrap_or_default()))
                .map_err(|error| block.error("lock_file", error))
        });
        Ok(InlineTest {
            name: block.label().to_owned(),
            at: block.at.clone(),
            now: block.parsed("now", parse_time)?,
            resource_type: block.optional("type", "a string")?,
            address: block.optional("address", "a string")?,
            provider_version: block.parsed("provider_version", parse_version)?,
            locked: locked.collect::<Result<_>>()?,
            config: block.optional("config", "a string")?,
            plan: object("plan")?,
            plan_error: block.optional("plan_error", "a string")?,
            schema: object("schema")?,
            is_named: block.optional("named", "true or false")?.unwrap_or(true),
            vars: object("vars")?.unwrap_or_default(),
            encoding: block.optional("encoding", "\"nested\", \"flat\" or \"both\"")?.unwrap_or_default(),
            after: Side {
                attributes: object("after")?.unwrap_or(before.attributes.clone()),
                fields: object("after_fields")?.unwrap_or(before.fields.clone()),
                resources: resources("after_resources")?.or(before.resources.clone()),
                check_results: resources("after_check_results")?.unwrap_or(before.check_results.clone()),
            },
            before,
            verdict: block.optional("verdict", "\"confirmed\" or \"suspected\"")?,
            next_contains: block.optional("next_contains", "a string")?,
        })
    }

    pub fn expects_finding(&self) -> bool {
        self.after != self.before || self.verdict.is_some() || self.next_contains.is_some()
    }
}
