//! The one pass over a state, which checks its syntax and splits it down to the members of each instance.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::resource::Providers;
use super::{Resource, StateError};
use crate::json::Members;

/// Resources and instances together. Each takes memory, however little text it is.
pub const MOST_OBJECTS: usize = 2_000_000;

pub struct Document<'a> {
    pub top: Members<'a>,
    /// A fault in them counts only once the document is known to be a state.
    pub resources: Result<Vec<Resource<'a>>, StateError>,
    pub modules: Vec<Members<'a>>,
}

/// A resource of version 4.
#[derive(Default)]
pub struct Listed<'a> {
    pub members: Members<'a>,
    pub instances: Vec<Members<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, StateError> {
        super::split::parse(text).map_or_else(|| Document::in_one_pass(text), Ok)
    }

    pub(super) fn in_one_pass(text: &'a str) -> Result<Self, StateError> {
        let (seen, mut reader) = (Cell::new(0), serde_json::Deserializer::from_str(text));
        let document =
            reader.deserialize_map(Top(&seen, text)).and_then(|document| reader.end().map(|()| document));
        document.map_err(|error| {
            if seen.get() > MOST_OBJECTS { StateError::TooMany } else { StateError::from_json(text, &error) }
        })
    }
}

/// Each visitor has the count of the objects so far.
struct Top<'c, 'a>(&'c Cell<usize>, &'a str);

#[derive(Clone, Copy)]
struct Entry<'c>(&'c Cell<usize>);

/// A list, or null for an empty one, whose items are read by the seed.
struct List<'c, S>(&'c Cell<usize>, S);

impl<'de> Visitor<'de> for Top<'_, 'de> {
    type Value = Document<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a state")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let (mut listed, mut modules, mut providers) = (Vec::new(), Vec::new(), Providers::default());
        let top = Members::read(map, |name, map| {
            match name {
                "resources" => listed = map.next_value_seed(List(self.0, Entry(self.0)))?,
                "modules" => modules = map.next_value_seed(List(self.0, PhantomData))?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        let resources =
            listed.into_iter().map(|each| Resource::current(self.1, each, &mut providers)).collect();
        Ok(Document { top, resources, modules })
    }
}

impl<'de> Visitor<'de> for Entry<'_> {
    type Value = Listed<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a resource")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut instances = Vec::new();
        let members = Members::read(map, |name, map| {
            if name == "instances" {
                instances = map.next_value_seed(List(self.0, PhantomData))?;
            }
            Ok(name == "instances")
        })?;
        Ok(Listed { members, instances })
    }
}

impl<'de> DeserializeSeed<'de> for Entry<'_> {
    type Value = Listed<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de, S: DeserializeSeed<'de> + Copy> Visitor<'de> for List<'_, S> {
    type Value = Vec<S::Value>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::with_capacity(1);
        while let Some(item) = list.next_element_seed(self.1)? {
            self.0.set(self.0.get() + 1);
            if self.0.get() > MOST_OBJECTS {
                return Err(A::Error::custom("too many objects"));
            }
            items.push(item);
        }
        Ok(items)
    }
}

impl<'de, S: DeserializeSeed<'de> + Copy> DeserializeSeed<'de> for List<'_, S> {
    type Value = Vec<S::Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}
