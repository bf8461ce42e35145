//! How large a state may be for each kind of work, so that the work fits in 2 GB of memory.

use anyhow::{Context, Result, ensure};

use super::State;
use crate::base::Limit;

/// The most changes that the findings of one state may have. A comparison may have twice as many, so that it can show
/// whatever one write has done.
pub const MOST_CHANGES: usize = 100_000;

/// Something that is done to a state, and that needs more memory than reading it.
#[derive(Clone, Copy)]
pub enum Work {
    /// Changing values.
    Patch,
    /// Holding the state beside a copy, to compare the two or to put the copy back.
    Compare,
    /// Moving, removing or tainting instances, or changing a state of version 1 to 3.
    Restructure,
    /// Making one state of the parts of several.
    Merge,
}

impl Work {
    /// The limit on bytes, the limit on resources and instances together, and the start of a refusal.
    fn limits(self) -> (Limit, usize, &'static str) {
        match self {
            Work::Patch => (Limit::WRITTEN, 300_000, "the state cannot be patched"),
            Work::Compare => (Limit::WRITTEN, 300_000, "the state cannot be compared or restored"),
            Work::Restructure => (Limit::REWRITTEN, 300_000, "the state cannot be patched"),
            Work::Merge => (Limit::MERGED, 200_000, "the state cannot be merged with a copy"),
        }
    }

    /// Fails if a state of this many bytes is too large.
    pub fn check_size(self, bytes: usize) -> Result<()> {
        let (limit, _, refusal) = self.limits();
        limit.check(bytes).context(refusal)
    }

    pub fn check(self, state: &State) -> Result<()> {
        self.check_size(state.text.len())?;
        let (_, most, refusal) = self.limits();
        ensure!(
            state.resources.iter().map(|resource| 1 + resource.entries.len()).sum::<usize>() <= most,
            "{refusal}: it has more resources and instances than the limit of {most}"
        );
        Ok(())
    }
}
