//! Stepping through JSON from any offset, which serde_json cannot do. It tells only that a text is wrong, not why.

use std::borrow::Cow;

use super::scan::{self, FoundKey};
use super::{Members, Node};

/// A JSON text, and the offset at which reading goes on.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// Passes `mark`, with the white space around it.
    #[inline(always)]
    pub fn pass(&mut self, mark: u8) -> Option<()> {
        let bytes = self.text.as_bytes();
        self.at = scan::space(bytes, self.at);
        bytes.get(self.at).filter(|byte| **byte == mark)?;
        self.at = scan::space(bytes, self.at + 1);
        Some(())
    }

    /// The text from here to `end`, which is then passed.
    fn take(&mut self, end: usize) -> Node<'a> {
        Node(&self.text[std::mem::replace(&mut self.at, end)..end])
    }

    pub fn node(&mut self) -> Option<Node<'a>> {
        self.node_with_keys(|_| {})
    }

    /// Reads a value, and calls `on_key` with the keys at every depth of it.
    pub fn node_with_keys(&mut self, on_key: impl FnMut(FoundKey)) -> Option<Node<'a>> {
        Some(self.take(scan::value(self.text.as_bytes(), self.at, on_key)?))
    }

    /// Passes a null, if one is next.
    pub fn pass_null(&mut self) -> bool {
        let is_null = self.text[self.at..].starts_with("null");
        self.at += if is_null { "null".len() } else { 0 };
        is_null
    }

    /// Reads an object. `intercept` may read a member's value itself and give true; that member then reads as null.
    pub fn members(
        &mut self,
        mut intercept: impl FnMut(&str, &mut Self) -> Option<bool>,
    ) -> Option<Members<'a>> {
        let mut members = Members::default();
        self.each_member(|key, name, cursor| {
            members.push(key, name, if intercept(name, cursor)? { Node::NULL } else { cursor.node()? });
            Some(())
        })?;
        Some(members)
    }

    /// Has `value` read the value of each member of an object. It is given the key, and the decoded name.
    pub fn each_member(
        &mut self,
        mut value: impl FnMut(Node<'a>, &str, &mut Self) -> Option<()>,
    ) -> Option<()> {
        self.items(*b"{}", |cursor| {
            let (end, has_escapes) = scan::string(cursor.text.as_bytes(), cursor.at)?;
            let key = cursor.take(end);
            let name = if has_escapes { key.string()? } else { Cow::Borrowed(&key.0[1..key.0.len() - 1]) };
            cursor.pass(b':')?;
            value(key, &name, cursor)
        })
    }

    /// Has `item` read each item between two brackets.
    pub fn items(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.pass(open)?;
        if self.pass(close).is_some() {
            return Some(());
        }
        loop {
            item(self)?;
            if self.pass(b',').is_none() {
                return self.pass(close);
            }
        }
    }
}
