//! One current or deposed object, which can be asked about without decoding its attributes.

use std::borrow::Cow;

use serde_json::Value;

use super::entry::{Entry, Interner};
use super::field_types::{self, Problem};
use super::{Resource, fields};
use crate::address::{InstanceAddress, Key, ObjectAddress, Provider};
use crate::json::{Cursor, Members, Node};

/// One current or deposed object of a resource.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub resource: &'a Resource<'a>,
    pub(super) entry: Option<&'a Entry<'a>>,
}

impl Resource<'_> {
    /// The resource's current and deposed objects.
    pub fn instances(&self) -> impl Iterator<Item = Instance<'_>> {
        self.entries.iter().map(|entry| Instance { resource: self, entry: Some(entry) })
    }

    pub fn instance_at(&self, position: usize) -> Option<Instance<'_>> {
        let found = self.entries.binary_search_by_key(&position, |entry| entry.position).ok()?;
        Some(Instance { resource: self, entry: Some(&self.entries[found]) })
    }

    /// The first instance, or one with no attributes if it has none.
    pub fn representative(&self) -> Instance<'_> {
        Instance { resource: self, entry: self.entries.first() }
    }
}

impl<'a> Instance<'a> {
    /// The value of a member. Only its text counts: it may lie in another instance that has the same.
    #[inline]
    pub fn member(self, name: &str) -> Option<Node<'a>> {
        self.entry?.get(name)
    }

    pub(super) fn members(self) -> Members<'a> {
        self.entry.and_then(Entry::members).unwrap_or_default()
    }

    /// The fields of the instance that Terraform would refuse or drop.
    pub fn problems(self) -> Vec<Problem> {
        field_types::problems(&self.members(), self.resource.is_legacy)
    }

    /// Calls `look` with this instance as it is once it has the text `edited`.
    pub fn with_text<R>(self, edited: &str, look: &dyn Fn(Instance) -> R) -> R {
        let read =
            Entry::read(&mut Cursor { text: edited, at: 0 }, self.position(), &mut Interner::default());
        let entry = read.map(|mut entry| {
            entry.offset = self.offset();
            entry
        });
        look(Instance { resource: self.resource, entry: entry.as_ref() })
    }

    /// A number that two instances have in common only if their attributes have the same keys, at every depth.
    pub fn key_hash(self) -> u64 {
        self.entry.map_or(0, |entry| entry.key_hash)
    }

    pub fn key(self) -> Key {
        let stored = || Some(self.entry?.key.clone());
        self.resource.legacy_index.map(Key::Index).or_else(stored).unwrap_or_default()
    }

    pub fn deposed(self) -> Option<Cow<'a, str>> {
        if self.resource.is_legacy {
            self.position().checked_sub(1).map(|number| number.to_string().into())
        } else {
            self.member("deposed")?.string().filter(|key| !key.is_empty())
        }
    }

    pub fn is_tainted(self) -> bool {
        let (name, text) =
            if self.resource.is_legacy { ("tainted", "true") } else { ("status", "\"tainted\"") };
        self.member(name).is_some_and(|value| value.text() == text)
    }

    pub fn address(self) -> ObjectAddress {
        let instance = InstanceAddress { resource: self.resource.address(), key: self.key() };
        ObjectAddress { instance, deposed: self.deposed().map(Cow::into_owned) }
    }

    pub fn provider(self) -> &'a Provider {
        self.entry.and_then(|entry| entry.provider.as_ref()).unwrap_or(&self.resource.provider)
    }

    pub fn position(self) -> usize {
        self.entry.map_or(0, |entry| entry.position)
    }

    /// The offset of the instance in the state's text.
    pub fn offset(self) -> usize {
        self.entry.map_or(self.resource.offset, |entry| entry.offset)
    }

    pub fn node(self) -> Node<'a> {
        Node::at(self.resource.state_text, self.offset())
    }

    /// A string among the attributes. Versions 1 to 3 keep the `id` that counts beside them.
    pub fn text_attribute(self, name: &str) -> Option<Cow<'a, str>> {
        if name == "id"
            && let Some(id) = self.member(name)
        {
            return id.string();
        }
        match self.member("attributes") {
            Some(_) if name == "id" => self.entry?.id?.string(),
            nested => nested.or(self.member("attributes_flat"))?.members()?.string(name),
        }
    }

    /// The version of the resource type's schema under which the instance was written.
    pub fn schema_version(self) -> u64 {
        let in_meta = || self.member("meta")?.members()?.get("schema_version");
        let version = self.member("schema_version").or_else(in_meta);
        version.and_then(|version| version.text().trim_matches('"').parse().ok()).unwrap_or(0)
    }

    /// The field of this name beside the attributes, or null.
    pub fn field(self, name: &str) -> serde_json::Result<Value> {
        Ok(match self.member(name) {
            _ if name == "schema_version" => self.schema_version().into(),
            Some(stored) if fields::is_field(name) => fields::view(name, stored.decode()?),
            _ => Value::Null,
        })
    }

    /// The resources that the instance depends on, with their positions in the list.
    pub fn dependencies(self) -> impl Iterator<Item = (usize, Cow<'a, str>)> {
        let listed = self.member("dependencies").and_then(Node::elements).unwrap_or_default();
        listed.into_iter().enumerate().filter_map(|(position, name)| Some((position, name.string()?)))
    }
}
