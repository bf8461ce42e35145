//! A JSON value that has been checked for syntax but not decoded.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The text of one JSON value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node<'a>(pub(super) &'a str);

impl<'a> Node<'a> {
    /// A null that lies in no text, and so has no span.
    pub const NULL: Self = Node("null");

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
}

impl Default for Node<'_> {
    fn default() -> Self {
        Node::NULL
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Node<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Node(raw.get()))
    }
}

/// One key of an object, with its value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Member<'a> {
    pub key: Node<'a>,
    pub value: Node<'a>,
    /// Facts about the key, noted while reading so that a search passes over other keys without fetching their text.
    has_escapes: bool,
    initial: Option<u8>,
}

impl<'a> Member<'a> {
    pub fn name(&self) -> Cow<'a, str> {
        self.key.string().unwrap_or_default()
    }

    fn is_named(&self, name: &str) -> bool {
        let quoted = self.key.0.as_bytes();
        if self.has_escapes {
            self.name() == name
        } else {
            self.initial == name.bytes().next() && quoted[1..quoted.len() - 1] == *name.as_bytes()
        }
    }
}

/// An object's members in file order, duplicates included.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Members<'a>(pub Vec<Member<'a>>);

impl<'a> Members<'a> {
    /// The last member of that name, as Terraform reads it.
    pub fn find(&self, name: &str) -> Option<&Member<'a>> {
        self.0.iter().rfind(|member| member.is_named(name))
    }

    /// A member's value, unless it is absent or null.
    pub fn get(&self, name: &str) -> Option<Node<'a>> {
        self.find(name).map(|member| member.value).filter(|value| !value.is_null())
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name)?.string()
    }

    /// Adds a member. `name` is the decoded `key`.
    pub fn push(&mut self, key: Node<'a>, name: &str, value: Node<'a>) {
        // Room for a usual instance at once, and none for an empty object.
        self.0.reserve(8usize.saturating_sub(self.0.len()));
        self.0.push(Member {
            key,
            value,
            has_escapes: name.len() + 2 != key.0.len(),
            initial: name.bytes().next(),
        });
    }
}
