//! The one pass over a state, which checks its syntax and splits it down to the members of each instance.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use crate::json::Members;

#[derive(Default)]
pub struct Document<'a> {
    pub top: Members<'a>,
    pub resources: Vec<Listed<'a>>,
    pub modules: Vec<Members<'a>>,
}

/// A resource of version 4.
#[derive(Default)]
pub struct Listed<'a> {
    pub members: Members<'a>,
    pub instances: Vec<Members<'a>>,
}

fn list<'de, A: MapAccess<'de>, T: Deserialize<'de>>(
    map: &mut A,
    into: &mut Vec<T>,
) -> Result<bool, A::Error> {
    *into = map.next_value::<Option<_>>()?.unwrap_or_default();
    Ok(true)
}

impl<'de> Visitor<'de> for Document<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a state")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, map: A) -> Result<Self, A::Error> {
        self.top = Members::read(map, |name, map| match name {
            "resources" => list(map, &mut self.resources),
            "modules" => list(map, &mut self.modules),
            _ => Ok(false),
        })?;
        Ok(self)
    }
}

impl<'de> Visitor<'de> for Listed<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a resource")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, map: A) -> Result<Self, A::Error> {
        self.members =
            Members::read(map, |name, map| Ok(name == "instances" && list(map, &mut self.instances)?))?;
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Document<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Document::default())
    }
}

impl<'de> Deserialize<'de> for Listed<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Listed::default())
    }
}
