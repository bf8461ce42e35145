//! The addresses of resources, their instances, and their objects.

use std::fmt;

use super::steps::steps;
use super::{Key, ModulePath, without_keys};

/// How the address of an output starts.
pub const OUTPUT_PREFIX: &str = "output.";

/// The address of a resource in one module instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceAddress {
    pub module: ModulePath,
    pub is_data: bool,
    pub type_name: String,
    pub name: String,
}

/// The address of one instance of a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceAddress {
    pub resource: ResourceAddress,
    pub key: Key,
}

/// The address of the current object of an instance, or of a deposed one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectAddress {
    pub instance: InstanceAddress,
    /// The key of a deposed object, or its position in a state of version 1 to 3.
    pub deposed: Option<String>,
}

impl ResourceAddress {
    /// The address that stands for an output of the root module in a finding. No resource has that type.
    pub fn of_output(name: &str) -> Self {
        ResourceAddress { type_name: "output".into(), name: name.into(), ..ResourceAddress::default() }
    }

    /// The name of the output that it stands for, if it does.
    pub fn output(&self) -> Option<&str> {
        (*self == ResourceAddress::of_output(&self.name)).then_some(&self.name)
    }

    pub fn with_type(&self, type_name: &str) -> Self {
        ResourceAddress { type_name: type_name.into(), ..self.clone() }
    }

    /// The address without its modules' keys, as the configuration and `dependencies` name it.
    pub fn in_configuration(&self) -> String {
        without_keys(&self.to_string())
    }
}

impl InstanceAddress {
    /// The same address as Terraform spells it.
    pub fn normalized(mut self) -> Self {
        self.resource.module = self.resource.module.normalized();
        self
    }

    /// Reads an address as Terraform prints it.
    pub fn parse(text: &str) -> Option<Self> {
        let (module, rest) = ModulePath::split_off(text);
        let (is_data, rest) = rest.strip_prefix("data.").map_or((false, rest), |rest| (true, rest));
        let (type_name, name, key) = match Vec::from_iter(steps(rest))[..] {
            [type_name, name] => (type_name, name, Key::None),
            [type_name, name, key] => (type_name, name, Key::parse(key)?),
            _ => return None,
        };
        let name = name.strip_prefix('.')?.into();
        let resource = ResourceAddress { module, is_data, type_name: type_name.into(), name };
        // A lone dot would give the address that stands for the whole state.
        (resource != ResourceAddress::default()).then_some(InstanceAddress { resource, key })
    }
}

impl From<ResourceAddress> for InstanceAddress {
    fn from(resource: ResourceAddress) -> Self {
        InstanceAddress { resource, key: Key::None }
    }
}

impl From<InstanceAddress> for ObjectAddress {
    fn from(instance: InstanceAddress) -> Self {
        ObjectAddress { instance, deposed: None }
    }
}

impl From<ResourceAddress> for ObjectAddress {
    fn from(resource: ResourceAddress) -> Self {
        InstanceAddress::from(resource).into()
    }
}

/// The default address stands for the state as a whole.
impl fmt::Display for ResourceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == ResourceAddress::default() {
            return f.write_str("(state)");
        }
        let module = self.module.as_str();
        let (dot, mode) = (if module.is_empty() { "" } else { "." }, if self.is_data { "data." } else { "" });
        write!(f, "{module}{dot}{mode}{}.{}", self.type_name, self.name)
    }
}

impl fmt::Display for InstanceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.resource, self.key)
    }
}

impl fmt::Display for ObjectAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&object_text(&self.instance, self.deposed.as_deref()))
    }
}

/// An object's address as Terraform prints it, also for the stored formats, which keep its parts as text.
pub fn object_text(instance: impl fmt::Display, deposed: Option<&str>) -> String {
    deposed.map_or_else(|| instance.to_string(), |key| format!("{instance} (deposed object {key})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_back_and_are_ordered_by_their_parts() {
        let ordered = [
            "a.b",
            "a.b[2]",
            "a.b[10]",
            r#"a.b["$${x}\"].y"]"#,
            "data.a.b",
            "module.data[9].a.b",
            r#"module.data[10].module.m["x.y"].data.a.b[0]"#,
        ];
        let parsed = ordered.map(|text| InstanceAddress::parse(text).unwrap());
        assert!(parsed.is_sorted() && !parsed[5].resource.is_data);
        assert_eq!(parsed.map(|address| address.to_string()), ordered);
        for text in ["", "a", "a[0]", "a.b.c", "a.b[0", "a.b[0][1]", "module.m"] {
            assert_eq!(InstanceAddress::parse(text), None, "{text}");
        }
    }
}
