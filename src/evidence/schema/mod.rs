//! The providers' schemas, in the form that `terraform providers schema -json` prints.

mod conform;
mod read;
mod source;
mod value_type;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
pub use source::{MovedObject, Moving, SchemaSource};
use value_type::{Type, walk};

use crate::address::Provider;
use crate::hcl::unknown;
use crate::json::Path;
use crate::redact::SchemaMarks;
use crate::state::Resource;

/// The schemas of all providers of a working directory.
#[derive(Default)]
pub struct Schemas {
    sources: Vec<(Provider, Arc<dyn SchemaSource>)>,
}

/// The schemas of one provider, by type.
#[derive(Default)]
pub struct ProviderSchema {
    resource_schemas: HashMap<String, Schema>,
    data_source_schemas: HashMap<String, Schema>,
    resource_identity_schemas: HashMap<String, IdentitySchema>,
}

/// The schema of a resource type's identity.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct IdentitySchema {
    pub version: u64,
    attributes: BTreeMap<String, IdentityAttribute>,
}

/// One attribute of an [`IdentitySchema`].
#[derive(Default, Deserialize)]
#[serde(default)]
struct IdentityAttribute {
    required_for_import: bool,
}

impl IdentitySchema {
    pub fn has(&self, name: &str) -> bool {
        self.attributes.contains_key(name)
    }

    /// The names of the attributes that an import needs.
    pub fn required(&self) -> Vec<&str> {
        let required = self.attributes.iter().filter(|(_, attribute)| attribute.required_for_import);
        required.map(|(name, _)| name.as_str()).collect()
    }

    /// The identity of the object with these values, if they have a text under the name of each attribute that it needs.
    pub fn of(&self, values: &Value) -> Option<Map<String, Value>> {
        let is_given = |name: &str| values[name].as_str().is_some_and(|text| !text.is_empty());
        let required = self.required();
        let given = self.attributes.keys().filter(|name| is_given(name));
        (!required.is_empty() && required.into_iter().all(is_given))
            .then(|| given.map(|name| (name.clone(), values[name].clone())).collect())
    }
}

/// The schema of one resource type.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schema {
    pub version: u64,
    block: Type,
}

/// The type of an object with these stored attributes, as a state spells types. Without a schema, only its dynamic
/// values tell theirs, and the type has null for the others.
pub fn stored_type(schema: Option<&Schema>, attributes: &Value) -> Value {
    let names = attributes.as_object().into_iter().flat_map(Map::keys);
    let untold = || Type::Object(names.map(|name| (name.clone(), Type::Any)).collect()).of_stored(attributes);
    schema.map_or_else(untold, |schema| schema.block.of_stored(attributes))
}

impl ProviderSchema {
    pub fn of(&self, is_data: bool, type_name: &str) -> Option<&Schema> {
        if is_data { &self.data_source_schemas } else { &self.resource_schemas }.get(type_name)
    }

    pub fn identity_of(&self, type_name: &str) -> Option<&IdentitySchema> {
        self.resource_identity_schemas.get(type_name)
    }

    /// The schemas of the resource and the data source that have this name.
    fn named(&self, type_name: &str) -> impl Iterator<Item = &Schema> {
        [false, true].map(|is_data| self.of(is_data, type_name)).into_iter().flatten()
    }
}

impl FromIterator<(Provider, Arc<dyn SchemaSource>)> for Schemas {
    fn from_iter<I: IntoIterator<Item = (Provider, Arc<dyn SchemaSource>)>>(sources: I) -> Self {
        Schemas { sources: sources.into_iter().collect() }
    }
}

impl Schemas {
    /// What stands for a provider. A lock file used with both Terraform and OpenTofu has one under each registry.
    pub fn source_of(&self, provider: &Provider) -> Option<&(Provider, Arc<dyn SchemaSource>)> {
        let exact = self.sources.iter().find(|(known, _)| known == provider);
        exact.or_else(|| self.sources.iter().find(|(known, _)| known.agrees_with(provider)))
    }

    fn of_provider(&self, provider: &Provider) -> Option<(&Provider, &ProviderSchema)> {
        let (known, source) = self.source_of(provider)?;
        Some((known, source.schema()?))
    }

    fn all(&self) -> impl Iterator<Item = &ProviderSchema> {
        self.sources.iter().filter_map(|(_, source)| source.schema())
    }

    pub fn has_provider(&self, provider: &Provider) -> bool {
        self.of_provider(provider).is_some()
    }

    pub fn of(&self, provider: &Provider, is_data: bool, type_name: &str) -> Option<&Schema> {
        self.of_provider(provider)?.1.of(is_data, type_name)
    }

    /// The schema of a type's identity, from whichever provider has one.
    pub fn identity_schema(&self, type_name: &str) -> Option<&IdentitySchema> {
        self.all().find_map(|schema| schema.identity_of(type_name))
    }

    /// The version of a resource type's identity and the names in it, or null if it has none.
    pub fn identity_of(&self, provider: &Provider, resource: &Resource) -> Value {
        let Some((source, found)) = self.of_provider(provider) else { return Value::Null };
        if source.is_from_opentofu() && found.resource_identity_schemas.is_empty() {
            return unknown("OpenTofu's schema leaves identities out");
        }
        let identity = found.identity_of(&resource.type_name);
        identity.map(|IdentitySchema { version, attributes }| json!({"version": version, "attributes": Vec::from_iter(attributes.keys())})).into()
    }
}

impl SchemaMarks for Schemas {
    fn attributes_with_secrets(&self, type_name: &str) -> Option<Vec<String>> {
        self.all()
            .filter_map(|schema| schema.attributes_with_secrets(type_name))
            .reduce(|a, b| [a, b].concat())
    }

    fn is_sensitive(&self, type_name: &str, path: &Path) -> bool {
        self.all().any(|schema| schema.is_sensitive(type_name, path))
    }
}

impl SchemaMarks for ProviderSchema {
    fn attributes_with_secrets(&self, type_name: &str) -> Option<Vec<String>> {
        self.named(type_name).next()?;
        let attributes = self.named(type_name).flat_map(|schema| schema.block.members());
        Some(attributes.filter(|(_, kind)| kind.has_secret()).map(|(name, _)| name.clone()).collect())
    }

    fn is_sensitive(&self, type_name: &str, path: &Path) -> bool {
        self.named(type_name).any(|schema| matches!(schema.at(path), Some(Type::Sensitive(_))))
    }
}

impl Schema {
    fn at(&self, path: &Path) -> Option<&Type> {
        path.0.iter().try_fold(&self.block, Type::child)
    }

    /// The type at `path`, whether or not it is sensitive.
    fn open_at(&self, path: &Path) -> Option<&Type> {
        self.at(path).map(Type::open)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.at(path).is_some()
    }

    /// Whether a position on the way to `path` is one in a set of several elements, which a plan may order otherwise.
    pub fn is_in_set(&self, path: &Path, attributes: &Value) -> bool {
        (1..path.0.len()).map(|length| Path(path.0[..length].to_vec())).any(|holder| {
            matches!(self.open_at(&holder), Some(Type::Set(_)))
                && holder.get(attributes).is_some_and(|set| set.get(1).is_some())
        })
    }

    pub fn is_dynamic(&self, path: &Path) -> bool {
        matches!(self.open_at(path), Some(Type::Dynamic))
    }

    /// A value of the type that the schema has at `path`. `None` if it has none there, or allows any.
    pub fn example_at(&self, path: &Path) -> Option<Value> {
        Some(match self.open_at(path)? {
            Type::Text => "".into(),
            Type::Number => 0.into(),
            Type::Bool => false.into(),
            Type::List(_) | Type::Set(_) => json!([]),
            Type::Map(_) | Type::Object(_) => json!({}),
            Type::Any | Type::Dynamic | Type::Sensitive(_) => return None,
        })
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

    /// The first path at or below `path` where `value` does not fit, and the type that the schema has there.
    pub fn type_mismatch(&self, path: &Path, value: &Value, is_flat: bool) -> Option<(Path, &'static str)> {
        let (mut found, start) = (None, path);
        walk(self.at(path), path, value, &mut |kind, path, value| {
            // Written as part of its block, a dynamic value would lack its type.
            let is_bare = path != start && !is_flat && !value.is_null() && value.get("type").is_none();
            let wanted = match kind {
                _ if is_bare && self.is_dynamic(path) => {
                    Some("a dynamic value, which must be set on its own")
                }
                Some(kind) => kind.mismatch(value, is_flat),
                None => Some("no such attribute"),
            };
            found = found.take().or(wanted.map(|wanted| (path.clone(), wanted)));
        });
        found
    }
}
