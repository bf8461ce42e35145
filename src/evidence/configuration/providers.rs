//! The providers that a configuration requires and configures.

use hcl_edit::Decorate;
use hcl_edit::expr::{Expression, ObjectKey};

use super::body::{Body, Item};
use super::evaluate::Environment;
use super::module::written_address;
use super::{Configuration, key_of};
use crate::address::{ModulePath, Provider, ProviderConfig, without_keys};
use crate::state::Resource;

impl Body {
    /// The `provider` argument of a resource, such as `aws.west`.
    pub(super) fn provider_reference(&self) -> Option<String> {
        let text = written_address(self, "provider")?;
        // OpenTofu may give a key after the alias.
        Some(text.trim_matches('"').split('[').next()?.into())
    }

    /// The `providers` argument of a module call: each reference in the module, with the one in its caller. `None` if
    /// it cannot be read.
    fn passed_providers(&self) -> Option<Vec<(String, String)>> {
        let written = |expression: &Expression| {
            let mut bare = expression.clone();
            bare.decor_mut().clear();
            bare.to_string().trim_matches('"').to_owned()
        };
        let key = |key: &ObjectKey| match key {
            ObjectKey::Ident(name) => name.as_str().to_owned(),
            ObjectKey::Expression(key) => written(key),
        };
        match self.0.get("providers") {
            None => Some(Vec::new()),
            Some(Item::Attribute(_, map)) => Some(
                map.as_object()?.iter().map(|(inner, outer)| (key(inner), written(outer.expr()))).collect(),
            ),
            Some(Item::Json(_, map)) => map
                .as_object()?
                .iter()
                .map(|(inner, outer)| Some((inner.clone(), outer.as_str()?.into())))
                .collect(),
            Some(Item::Blocks(_)) => None,
        }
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

    /// The provider configuration of a declared resource, with the module that has its block. `None` if that cannot be
    /// told, or if OpenTofu's key chooses among several.
    pub fn provider_block_of(&self, resource: &Resource) -> Option<(String, ProviderConfig)> {
        let (provider, path) = (self.provider_of(resource)?, ModulePath::new(&resource.module));
        let own = self.instance(&resource.module).ok()?;
        let declared = own.module.find(&key_of(resource, &resource.type_name)).ok()?;
        let mut reference = match written_address(&declared.body, "provider") {
            Some(written) => written.trim_matches('"').to_owned(),
            None => resource.type_name.split('_').next()?.to_owned(),
        };
        let mut calls = path.calls()?;
        loop {
            if reference.contains('[') {
                return None;
            }
            let alias = reference.split_once('.').map(|(_, alias)| alias.to_owned());
            let wanted = ProviderConfig { provider: provider.clone(), alias };
            let Some((call, outer)) = calls.split_last() else { return Some((String::new(), wanted)) };
            let [module, caller] = [calls, outer].map(|calls| ModulePath::of_calls(calls.to_vec()));
            let caller = self.instance(caller.as_str()).ok()?;
            let passed = caller.module.find(&["module", &call.name]).ok()?.body.passed_providers()?;
            // An inherited default configuration goes by its source, whatever each module calls it.
            let is_wanted = |inner: &str| match &wanted.alias {
                Some(_) => inner == reference,
                None => {
                    !inner.contains('.')
                        && self
                            .provider_named(module.as_str(), inner)
                            .is_some_and(|named| named.agrees_with(&provider))
                }
            };
            if let Some((_, outer)) = passed.into_iter().find(|(inner, _)| is_wanted(inner)) {
                reference = outer;
            } else if self.has_provider_block(module.as_str(), &wanted)? {
                return Some((without_keys(module.as_str()), wanted));
            } else if wanted.alias.is_some() {
                return None;
            }
            calls = outer;
        }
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
