//! How the provider that a state gives a resource compares with the configuration and the lock file.

use serde_json::Value;

use super::InstanceEvidence;
use super::instance::NO_CONFIGURATION;
use crate::address::{Provider, ProviderConfig};
use crate::hcl::unknown;

const BUILT_IN: &str = "terraform.io/builtin/terraform";

impl InstanceEvidence<'_> {
    /// Whether the configuration declares the resource. One in a module that is no longer called is not declared.
    pub fn is_declared(&self) -> Value {
        let configuration = self.evidence.configuration.as_ref();
        let declared = configuration.and_then(|configuration| configuration.declares(self.instance.resource));
        declared.map_or_else(|| unknown(NO_CONFIGURATION), Value::from)
    }

    /// Whether the lock file has the provider. An address without a namespace is another migration's concern.
    pub fn is_provider_locked(&self) -> Value {
        let (stored, locked) = (self.instance.provider(), &self.evidence.locked);
        if stored.is_built_in() || locked.iter().any(|entry| entry.provider.serves(stored)) {
            return true.into();
        }
        let is_terraforms = !locked.iter().any(|entry| entry.provider.is_from_opentofu());
        if is_terraforms && stored.is_from_opentofu() && self.instance.member("provider").is_some() {
            unknown("Terraform does not read a provider that is stored for one instance")
        } else if locked.is_empty() || stored.is_legacy() {
            unknown("only a lock file can tell")
        } else {
            false.into()
        }
    }

    /// The source that the configuration gives the resource, or else the provider's name. Null if it has no such provider.
    pub fn configured_provider(&self) -> Value {
        let Some(configuration) = &self.evidence.configuration else { return unknown(NO_CONFIGURATION) };
        let (resource, stored) = (self.instance.resource, self.instance.provider());
        let locked = || self.evidence.locked.iter().map(|entry| &entry.provider);
        let namesake = || {
            let namesakes = Vec::from_iter(locked().filter(|provider| provider.name == stored.name));
            if let [only] = namesakes[..] { Some(only.clone()) } else { None }
        };
        let wanted = configuration
            .provider_of(resource)
            .or_else(|| configuration.required_provider("", &stored.name))
            .or_else(namesake);
        let spelled = |wanted: Provider| match locked().rfind(|provider| provider.serves(&wanted)) {
            Some(in_lock) => in_lock.to_string(),
            None if wanted.agrees_with(stored) => stored.to_string(),
            None => wanted.qualified().to_string(),
        };
        wanted.map(spelled).into()
    }

    /// The provider configuration that the configuration gives the resource, as a state spells it.
    pub fn configured_provider_block(&self) -> Value {
        let Some(configuration) = &self.evidence.configuration else { return unknown(NO_CONFIGURATION) };
        let spelled = || {
            let (module, ProviderConfig { provider, alias }) =
                configuration.provider_block_of(self.instance.resource)?;
            let mut locked = self.evidence.locked.iter().map(|entry| &entry.provider);
            let source = locked.find(|locked| locked.serves(&provider)).unwrap_or(&provider).qualified();
            let source = if provider.is_built_in() { BUILT_IN.into() } else { source.to_string() };
            let parts = [module, format!("provider[\"{source}\"]"), alias.unwrap_or_default()];
            Some(Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("."))
        };
        spelled().map_or_else(
            || unknown("the configuration does not give it one provider configuration"),
            Value::from,
        )
    }

    /// Whether the `provider` block that the state names is still there. The default one of the root module needs none.
    pub fn has_provider_block(&self) -> Value {
        let spelling = self.instance.resource.provider_spelling.as_deref().unwrap_or_default();
        let (module, stored) = (ProviderConfig::module_of(spelling), ProviderConfig::of_spelling(spelling));
        let Some(stored) = stored.filter(|stored| !module.is_empty() || stored.alias.is_some()) else {
            return true.into();
        };
        let configuration = self.evidence.configuration.as_ref();
        let has_block =
            configuration.and_then(|configuration| configuration.has_provider_block(module, &stored));
        has_block.map_or_else(|| unknown(NO_CONFIGURATION), Value::from)
    }
}
