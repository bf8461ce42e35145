//! A state that can be read, and must not be written.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::{Backend, BackendFacts, LockError, LockGuard, Snapshot, Wait};

/// A backend that refuses every write, and passes all else on.
pub struct ReadOnly {
    pub backend: Arc<dyn Backend>,
    pub reason: String,
}

impl Backend for ReadOnly {
    fn lock<'a>(&'a self, _: &'a Snapshot, _: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        Err(anyhow!("{}", self.reason).into())
    }

    fn check_writable(&self) -> Result<()> {
        bail!("{}", self.reason)
    }

    fn read(&self) -> Result<Snapshot> {
        self.backend.read()
    }

    fn facts(&self) -> BackendFacts<'_> {
        self.backend.facts()
    }
}
