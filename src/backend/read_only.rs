//! A state that can be read, and must not be written.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::{
    Backend, Digest, LockError, LockGuard, LockSearch, Provenance, RemoteVariables, Snapshot, Version, Wait,
};
use crate::terraform::LockInfo;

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

    fn check_lock_mode(&self) -> Result<()> {
        self.backend.check_lock_mode()
    }

    fn lock_mode(&self) -> Option<String> {
        self.backend.lock_mode()
    }

    fn provenance(&self) -> Provenance {
        self.backend.provenance()
    }

    fn peek(&self) -> Result<Vec<u8>> {
        self.backend.peek()
    }

    fn versions(&self, serial: Option<u64>) -> Result<Vec<Version>> {
        self.backend.versions(serial)
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.backend.read_version(id)
    }

    fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>> {
        self.backend.holder(search)
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.backend.break_lock(holder)
    }

    fn digest(&self) -> Result<Option<Digest>> {
        self.backend.digest()
    }

    fn remote_variables(&self) -> Option<RemoteVariables> {
        self.backend.remote_variables()
    }
}
