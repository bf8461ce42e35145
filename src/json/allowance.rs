//! A bound on the memory that decoding takes. Each value takes up to some 400 bytes, however little text it is.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

use super::{Node, count_items, describe_error};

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
        node.decode().map_err(|error| anyhow!(describe_error(&error)))
    }
}

/// The error for an input that is beyond its [`Allowance`].
#[derive(Debug, thiserror::Error)]
#[error("it has more values than the limit of {0}")]
pub struct TooManyValues(usize);
