//! A JSON value that has been checked for syntax but not decoded.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Cursor;

/// The text of one JSON value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node<'a>(pub(super) &'a str);

impl<'a> Node<'a> {
    /// It lies in no text.
    pub const NULL: Self = Node("null");

    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// The object that starts at `offset` of a text whose syntax has been checked.
    pub fn at(whole: &'a str, offset: usize) -> Self {
        Cursor { text: whole, at: offset }.node().unwrap_or(Node(&whole[offset..offset]))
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
        Cursor { text: self.0, at: 0 }.members(|_, _| Some(false))
    }

    /// The keys at every depth, with their escapes as they are.
    pub fn keys(self) -> Vec<&'a str> {
        let mut keys = Vec::new();
        Cursor { text: self.0, at: 0 }
            .node_with_keys(|key| keys.push(&self.0[key.span.start + 1..key.span.end - 1]));
        keys
    }

    pub fn elements(self) -> Option<Vec<Node<'a>>> {
        let mut elements = Vec::new();
        Cursor { text: self.0, at: 0 }
            .items(*b"[]", |cursor| cursor.node().map(|node| elements.push(node)))?;
        Some(elements)
    }

    /// Calls `visit` with each element of a list, without keeping any. Null counts as an empty list.
    pub fn try_each_element(
        self,
        mut visit: impl FnMut(Node<'a>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut result = Ok(());
        let whole = Cursor { text: self.0, at: 0 }.items(*b"[]", |cursor| {
            result = visit(cursor.node()?);
            result.is_ok().then_some(())
        });
        result?;
        anyhow::ensure!(
            whole.is_some() || self.is_null(),
            "something other than a list stands in place of one"
        );
        Ok(())
    }

    /// The same for the names and the values of an object's members.
    pub fn try_each_member(
        self,
        mut visit: impl FnMut(&str, Node<'a>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut result = Ok(());
        let whole = Cursor { text: self.0, at: 0 }.each_member(|_, name, cursor| {
            result = visit(name, cursor.node()?);
            result.is_ok().then_some(())
        });
        result?;
        anyhow::ensure!(
            whole.is_some() || self.is_null(),
            "something other than an object stands in place of one"
        );
        Ok(())
    }

    /// The value of the last member of that name, or null. It takes no memory, however many members there are.
    pub fn member(self, wanted: &str) -> Node<'a> {
        let mut found = Node::NULL;
        _ = Cursor { text: self.0, at: 0 }.each_member(|_, name, cursor| {
            let value = cursor.node()?;
            if name == wanted {
                found = value;
            }
            Some(())
        });
        found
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
    /// These two are noted while reading, so that a search passes over other keys without fetching their text.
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

    /// `name` is what `key` spells.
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

/// A finder of line numbers, which counts on from the one before.
pub struct Lines<'a> {
    text: &'a str,
    /// An offset and its line.
    last: Cell<(usize, usize)>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Lines { text, last: Cell::new((0, 1)) }
    }

    pub fn of(&self, offset: usize) -> usize {
        let (known, line) = self.last.get();
        let breaks =
            memchr::memchr_iter(b'\n', &self.text.as_bytes()[known.min(offset)..known.max(offset)]).count();
        let line = if offset >= known { line + breaks } else { line - breaks };
        self.last.set((offset, line));
        line
    }
}
