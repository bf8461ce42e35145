//! A `test` block.

use anyhow::Result;
use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::clock::parse_time;
use crate::evidence::{Configuration, PlanJson, Schemas, parse_version};
use crate::hcl::{Fields, Position, Source};
use crate::report::Verdict;
use crate::state::Provider;

pub struct InlineTest {
    pub name: String,
    pub at: Position,
    pub now: Option<Timestamp>,
    pub resource_type: Option<String>,
    pub provider_version: Option<Version>,
    /// The arguments of the resource, in Terraform's syntax.
    pub config: Option<String>,
    /// The resource's `change` in plan JSON.
    pub plan: Option<Map<String, Value>>,
    /// The resource type's entry in the provider schema.
    pub schema: Option<Map<String, Value>>,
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
                "config",
                "plan",
                "schema",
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
            config: block.optional("config", "a string")?,
            plan: object("plan")?,
            schema: object("schema")?,
            vars: object("vars")?.unwrap_or_default(),
            encoding: block.optional("encoding", "\"nested\", \"flat\" or \"both\"")?.unwrap_or_default(),
            before: object("before")?.ok_or_else(|| block.missing("before"))?.into(),
            after: object("after")?.map(Value::Object),
            verdict: block.optional("verdict", "\"confirmed\" or \"suspected\"")?,
            next_contains: block.optional("next_contains", "a string")?,
        })
    }

    pub(super) fn configuration(&self, kind: &str) -> Result<Option<Configuration>> {
        let file =
            |arguments| Source::new("config", &format!("resource \"{kind}\" \"test\" {{\n{arguments}\n}}\n"));
        self.config.as_ref().map(|arguments| Configuration::of_file(&file(arguments))).transpose()
    }

    pub(super) fn plan(&self, kind: &str) -> Result<Option<PlanJson>> {
        let Some(given) = &self.plan else { return Ok(None) };
        let actions =
            if given.contains_key("replace_paths") { json!(["delete", "create"]) } else { json!(["update"]) };
        let mut change =
            Map::from_iter([("actions".into(), actions), ("before".into(), self.before.clone())]);
        change.extend(given.clone());
        let plan = json!({"resource_changes": [{"address": format!("{kind}.test"), "change": change}]});
        PlanJson::parse(plan.to_string().as_bytes()).map(Some)
    }

    pub(super) fn schemas(&self, provider: &Provider, kind: &str) -> Result<Option<Schemas>> {
        let file = |schema| json!({"provider_schemas": {provider.to_string(): {"resource_schemas": {kind: schema}}}});
        self.schema.as_ref().map(|schema| Schemas::parse(&file(schema).to_string())).transpose()
    }

    pub fn expects_finding(&self) -> bool {
        self.after.as_ref().is_some_and(|after| *after != self.before)
            || self.verdict.is_some()
            || self.next_contains.is_some()
    }
}
