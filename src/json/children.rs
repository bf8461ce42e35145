//! Reading the members and the elements of a [`Node`].

use anyhow::{Result, ensure};

use super::{Cursor, Members, Node};

impl<'a> Node<'a> {
    /// The object that starts at `offset` of a text whose syntax has been checked.
    pub fn at(whole: &'a str, offset: usize) -> Self {
        Cursor { text: whole, at: offset }.node().unwrap_or(Node(&whole[offset..offset]))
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
    pub fn try_each_element(self, mut visit: impl FnMut(Node<'a>) -> Result<()>) -> Result<()> {
        let mut result = Ok(());
        let whole = Cursor { text: self.0, at: 0 }.items(*b"[]", |cursor| {
            result = visit(cursor.node()?);
            result.is_ok().then_some(())
        });
        result?;
        ensure!(whole.is_some() || self.is_null(), "something other than a list stands in place of one");
        Ok(())
    }

    /// Calls `visit` with the name and the value of each member of an object. Null counts as an empty object.
    pub fn try_each_member(self, mut visit: impl FnMut(&str, Node<'a>) -> Result<()>) -> Result<()> {
        let mut result = Ok(());
        let whole = Cursor { text: self.0, at: 0 }.each_member(|_, name, cursor| {
            result = visit(name, cursor.node()?);
            result.is_ok().then_some(())
        });
        result?;
        ensure!(whole.is_some() || self.is_null(), "something other than an object stands in place of one");
        Ok(())
    }

    /// The value of the last member of that name, or null. It takes no memory, however many members there are.
    pub fn member(self, wanted: &str) -> Node<'a> {
        let mut found = Node::NULL;
        _ = self.try_each_member(|name, value| {
            if name == wanted {
                found = value;
            }
            Ok(())
        });
        found
    }
}
