//! The providers that a configuration requires and configures.

use super::body::Body;
use super::evaluate::Environment;
use super::module::written_address;
use super::{Configuration, key_of};
use crate::address::{Provider, ProviderConfig};
use crate::state::Resource;

impl Body {
    /// The `provider` argument of a resource, such as `aws.west`.
    pub(super) fn provider_reference(&self) -> Option<String> {
        let text = written_address(self, "provider")?;
        // OpenTofu may give a key after the alias.
        Some(text.trim_matches('"').split('[').next()?.into())
    }
}

impl Configuration {
    /// The source that `required_providers` gives a local name.
    pub fn required_provider(&self, module: &str, name: &str) -> Option<Provider> {
        let instance = self.instance(module).ok()?;
        let settings = instance.module.all("terraform");
        let required =
            settings.filter_map(|(_, body)| body.block("required_providers").0.remove(name)).last()?;
        Provider::parse(Environment::default().item(&required)["source"].as_str()?)
            .filter(|source| !source.is_legacy())
    }

    /// The provider that a local name stands for in a module.
    fn provider_named(&self, module: &str, name: &str) -> Option<Provider> {
        self.required_provider(module, name).or_else(|| Provider::parse(&format!("hashicorp/{name}")))
    }

    /// The provider of a resource that is declared.
    pub fn provider_of(&self, resource: &Resource) -> Option<Provider> {
        let module = &self.instance(&resource.module).ok()?.module;
        if module.gap.is_some() {
            return None;
        }
        let reference = module.find(&key_of(resource, &resource.type_name)).ok()?.body.provider_reference();
        let name =
            reference.as_deref().map_or(resource.type_name.split('_').next(), |text| text.split('.').next());
        self.provider_named(&resource.module, name?)
    }

    /// Whether a module has the `provider` block for this configuration. `None` if that cannot be told.
    pub fn has_provider_block(&self, module: &str, wanted: &ProviderConfig) -> Option<bool> {
        if !self.is_called(module)? {
            return Some(false);
        }
        let files = &self.instance(module).ok()?.module;
        let is_there = files.all("provider").any(|(labels, body)| {
            let alias = body.0.get("alias").map(|alias| Environment::default().item(alias));
            let agrees = |named: Provider| named.agrees_with(&wanted.provider);
            let is_of_provider = labels[0] == wanted.provider.name
                || self.provider_named(module, &labels[0]).is_some_and(agrees);
            is_of_provider && alias.as_ref().and_then(|alias| alias.as_str()) == wanted.alias.as_deref()
        });
        if is_there || files.gap.is_none() { Some(is_there) } else { None }
    }
}
