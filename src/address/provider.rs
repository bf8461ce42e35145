//! A provider's identity, under every spelling of its address.

use std::fmt;

const PUBLIC_REGISTRIES: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];
/// Namespaces under which the registries serve HashiCorp's own providers.
const HASHICORP: [&str; 3] = ["hashicorp", "opentofu", "terraform-providers"];

/// The identity of a provider. Parts that a spelling leaves out are `None`, and agree with anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Provider {
    host: Option<String>,
    namespace: Option<String>,
    pub name: String,
}

impl Provider {
    /// Reads `name`, `namespace/name` or `host/namespace/name`.
    pub fn parse(source: &str) -> Option<Self> {
        let source = source.trim().to_ascii_lowercase();
        let mut parts = source.rsplitn(3, '/');
        let is_name =
            |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let name = parts.next().filter(is_name)?.to_owned();
        let namespace = parts.next().filter(|namespace| *namespace != "-").map(str::to_owned);
        Some(Provider { name, namespace, host: parts.next().map(str::to_owned) })
    }

    /// Reads a state's `provider`. Old states leave it out, and the resource type implies it.
    pub fn from_state(spelling: Option<&str>, resource_type: &str) -> Self {
        spelling.and_then(split).and_then(|(_, source, _)| Provider::parse(source)).unwrap_or_else(|| {
            let name = resource_type.split('_').next().unwrap_or_default().to_owned();
            Provider { host: None, namespace: None, name }
        })
    }

    /// Whether the address lacks the namespace that Terraform 0.13 introduced.
    pub fn is_legacy(&self) -> bool {
        self.namespace.is_none()
    }

    /// Whether the namespace has an underscore, which only Terraform 1.16 and later can read.
    pub fn needs_terraform_1_16(&self) -> bool {
        self.namespace.as_ref().is_some_and(|namespace| namespace.contains('_'))
    }

    pub fn is_from_terraform(&self) -> bool {
        self.host.as_deref() == Some(PUBLIC_REGISTRIES[0])
    }

    pub fn is_from_opentofu(&self) -> bool {
        self.host.as_deref() == Some(PUBLIC_REGISTRIES[1])
    }

    /// The provider with the default host, if it has none.
    pub fn qualified(&self) -> Self {
        Provider { host: self.host.clone().or(Some(PUBLIC_REGISTRIES[0].into())), ..self.clone() }
    }

    /// The provider with the namespace that Terraform assumes, and without its host if that is a public registry.
    pub fn short(&self) -> Self {
        let host = self.host.clone().filter(|host| !PUBLIC_REGISTRIES.contains(&host.as_str()));
        Provider { host, ..self.completed(false) }
    }

    /// Whether the address has all three parts, as in a lock file.
    pub fn is_whole(&self) -> bool {
        self.host.is_some() && self.namespace.is_some()
    }

    /// A state's `spelling` of another provider, changed to this one. The module and the alias stay.
    pub fn in_place_of(&self, spelling: &str) -> Option<String> {
        let (module, _, alias) = split(spelling)?;
        Some(format!("{module}provider[\"{}\"]{alias}", self.qualified()))
    }

    /// The provider with the namespace that Terraform assumes, and in the public registry that `other` is from.
    pub(super) fn completed_like(&self, other: Option<&Provider>) -> Self {
        self.completed(other.is_some_and(Provider::is_from_opentofu))
    }

    /// The provider with the namespace and the host that Terraform assumes, or OpenTofu.
    pub fn completed(&self, is_for_opentofu: bool) -> Self {
        let registry = PUBLIC_REGISTRIES[usize::from(is_for_opentofu)];
        let namespace = self.namespace.clone().or(Some(HASHICORP[0].into()));
        Provider { host: self.host.clone().or(Some(registry.into())), namespace, name: self.name.clone() }
    }

    /// Whether a user who types this provider means exactly `stored`. One without a namespace has none, or HashiCorp's.
    pub(super) fn names(&self, stored: &Provider) -> bool {
        let is_host = match (&self.host, &stored.host) {
            (_, None) => self.host.as_deref().is_none_or(|host| PUBLIC_REGISTRIES.contains(&host)),
            (None, Some(host)) => PUBLIC_REGISTRIES.contains(&host.as_str()),
            (typed, host) => typed == host || (self.is_legacy() && stored.is_legacy()),
        };
        let is_implied =
            self.is_legacy() && self.host.is_none() && stored.namespace.as_deref() == Some(HASHICORP[0]);
        self.name == stored.name && is_host && (self.namespace == stored.namespace || is_implied)
    }

    /// Whether installing this provider serves a state that names `stored`. OpenTofu takes the providers of Terraform's
    /// registry from its own.
    pub fn serves(&self, stored: &Provider) -> bool {
        let stored = stored.qualified();
        let is_taken_over = self.is_from_opentofu() && stored.host.as_deref() == Some(PUBLIC_REGISTRIES[0]);
        (&self.name, &self.namespace) == (&stored.name, &stored.namespace)
            && (self.qualified().host == stored.host || is_taken_over)
    }

    /// Whether the provider is part of Terraform, and so is never installed.
    pub fn is_built_in(&self) -> bool {
        self.name == "terraform" && self.namespace.as_deref().is_none_or(|namespace| namespace == "builtin")
    }

    pub fn agrees_with(&self, other: &Provider) -> bool {
        fn agree(a: Option<&str>, b: Option<&str>, synonyms: &[&str]) -> bool {
            a.zip(b).is_none_or(|(a, b)| a == b || (synonyms.contains(&a) && synonyms.contains(&b)))
        }
        self.name == other.name
            && agree(self.namespace.as_deref(), other.namespace.as_deref(), &HASHICORP)
            && agree(self.host.as_deref(), other.host.as_deref(), &PUBLIC_REGISTRIES)
    }
}

/// The module path, the source address or legacy name, and the alias, with their dots.
pub(super) fn split(spelling: &str) -> Option<(&str, &str, &str)> {
    let mut rest = spelling;
    // A provider's module path has no instance keys, so a dot ends each name.
    while let Some(inside) = rest.strip_prefix("module.") {
        rest = inside.split_once('.')?.1;
    }
    let module = &spelling[..spelling.len() - rest.len()];
    let (source, alias) = match rest.strip_prefix("provider[\"") {
        Some(source) => source.split_once("\"]")?,
        None => {
            let name = rest.strip_prefix("provider.").unwrap_or(rest);
            name.split_at(name.find('.').unwrap_or(name.len()))
        }
    };
    Some((module, source, alias))
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(f, "{host}/"))?;
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/")?,
            None if self.host.is_some() => f.write_str("-/")?,
            None => {}
        }
        f.write_str(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_azurerm(spelling: &str) -> bool {
        let wanted = Provider::parse("hashicorp/azurerm").unwrap();
        Provider::from_state(Some(spelling), "azurerm_kubernetes_cluster").agrees_with(&wanted)
    }

    #[test]
    fn every_spelling_names_the_same_provider() {
        for spelling in [
            "",
            "azurerm.west",
            "provider.azurerm",
            "provider.azurerm.alias",
            "module.provider.module.b.provider.azurerm.alias",
            r#"provider["registry.terraform.io/hashicorp/azurerm"].alias"#,
            r#"module.a.provider["registry.terraform.io/-/azurerm"]"#,
            r#"provider["registry.opentofu.org/hashicorp/azurerm"].by["eu"]"#,
            r#"provider["registry.opentofu.org/opentofu/azurerm"]"#,
        ] {
            assert!(is_azurerm(spelling), "{spelling}");
        }
    }

    #[test]
    fn a_fork_or_an_alias_is_another_provider() {
        assert!(!is_azurerm(r#"provider["registry.terraform.io/someone/azurerm"]"#));
        assert!(!is_azurerm("provider.azurestack.azurerm"));
    }
}
