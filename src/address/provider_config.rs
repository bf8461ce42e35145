//! A provider configuration as the user names it, and its spelling in a state.

use std::fmt;

use anyhow::{Context, Result};

use super::provider::split;
use super::{Provider, syntax};
use crate::base::quoted;

/// A provider, with the alias of one of its configurations.
#[derive(Clone)]
pub struct ProviderConfig {
    pub provider: Provider,
    pub alias: Option<String>,
}

/// The alias in what follows a provider's address, and OpenTofu's key after that.
fn alias_and_key(rest: &str) -> (Option<&str>, &str) {
    let (alias, key) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
    (alias.strip_prefix('.'), key)
}

impl ProviderConfig {
    /// Reads `hashicorp/aws`, `hashicorp/aws.east`, or either as a state spells it.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let parts = if text.starts_with("provider[") || text.starts_with("provider.") {
            split(text).map(|(_, source, alias)| (source, alias))
        } else {
            let name = text.rfind('/').unwrap_or(0);
            Some(text.split_at(text[name..].find('.').map_or(text.len(), |dot| name + dot)))
        };
        let config = parts.and_then(|(source, rest)| {
            if rest.contains('[') || !syntax::is_provider(&format!("provider[\"{source}\"]{rest}")) {
                return None;
            }
            let mut provider = Provider::parse(source)?;
            // With a host, the address stays apart from the bare name, which also stands for HashiCorp's provider.
            if source.starts_with("-/") {
                provider = provider.qualified();
            }
            Some(ProviderConfig { provider, alias: alias_and_key(rest).0.map(str::to_owned) })
        });
        let forms = "hashicorp/aws, or hashicorp/aws.east with an alias";
        config.with_context(|| format!("{} is not a provider such as {forms}", quoted(text)))
    }

    /// Whether a state's `spelling` is of this provider. With `by_alias`, it must be this very configuration.
    pub fn matches(&self, spelling: &str, by_alias: bool) -> bool {
        split(spelling).is_some_and(|(_, source, rest)| {
            Provider::parse(source).is_some_and(|stored| self.provider.names(&stored))
                && (!by_alias || alias_and_key(rest).0 == self.alias.as_deref())
        })
    }

    /// Whether a spelling is Terraform 0.12's. Later versions refuse it, and 0.12 cannot read their spelling.
    pub fn is_legacy_spelling(spelling: &str) -> bool {
        !spelling.contains("provider[")
    }

    /// A state's `spelling`, changed to this provider. The module stays, and so does the alias unless `sets_alias`.
    pub fn in_place_of(&self, spelling: &str, sets_alias: bool, is_legacy: bool) -> String {
        let (module, old, rest) = split(spelling).unwrap_or_default();
        let (alias, key) = alias_and_key(rest);
        let alias = if sets_alias { self.alias.as_deref() } else { alias };
        let alias = alias.map(|alias| format!(".{alias}")).unwrap_or_default();
        if is_legacy {
            return format!("{module}provider.{}{alias}", self.provider.name);
        }
        format!(
            "{module}provider[\"{}\"]{alias}{key}",
            self.provider.completed_like(Provider::parse(old).as_ref())
        )
    }

    /// The module, without keys, whose `provider` block a state's `spelling` names.
    pub fn module_of(spelling: &str) -> &str {
        split(spelling).map_or("", |(module, ..)| module.trim_end_matches('.'))
    }

    /// The provider and the alias of a state's `spelling`.
    pub fn of_spelling(spelling: &str) -> Option<Self> {
        let (_, source, rest) = split(spelling)?;
        Some(ProviderConfig {
            provider: Provider::parse(source)?,
            alias: alias_and_key(rest).0.map(str::to_owned),
        })
    }
}

impl fmt::Display for ProviderConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.provider)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}
