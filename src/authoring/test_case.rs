//! The state and the evidence that a `test` block describes.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::address::{InstanceAddress, Key, Provider, ResourceAddress};
use crate::evidence::{Configuration, PlanJson, Schemas};
use crate::hcl::Source;
use crate::migration::{InlineTest, Mode, Selector, Side};
use crate::state::{fields, flatten};
use crate::sys::Disk;

/// A JSON object.
type Members = Map<String, Value>;

/// A test, with what it leaves to its migration's `match` filled in.
pub struct Case<'a> {
    test: &'a InlineTest,
    pub provider: Provider,
    kind: String,
    is_data: bool,
}

impl<'a> Case<'a> {
    pub fn new(test: &'a InlineTest, selector: &Selector) -> Result<Self> {
        let provider = selector.providers.first().cloned().or_else(|| Provider::parse("hashicorp/test"));
        let first_type = || selector.types[0].to_string().replace(['*', '?'], "x");
        Ok(Case {
            test,
            provider: provider.context("no provider")?,
            kind: test.resource_type.clone().unwrap_or_else(first_type),
            is_data: selector.mode == Mode::Data,
        })
    }

    /// The test's address, if that is one of its type.
    fn address(&self) -> InstanceAddress {
        let given = self.test.address.as_deref().and_then(InstanceAddress::parse);
        let resource = ResourceAddress {
            is_data: self.is_data,
            type_name: self.kind.clone(),
            name: "test".into(),
            ..Default::default()
        };
        given
            .filter(|given| given.resource.type_name == self.kind)
            .unwrap_or(InstanceAddress { resource, key: Key::None })
    }

    pub fn resources(&self, side: &Side, is_flat: bool) -> Value {
        let InstanceAddress { resource: address, key } = self.address();
        let mut instance = side.fields.clone();
        if let Some(key) = key.to_value() {
            instance.entry("index_key").or_insert(key);
        }
        if let Some(private) = instance.get_mut("private") {
            *private = fields::encode_private(private);
        }
        let attributes = Value::from(side.attributes.clone());
        if is_flat {
            instance.insert("attributes_flat".into(), json!(flatten(&attributes)))
        } else {
            instance.insert("attributes".into(), attributes)
        };
        let resource = |given: &Members| {
            let mut resource = json!({
                "module": address.module.as_str(),
                "mode": if self.is_data { "data" } else { "managed" },
                "type": self.kind,
                "name": address.name,
                "provider": format!("provider[\"{}\"]", self.provider),
                "instances": [instance],
            });
            given.iter().for_each(|(name, value)| resource[name] = value.clone());
            resource
        };
        side.resources.as_deref().unwrap_or(&[Members::new()]).iter().map(resource).collect()
    }

    pub fn configuration(&self) -> Result<Option<Configuration>> {
        let Some(text) = &self.test.config else { return Ok(None) };
        let file = match self.test.before.resources {
            Some(_) => text.clone(),
            None => {
                format!("resource \"{}\" \"{}\" {{\n{text}\n}}\n", self.kind, self.address().resource.name)
            }
        };
        Configuration::of_file(&Disk, &Source::new("config", &file)).map(Some)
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
        let address = self.address().to_string();
        let (reason, mut changes) = (change.remove("action_reason").unwrap_or("".into()), Vec::new());
        if let Some(addresses) = change.remove("creates") {
            let created = json!({"actions": ["create"], "after": change.remove("after")});
            let addresses = addresses.as_array().context("`creates` takes a list of addresses")?;
            changes.extend(addresses.iter().map(|address| json!({"address": address, "change": created})));
            change["actions"] = json!(["delete"]);
        }
        changes.push(json!({"address": address, "action_reason": reason, "change": change}));
        PlanJson::parse(json!({"resource_changes": changes}).to_string().as_bytes()).map(Some)
    }

    pub fn schemas(&self) -> Result<Option<Schemas>> {
        let Some(schema) = &self.test.schema else { return Ok(None) };
        let identities =
            Value::from_iter(schema.get("identity").map(|identity| (&self.kind, identity.clone())));
        let types = json!({&self.kind: schema});
        let provider = json!({
            "resource_schemas": types, "data_source_schemas": types, "resource_identity_schemas": identities,
        });
        Schemas::parse(&json!({"provider_schemas": {self.provider.to_string(): provider}}).to_string())
            .map(Some)
    }
}
