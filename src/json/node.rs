//! A JSON value that has been checked for syntax but not decoded.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Clone, Copy)]
pub struct Node<'a>(&'a str);

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    /// Where this node lies in `whole`, the text that it was parsed from.
    pub fn span_in(self, whole: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - whole.as_ptr().addr();
        start..start + self.0.len()
    }

    pub fn decode<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        serde_json::from_str(self.0)
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') { self.decode::<String>().ok().map(Cow::Owned) } else { Some(inner.into()) }
    }

    pub fn members(self) -> Option<Members<'a>> {
        self.decode().ok()
    }

    pub fn elements(self) -> Option<Vec<Node<'a>>> {
        self.decode().ok()
    }
}

impl<'de> Deserialize<'de> for Node<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Node(raw.get()))
    }
}

pub struct Member<'a> {
    pub name: Cow<'a, str>,
    pub key: Node<'a>,
    pub value: Node<'a>,
}

/// An object's members in file order, duplicates included.
#[derive(Default)]
pub struct Members<'a>(pub Vec<Member<'a>>);

impl<'a> Members<'a> {
    /// The last member of that name, as Terraform reads it.
    pub fn find(&self, name: &str) -> Option<&Member<'a>> {
        self.0.iter().rfind(|member| member.name == name)
    }

    /// A member's value, unless it is absent or null.
    pub fn get(&self, name: &str) -> Option<Node<'a>> {
        self.find(name).map(|member| member.value).filter(|value| !value.is_null())
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name)?.string()
    }

    /// Reads an object. `intercept` may consume a member's value itself, and then returns true.
    pub fn read<A: MapAccess<'a>>(
        mut map: A,
        mut intercept: impl FnMut(&str, &mut A) -> Result<bool, A::Error>,
    ) -> Result<Self, A::Error> {
        let mut members = Vec::new();
        while let Some(key) = map.next_key::<Node>()? {
            let name = key.string().ok_or_else(|| A::Error::custom("invalid key"))?;
            if !intercept(&name, &mut map)? {
                members.push(Member { name, key, value: map.next_value()? });
            }
        }
        Ok(Members(members))
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor;
        impl<'de> Visitor<'de> for ObjectVisitor {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Members::read(map, |_, _| Ok(false))
            }
        }
        deserializer.deserialize_map(ObjectVisitor)
    }
}

/// Finds the line on which a node starts, counting on from the one before.
pub struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Lines { text, offset: 0, line: 1 }
    }

    pub fn of(&mut self, node: Node) -> usize {
        let offset = node.span_in(self.text).start;
        let between = &self.text.as_bytes()[self.offset.min(offset)..self.offset.max(offset)];
        let breaks = between.iter().filter(|byte| **byte == b'\n').count();
        self.line = if offset >= self.offset { self.line + breaks } else { self.line - breaks };
        self.offset = offset;
        self.line
    }
}
