//! A `test` block, and the state and the evidence that it describes.

use anyhow::{Context, Result};
use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Mode, Selector};
use crate::clock::parse_time;
use crate::evidence::{Configuration, PlanJson, ProviderVersion, Schemas, parse_version};
use crate::hcl::{Fields, Position, Source};
use crate::report::Verdict;
use crate::state::{Provider, fields, flatten};

const KEYS: &str =
    "before after fields after_fields resources after_resources verdict next_contains now type address
    provider_version lock_file vars config plan schema encoding named";

type Members = Map<String, Value>;

pub struct InlineTest {
    pub name: String,
    pub at: Position,
    pub now: Option<Timestamp>,
    pub provider_version: Option<Version>,
    pub locked: Vec<ProviderVersion>,
    pub vars: Members,
    pub encoding: Encoding,
    /// Whether it runs as under `--only`.
    pub is_named: bool,
    pub before: Side,
    pub after: Side,
    pub verdict: Option<Verdict>,
    pub next_contains: Option<String>,
    resource_type: Option<String>,
    address: Option<String>,
    /// The arguments of the resource or, with `resources`, a whole file.
    config: Option<String>,
    /// The resource's `change` in plan JSON.
    plan: Option<Members>,
    /// The resource type's entry in the provider schema, perhaps with its `identity`.
    schema: Option<Members>,
}

/// One instance, or whole resources.
#[derive(PartialEq)]
pub struct Side {
    attributes: Members,
    fields: Members,
    resources: Option<Vec<Members>>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Nested,
    Flat,
    Both,
}

/// A test, with what it leaves to its migration's `match` filled in.
pub struct Case<'a> {
    test: &'a InlineTest,
    pub provider: Provider,
    kind: String,
    is_data: bool,
}

impl InlineTest {
    pub(super) fn parse(block: &Fields) -> Result<Self> {
        block.allow(&Vec::from_iter(KEYS.split_whitespace()), &[])?;
        let object = |key| block.optional::<Members>(key, "an object");
        let resources = |key| block.optional::<Vec<Members>>(key, "a list of objects");
        if ["before", "fields", "resources"].iter().all(|key| block.get(key).is_none()) {
            return Err(block.missing("before"));
        }
        let before = Side {
            attributes: object("before")?.unwrap_or_default(),
            fields: object("fields")?.unwrap_or_default(),
            resources: resources("resources")?,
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
            schema: object("schema")?,
            is_named: block.optional("named", "true or false")?.unwrap_or(true),
            vars: object("vars")?.unwrap_or_default(),
            encoding: block.optional("encoding", "\"nested\", \"flat\" or \"both\"")?.unwrap_or_default(),
            after: Side {
                attributes: object("after")?.unwrap_or(before.attributes.clone()),
                fields: object("after_fields")?.unwrap_or(before.fields.clone()),
                resources: resources("after_resources")?.or(before.resources.clone()),
            },
            before,
            verdict: block.optional("verdict", "\"confirmed\" or \"suspected\"")?,
            next_contains: block.optional("next_contains", "a string")?,
        })
    }

    pub fn expects_finding(&self) -> bool {
        self.after != self.before || self.verdict.is_some() || self.next_contains.is_some()
    }

    pub(super) fn case(&self, selector: &Selector) -> Result<Case<'_>> {
        Ok(Case {
            test: self,
            provider: selector
                .providers
                .first()
                .cloned()
                .or_else(|| Provider::parse("hashicorp/test"))
                .context("no provider")?,
            kind: self
                .resource_type
                .clone()
                .unwrap_or_else(|| selector.types[0].to_string().replace(['*', '?'], "x")),
            is_data: selector.mode == Mode::Data,
        })
    }
}

impl Case<'_> {
    /// The module and the name, with any instance key.
    fn place(&self) -> (&str, &str) {
        let kind = format!("{}{}.", if self.is_data { "data." } else { "" }, self.kind);
        let given = self.test.address.as_deref().and_then(|address| address.split_once(&kind));
        given.map_or(("", "test"), |(module, name)| (module.trim_end_matches('.'), name))
    }

    pub fn resources(&self, side: &Side, is_flat: bool) -> Value {
        let mut instance = side.fields.clone();
        instance
            .get_mut("private")
            .into_iter()
            .for_each(|private| *private = fields::encode_private(private));
        let attributes = Value::from(side.attributes.clone());
        match is_flat {
            true => instance.insert("attributes_flat".into(), json!(flatten(&attributes))),
            false => instance.insert("attributes".into(), attributes),
        };
        let resource = |given: &Members| {
            let mut resource = json!({
                "module": self.place().0,
                "mode": if self.is_data { "data" } else { "managed" },
                "type": self.kind,
                "name": self.place().1,
                "provider": format!("provider[\"{}\"]", self.provider),
                "instances": [instance],
            });
            given.iter().for_each(|(name, value)| resource[name] = value.clone());
            resource
        };
        side.resources.as_deref().unwrap_or(&[Members::new()]).iter().map(resource).collect()
    }

    pub fn configuration(&self) -> Result<Option<Configuration>> {
        let file = |text: &String| match self.test.before.resources {
            Some(_) => text.clone(),
            None => format!("resource \"{}\" \"{}\" {{\n{text}\n}}\n", self.kind, self.place().1),
        };
        self.test
            .config
            .as_ref()
            .map(|text| Configuration::of_file(&Source::new("config", &file(text))))
            .transpose()
    }

    pub fn plan(&self) -> Result<Option<PlanJson>> {
        let Some(given) = &self.test.plan else { return Ok(None) };
        let actions =
            if given.contains_key("replace_paths") { json!(["delete", "create"]) } else { json!(["update"]) };
        let mut change = Members::from_iter([
            ("actions".into(), actions),
            ("before".into(), self.test.before.attributes.clone().into()),
        ]);
        change.extend(given.clone());
        let address = self.test.address.clone().unwrap_or(format!("{}.test", self.kind));
        PlanJson::parse(
            json!({"resource_changes": [{"address": address, "action_reason": change.remove("action_reason").unwrap_or("".into()), "change": change}]}).to_string().as_bytes(),
        )
        .map(Some)
    }

    pub fn schemas(&self) -> Result<Option<Schemas>> {
        let Some(schema) = &self.test.schema else { return Ok(None) };
        let identities =
            Value::from_iter(schema.get("identity").map(|identity| (&self.kind, identity.clone())));
        let types = json!({&self.kind: schema});
        let provider = json!({"resource_schemas": types, "data_source_schemas": types, "resource_identity_schemas": identities});
        Schemas::parse(&json!({"provider_schemas": {self.provider.to_string(): provider}}).to_string())
            .map(Some)
    }
}
