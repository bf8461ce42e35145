//! How the provider that a state gives a resource compares with the configuration and the lock file.

use serde_json::Value;

use super::InstanceEvidence;
use super::instance::NO_CONFIGURATION;
use crate::address::{Provider, ProviderConfig};
use crate::hcl::unknown;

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
