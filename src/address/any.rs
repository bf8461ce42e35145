//! An address as the user types it, which may be that of a module, a resource or an instance.

use std::fmt;

use anyhow::{Context, Result, bail};
use hcl_edit::Ident;

use super::{InstanceAddress, Key, ModulePath, syntax};

/// The valid address of a module instance, or of a resource with or without a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AnyAddress {
    Module(ModulePath),
    /// Without a key, the address may also stand for the whole resource.
    Instance(InstanceAddress),
}

impl AnyAddress {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (module, rest) = ModulePath::split_off(text);
        let address = match InstanceAddress::parse(text) {
            Some(instance) => Some(AnyAddress::Instance(instance.normalized())),
            None => {
                (rest.is_empty() && !text.ends_with('.')).then(|| AnyAddress::Module(module.normalized()))
            }
        };
        address.filter(AnyAddress::is_valid).with_context(|| {
            let hint = if text.contains('[') {
                ". A key is a whole number or a string in double quotes; put the address in single quotes, \
                 so that the shell keeps those"
            } else {
                ""
            };
            format!("{text} is not the address of a module, a resource or an instance{hint}")
        })
    }

    pub fn parse_instance(text: &str) -> Result<InstanceAddress> {
        match AnyAddress::parse(text)? {
            AnyAddress::Instance(address) => Ok(address),
            module => bail!("{module} is a module, and not an instance"),
        }
    }

    /// Whether Terraform would accept the address.
    pub fn is_valid(&self) -> bool {
        let is_key = |key: &Key| {
            !matches!(key, Key::Other(_))
                && !matches!(key, Key::Index(index) if i64::try_from(*index).is_err())
        };
        let is_name = |name: &str| Ident::try_new(name).is_ok();
        let is_module = |module: &ModulePath| {
            module
                .calls()
                .is_some_and(|calls| calls.iter().all(|call| is_name(&call.name) && is_key(&call.key)))
        };
        match self {
            AnyAddress::Module(module) => !module.as_str().is_empty() && is_module(module),
            AnyAddress::Instance(InstanceAddress { resource, key }) => {
                is_module(&resource.module)
                    && is_name(&resource.type_name)
                    && is_name(&resource.name)
                    && is_key(key)
                    && syntax::is_resource(&resource.in_configuration())
            }
        }
    }
}

impl fmt::Display for AnyAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AnyAddress::Module(module) => f.write_str(module.as_str()),
            AnyAddress::Instance(instance) => instance.fmt(f),
        }
    }
}
