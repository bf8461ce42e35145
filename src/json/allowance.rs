//! A bound on the memory that decoding takes. Each value takes up to some 400 bytes, however little text it is.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Node, decode};

/// The number of values that may still be decoded from one input.
pub struct Allowance {
    limit: usize,
    spent: usize,
}

impl Allowance {
    pub const fn of(limit: usize) -> Self {
        Allowance { limit, spent: 0 }
    }

    pub fn spend(&mut self, values: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(values);
        ensure!(self.spent <= self.limit, TooManyValues(self.limit));
        Ok(())
    }

    /// Fails if a text has more values than `limit`.
    pub fn check(limit: usize, text: &str) -> Result<()> {
        if text.len() <= limit { Ok(()) } else { Allowance::of(limit).spend(count_items(text)) }
    }

    pub fn decode<'a, T: Deserialize<'a>>(&mut self, node: Node<'a>) -> Result<T> {
        self.spend(count_items(node.text()))?;
        decode(node.text())
    }
}

/// The error for an input that is beyond its [`Allowance`].
#[derive(Debug, thiserror::Error)]
#[error("it has more values than the limit of {0}")]
pub struct TooManyValues(usize);

/// How many elements and members a JSON text has, and one more for each empty collection.
///
/// Items that lie too deep to be decoded do not count.
pub fn count_items(text: &str) -> usize {
    let (mut count, mut depth, mut in_string, mut is_escaped) = (0, 0usize, false, false);
    for byte in text.bytes() {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        match byte {
            _ if in_string => continue,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        count += usize::from(matches!(byte, b',' | b'[' | b'{') && depth <= 128);
    }
    count
}
