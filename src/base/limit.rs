//! Limits on the size of what is read.

use std::io::Read;

use anyhow::{Context, Result, ensure};

/// The largest size of some kind of input, in MiB.
#[derive(Clone, Copy)]
pub struct Limit(u64);

/// The error for an input beyond its [`Limit`].
#[derive(Debug, thiserror::Error)]
#[error("it is larger than the limit of {0} MiB")]
pub struct TooLarge(u64);

impl Limit {
    /// A state that is only read, or any answer of a server.
    pub const STATE: Limit = Limit(1024);
    /// A state that is written, since going back takes the state, a backup and the result of a write at once.
    pub const WRITTEN: Limit = Limit(384);

    /// A state that is in memory several times: for a change of its structure, or for a remote write.
    pub const REWRITTEN: Limit = Limit(256);
    /// A state that is merged with others, which are all in memory at once.
    pub const MERGED: Limit = Limit(128);
    /// The new text of one write, which is in memory several times.
    pub const NEW_TEXT: Limit = Limit(64);
    /// The states that are written together, which are all in memory several times.
    pub const GROUP: Limit = Limit(128);
    /// Journal entries and patch files, which grow with the number of findings.
    pub const RECORD: Limit = Limit(256);
    /// A saved plan, which is in memory several times while it is checked for unknown fields.
    pub const SAVED_PLAN: Limit = Limit(128);
    /// Plan JSON that a flag names.
    pub const PLAN: Limit = Limit(256);
    /// The values of one object in such a plan.
    pub const PLANNED_OBJECT: Limit = Limit(32);
    /// The schemas of providers.
    pub const SCHEMA: Limit = Limit(128);
    /// One answer of a provider.
    pub const ANSWER: Limit = Limit(64);
    /// One file of Terraform's configuration, which a program may have made.
    pub const CONFIGURATION: Limit = Limit(64);
    /// What a plan or an apply has printed.
    pub const LOG: Limit = Limit(64);
    /// Migrations, variable files, settings and the like.
    pub const SOURCE: Limit = Limit(4);

    pub fn check(self, size: usize) -> Result<()> {
        ensure!(size as u64 <= self.0 << 20, TooLarge(self.0));
        Ok(())
    }

    /// Makes room for `more` bytes in the buffer, if that is within the limit. The buffer doubles, but not beyond the limit.
    pub fn reserve(self, buffer: &mut Vec<u8>, more: u64) -> Result<()> {
        let needed = buffer.len().saturating_add(more.try_into().unwrap_or(usize::MAX));
        self.check(needed)?;
        if needed > buffer.capacity() {
            let capacity = needed.max(buffer.capacity() * 2).min((self.0 << 20) as usize);
            buffer
                .try_reserve_exact(capacity - buffer.len())
                .context("there is not enough memory to read it")?;
        }
        Ok(())
    }

    /// Reads to the end. `size` is what the reader claims to hold, or 0 if it cannot tell.
    pub fn read_from(self, reader: impl Read, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reserve(&mut bytes, size)?;
        self.check(reader.take((self.0 << 20) + 1).read_to_end(&mut bytes)?)?;
        Ok(bytes)
    }
}
