//! Reading schemas type by type, within a bound on memory.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use super::{ProviderSchema, SchemaSource, Schemas};
use crate::address::Provider;
use crate::json::{Allowance, Node, TooManyValues, decode};

const HOW: &str = "Make one with `terraform providers schema -json`";
const MOST_VALUES: usize = 4_000_000;
/// The most values of one type. While it is decoded, each takes twice the memory that it keeps.
const MOST_VALUES_OF_A_TYPE: usize = 500_000;

/// The reader of the schemas in one text.
struct Reader {
    allowance: Allowance,
    /// Whether a type is to be decoded, told from its text.
    is_wanted: fn(&str) -> bool,
}

impl Reader {
    fn types<T: DeserializeOwned + Default>(&mut self, all: Node) -> Result<HashMap<String, T>> {
        let mut types = HashMap::new();
        all.try_each_member(|name, schema| {
            self.allowance.spend(1)?;
            let mut decoded = T::default();
            if (self.is_wanted)(schema.text()) {
                Allowance::check(MOST_VALUES_OF_A_TYPE, schema.text())?;
                decoded = self.allowance.decode(schema)?;
            }
            types.insert(name.to_owned(), decoded);
            Ok(())
        })?;
        Ok(types)
    }

    fn provider(&mut self, node: Node) -> Result<ProviderSchema> {
        let mut provider = ProviderSchema::default();
        self.allowance.spend(3)?;
        node.try_each_member(|name, types| {
            match name {
                "resource_schemas" => provider.resource_schemas = self.types(types)?,
                "data_source_schemas" => provider.data_source_schemas = self.types(types)?,
                "resource_identity_schemas" => provider.resource_identity_schemas = self.types(types)?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(provider)
    }
}

impl Schemas {
    pub fn parse(text: &str) -> Result<Self> {
        let source = |(name, schema): (String, ProviderSchema)| {
            Some((Provider::parse(&name)?, Arc::new(schema) as Arc<dyn SchemaSource>))
        };
        Ok(read_providers(text, |_| true)?.into_iter().filter_map(source).collect())
    }
}

impl ProviderSchema {
    /// Reads a text that has the schema of one provider.
    pub fn parse(text: &str) -> Result<Self> {
        ProviderSchema::parse_those(text, |_| true)
    }

    /// Reads the types that have a sensitive attribute, and only the names of the others. This is much quicker.
    pub fn parse_those_with_secrets(text: &str) -> Result<Self> {
        ProviderSchema::parse_those(text, |schema| schema.contains("\"sensitive\""))
    }

    fn parse_those(text: &str, is_wanted: fn(&str) -> bool) -> Result<Self> {
        Ok(read_providers(text, is_wanted)?.pop().context("it has no provider")?.1)
    }
}

/// The schema of each provider in a text, with its source address.
fn read_providers(text: &str, is_wanted: fn(&str) -> bool) -> Result<Vec<(String, ProviderSchema)>> {
    let foreign = |problem| anyhow!("this is not a provider schema: {problem}. {HOW}");
    let providers = decode::<Node>(text).map_err(foreign)?.member("provider_schemas");
    ensure!(!providers.is_null(), "this is JSON, but it has no `provider_schemas`. {HOW}");
    let (mut reader, mut schemas) = (Reader { allowance: Allowance::of(MOST_VALUES), is_wanted }, Vec::new());
    let read = providers.try_each_member(|source, provider| {
        schemas.push((source.to_owned(), reader.provider(provider)?));
        Ok(())
    });
    read.map_err(|error| if error.is::<TooManyValues>() { error } else { foreign(error) })?;
    Ok(schemas)
}
