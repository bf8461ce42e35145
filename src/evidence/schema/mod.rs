//! The output of `terraform providers schema -json`.

mod conform;
mod read;
mod value_type;

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Value, json};
use value_type::{Type, walk};

use crate::address::Provider;
use crate::hcl::unknown;
use crate::json::{Member, Node, Path};
use crate::redact::SchemaMarks;
use crate::state::Resource;

/// The schemas of all providers of a working directory.
#[derive(Default)]
pub struct Schemas {
    provider_schemas: BTreeMap<String, ProviderSchema>,
}

/// The schemas of one provider, by type.
#[derive(Default)]
struct ProviderSchema {
    resource_schemas: HashMap<String, Schema>,
    data_source_schemas: HashMap<String, Schema>,
    resource_identity_schemas: HashMap<String, IdentitySchema>,
}

/// The schema of a resource type's identity.
#[derive(Default, Deserialize)]
#[serde(default)]
struct IdentitySchema {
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

impl Schemas {
    fn of_provider(&self, provider: &Provider) -> Option<(Provider, &ProviderSchema)> {
        let mut all = self.provider_schemas.iter();
        all.find_map(|(source, schema)| {
            Some((Provider::parse(source).filter(|known| known.agrees_with(provider))?, schema))
        })
    }

    /// The source of each provider in this text, with a text like it that has only that provider.
    pub fn split(text: &str) -> Vec<(String, String)> {
        let providers =
            Node::parse(text).ok().and_then(|all| all.members()?.get("provider_schemas")?.members());
        let single = |provider: &Member| {
            let (source, schema) = (provider.key.text(), provider.value.text());
            (provider.name().into(), format!("{{\"provider_schemas\":{{{source}:{schema}}}}}"))
        };
        providers.iter().flat_map(|providers| &providers.0).map(single).collect()
    }

    /// Adds the schemas of other providers.
    pub fn extend(&mut self, others: Schemas) {
        self.provider_schemas.extend(others.provider_schemas);
    }

    pub fn has_provider(&self, provider: &Provider) -> bool {
        self.of_provider(provider).is_some()
    }

    pub fn of(&self, provider: &Provider, is_data: bool, type_name: &str) -> Option<&Schema> {
        let (_, found) = self.of_provider(provider)?;
        if is_data { &found.data_source_schemas } else { &found.resource_schemas }.get(type_name)
    }

    /// The version of a resource type's identity and the names in it, or null if it has none.
    pub fn identity_of(&self, provider: &Provider, resource: &Resource) -> Value {
        let Some((source, found)) = self.of_provider(provider) else { return Value::Null };
        if source.is_from_opentofu() && found.resource_identity_schemas.is_empty() {
            return unknown("OpenTofu's schema leaves identities out");
        }
        let identity = found.resource_identity_schemas.get(&*resource.type_name);
        identity.map(|IdentitySchema { version, attributes }| json!({"version": version, "attributes": Vec::from_iter(attributes.keys())})).into()
    }

    /// The schemas of this name among all providers' resources and data sources.
    fn named<'s>(&'s self, type_name: &'s str) -> impl Iterator<Item = &'s Schema> {
        let providers = self.provider_schemas.values();
        providers
            .flat_map(|provider| [&provider.resource_schemas, &provider.data_source_schemas])
            .filter_map(|all| all.get(type_name))
    }
}

impl SchemaMarks for Schemas {
    fn attributes_with_secrets(&self, type_name: &str) -> Vec<String> {
        let attributes = self.named(type_name).flat_map(|schema| schema.block.members());
        attributes.filter(|(_, kind)| kind.has_secret()).map(|(name, _)| name.clone()).collect()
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
