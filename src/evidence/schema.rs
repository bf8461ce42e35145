//! The output of `terraform providers schema -json`.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::address::Provider;
use crate::hcl::unknown;
use crate::json::{Path, Step, describe_error};
use crate::state::Resource;

const HOW: &str = "Make one with `terraform providers schema -json`";

/// The schemas of all providers of a working directory.
#[derive(Deserialize)]
pub struct Schemas {
    provider_schemas: Option<BTreeMap<String, ProviderSchema>>,
}

/// The schemas of one provider, by type.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ProviderSchema {
    resource_schemas: HashMap<String, Schema>,
    data_source_schemas: HashMap<String, Schema>,
    resource_identity_schemas: HashMap<String, Identity>,
}

/// The schema of a resource type's identity.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    version: u64,
    attributes: BTreeMap<String, serde::de::IgnoredAny>,
}

/// The schema of one resource type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schema {
    pub version: u64,
    block: Type,
}

/// The type of a value, with blocks and nested attributes read as the objects and collections that a state stores.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
enum Type {
    #[default]
    Any,
    /// A state stores such a value with its type.
    Dynamic,
    Text,
    Number,
    Bool,
    List(Box<Type>),
    Map(Box<Type>),
    Object(BTreeMap<String, Type>),
    Sensitive(Box<Type>),
}

impl From<Value> for Type {
    fn from(block: Value) -> Self {
        Type::of_block(&block)
    }
}

impl Type {
    fn of_block(block: &Value) -> Self {
        let members = |key: &str| block[key].as_object().into_iter().flatten();
        let attributes = members("attributes").map(|(name, attribute)| {
            let kind = match attribute.get("nested_type") {
                Some(nested) => Type::nested(&nested["nesting_mode"], Type::of_block(nested)),
                None => Type::of_constraint(&attribute["type"]),
            };
            (
                name.clone(),
                if attribute["sensitive"] == true { Type::Sensitive(Box::new(kind)) } else { kind },
            )
        });
        let blocks = members("block_types").map(|(name, nested)| {
            (name.clone(), Type::nested(&nested["nesting_mode"], Type::of_block(&nested["block"])))
        });
        Type::Object(attributes.chain(blocks).collect())
    }

    fn nested(mode: &Value, inner: Type) -> Self {
        match mode.as_str() {
            Some("list" | "set") => Type::List(Box::new(inner)),
            Some("map") => Type::Map(Box::new(inner)),
            _ => inner,
        }
    }

    fn of_constraint(kind: &Value) -> Self {
        match (kind[0].as_str(), &kind[1]) {
            (Some("list" | "set" | "map"), element) => Type::nested(&kind[0], Type::of_constraint(element)),
            (Some("object"), Value::Object(members)) => Type::Object(
                members.iter().map(|(name, kind)| (name.clone(), Type::of_constraint(kind))).collect(),
            ),
            _ => match kind.as_str() {
                Some("string") => Type::Text,
                Some("number") => Type::Number,
                Some("bool") => Type::Bool,
                Some("dynamic") => Type::Dynamic,
                _ => Type::Any,
            },
        }
    }

    fn child(&self, step: &Step) -> Option<&Type> {
        match (self, step) {
            (Type::Any | Type::Dynamic, _) => Some(&Type::Any),
            (Type::Sensitive(inner), _) => inner.child(step),
            (Type::List(element), Step::Index(_)) | (Type::Map(element), Step::Key(_)) => Some(element),
            (Type::Object(members), Step::Key(name)) => members.get(name),
            _ => None,
        }
    }

    /// What it calls for, if `value` is not of that kind. Flat attributes spell every scalar as a string.
    fn mismatch(&self, value: &Value, is_flat: bool) -> Option<&'static str> {
        let spelled =
            value.as_str().filter(|_| is_flat).and_then(|text| serde_json::from_str::<Value>(text).ok());
        let scalar = spelled.as_ref().unwrap_or(value);
        let (fits, name) = match self {
            Type::Any | Type::Dynamic => return None,
            Type::Sensitive(inner) => return inner.mismatch(value, is_flat),
            Type::Number => (scalar.is_number(), "a number"),
            Type::Bool => (scalar.is_boolean(), "true or false"),
            Type::Text => (value.is_string(), "a string"),
            Type::List(_) => (value.is_array(), "a list"),
            Type::Map(_) => (value.is_object(), "a map"),
            Type::Object(_) => (value.is_object(), "an object"),
        };
        (!fits && !value.is_null()).then_some(name)
    }
}

/// Calls `visit` with `value` and everything in it. Where the schema has no such value, the type is `None`.
fn walk(
    kind: Option<&Type>,
    path: &Path,
    value: &Value,
    visit: &mut dyn FnMut(Option<&Type>, &Path, &Value),
) {
    visit(kind, path, value);
    let Some(kind) = kind.filter(|kind| kind.mismatch(value, false).is_none()) else { return };
    let mut child = |step: Step, item| walk(kind.child(&step), &path.child(step), item, visit);
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| child(index.into(), item)),
        Value::Object(map) => map.iter().for_each(|(key, item)| child(key.as_str().into(), item)),
        _ => {}
    }
}

impl Schemas {
    pub fn parse(text: &str) -> Result<Self> {
        let schemas: Schemas = serde_json::from_str(text)
            .map_err(|error| anyhow!("this is not a provider schema: {}. {HOW}", describe_error(&error)))?;
        ensure!(schemas.provider_schemas.is_some(), "this is JSON, but it has no `provider_schemas`. {HOW}");
        Ok(schemas)
    }

    fn of_provider(&self, provider: &Provider) -> Option<(Provider, &ProviderSchema)> {
        let mut all = self.provider_schemas.iter().flatten();
        all.find_map(|(source, schema)| {
            Some((Provider::parse(source).filter(|known| known.agrees_with(provider))?, schema))
        })
    }

    pub fn of(&self, provider: &Provider, resource: &Resource) -> Option<&Schema> {
        let (_, found) = self.of_provider(provider)?;
        if resource.is_data { &found.data_source_schemas } else { &found.resource_schemas }
            .get(&*resource.type_name)
    }

    /// The version of a resource type's identity and the names in it, or null if it has none.
    pub fn identity_of(&self, provider: &Provider, resource: &Resource) -> Value {
        let Some((source, found)) = self.of_provider(provider) else { return Value::Null };
        if source.is_from_opentofu() && found.resource_identity_schemas.is_empty() {
            return unknown("OpenTofu's schema leaves identities out");
        }
        let identity = found.resource_identity_schemas.get(&*resource.type_name);
        identity.map(|Identity { version, attributes }| json!({"version": version, "attributes": Vec::from_iter(attributes.keys())})).into()
    }
}

impl Schema {
    fn at(&self, path: &Path) -> Option<&Type> {
        path.0.iter().try_fold(&self.block, Type::child)
    }

    /// The same, whether or not it is sensitive.
    fn open_at(&self, path: &Path) -> Option<&Type> {
        self.at(path).map(|kind| if let Type::Sensitive(inner) = kind { inner } else { kind })
    }

    pub fn is_dynamic(&self, path: &Path) -> bool {
        matches!(self.open_at(path), Some(Type::Dynamic))
    }

    pub fn is_text(&self, path: &Path) -> bool {
        matches!(self.open_at(path), Some(Type::Text))
    }

    /// The paths at or below `path` that the schema calls sensitive, whether or not `value` has them.
    pub fn sensitive_paths(&self, path: &Path, value: &Value) -> Vec<Path> {
        let mut found = Vec::new();
        walk(self.at(path), path, value, &mut |kind, path, _| {
            let Some(Type::Object(members)) = kind else { return };
            let sensitive = members.iter().filter(|(_, kind)| matches!(kind, Type::Sensitive(_)));
            found.extend(sensitive.map(|(name, _)| path.child(name.as_str())));
        });
        found
    }

    /// The keys in `attributes`, at any depth, that the schema does not have.
    pub fn keys_outside(&self, attributes: &Value) -> Vec<Path> {
        let mut found = Vec::new();
        walk(Some(&self.block), &Path::default(), attributes, &mut |kind, path, _| {
            found.extend(kind.is_none().then(|| path.clone()))
        });
        found
    }

    /// Where `value` does not fit at `path`, and what the schema has there.
    pub fn type_mismatch(&self, path: &Path, value: &Value, is_flat: bool) -> Option<(Path, &'static str)> {
        let (mut found, start) = (None, path);
        walk(self.at(path), path, value, &mut |kind, path, value| {
            // Written as part of its block, it would lack its type.
            if path != start
                && !is_flat
                && !value.is_null()
                && value.get("type").is_none()
                && self.is_dynamic(path)
            {
                found =
                    found.take().or(Some((path.clone(), "a dynamic value, which must be set on its own")));
            }
            let wanted = kind.map_or(Some("no such attribute"), |kind| kind.mismatch(value, is_flat));
            found = found.take().or(wanted.map(|wanted| (path.clone(), wanted)));
        });
        found
    }
}
