//! Stepping through JSON from any offset, which serde_json cannot do. It tells only that a text is wrong, not why.

use super::{Members, Node};

/// A place in a JSON text.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

/// The length of a short string without escapes at the start of `text`. Most keys are such, and a reader is slow to set up.
fn short_plain_string(text: &[u8]) -> Option<usize> {
    let inner = text.strip_prefix(b"\"")?;
    let end = inner.iter().take(32).position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    (inner[end] == b'"').then_some(end + 2)
}

impl<'a> Cursor<'a> {
    fn pass_space(&mut self) {
        // Indentation comes in long runs.
        let bytes = self.text.as_bytes();
        self.at += usize::from(bytes.get(self.at) == Some(&b'\n'));
        while bytes[self.at..].starts_with(b"    ") {
            self.at += 4;
        }
        self.at +=
            bytes[self.at..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count();
    }

    /// Passes `mark`, with the white space around it.
    pub fn pass(&mut self, mark: u8) -> Option<()> {
        self.pass_space();
        self.text.as_bytes().get(self.at).filter(|byte| **byte == mark)?;
        self.at += 1;
        self.pass_space();
        Some(())
    }

    pub fn node(&mut self) -> Option<Node<'a>> {
        let rest = &self.text[self.at..];
        if let Some(length) = short_plain_string(rest.as_bytes()) {
            self.at += length;
            return Some(Node(&rest[..length]));
        }
        let mut reader = jiter::Jiter::new(rest.as_bytes());
        let node = match reader.next_skip() {
            Ok(()) => Node(rest.get(..reader.current_index())?),
            // jiter limits nesting and the length of numbers, and Terraform does not.
            Err(_) => serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?,
        };
        self.at += node.text().len();
        Some(node)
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
        self.items(*b"{}", |cursor| {
            let key = cursor.node()?;
            let name = key.string()?;
            cursor.pass(b':')?;
            let value = if intercept(&name, cursor)? { Node::NULL } else { cursor.node()? };
            members.push(key, &name, value);
            Some(())
        })?;
        Some(members)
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
