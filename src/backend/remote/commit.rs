//! The order of a remote write, and what each failure means. It is the same for every service.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::claim::Claim;
use super::net::RequestError;
use super::{LockMode, Seen, Service, Stored};
use crate::backend::lock::{LockInfo, acquire};
use crate::backend::{Aftermath, Backend, BackendError, Commit, Content, Provenance, Snapshot};
use crate::sys::interrupt;

/// How much of an object is enough to tell a state from anything else.
const PEEK: u64 = 4096;

/// One state in a [`Service`].
pub struct RemoteState {
    pub service: Arc<dyn Service>,
    pub key: String,
    pub location: String,
    pub without_lock: bool,
    pub seen: Mutex<Seen>,
}

impl RemoteState {
    fn fetch(&self) -> Result<Option<Stored>> {
        let stored = self.service.get(&self.key, None)?;
        let seen = stored.as_ref().map(|stored| Seen { exists: true, encryption: stored.encryption.clone() });
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = seen.unwrap_or_default();
        Ok(stored)
    }

    fn seen(&self) -> Seen {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn replace(&self, old: &[u8], new: &[u8], lock: Option<&LockInfo>, commit: &mut Commit) -> Result<()> {
        let mut current = self.fetch()?.unwrap_or_default();
        ensure!(current.bytes == old, BackendError::Changed);
        current.bytes = Vec::new();
        (commit.back_up)()?;
        self.service.prepare(&self.key, old, &mut current, lock, &mut commit.aftermath.warnings)?;
        commit.aftermath.is_sent = true;
        self.write_and_read_back(current, [old, new], lock, commit.aftermath)?;
        // Only now: a write that has not arrived yet still may, and a digest of the old state would then be wrong.
        let settled = self.service.settle(&self.key, new);
        commit.aftermath.warnings.extend(settled.err().map(|error| format!("{error:#}")));
        Ok(())
    }

    /// No answer proves what became of a write: a gateway may send it twice, or lose or invent the answer.
    fn write_and_read_back(
        &self,
        mut current: Stored,
        [old, new]: [&[u8]; 2],
        lock: Option<&LockInfo>,
        Aftermath { warnings, is_refused, .. }: &mut Aftermath,
    ) -> Result<()> {
        let version = current.version.clone();
        loop {
            let answer = self.service.write(&self.key, &current, new, lock);
            let stored = self.fetch().context("reading back").context(BackendError::Unconfirmed)?;
            let stored = stored.unwrap_or_default();
            if stored.bytes == new {
                let although =
                    |error| format!("the state is written, as reading it back shows, although {error:#}");
                warnings.extend(answer.err().map(although));
                warnings.extend(current.is_unconditional.then(|| {
                    "the server refuses conditional writes, so the state was written without a condition, as Terraform writes it".into()
                }));
                return Ok(());
            }
            let error = answer.err().unwrap_or(anyhow!("the state reads back differently"));
            let Some(refusal) = error.downcast_ref::<RequestError>().filter(|error| error.is_refusal())
            else {
                return Err(error.context(BackendError::Unconfirmed));
            };
            ensure!(stored.bytes == old && stored.version == version, BackendError::Overtaken);

            if !self.service.adapt(refusal, &mut current) {
                *is_refused = true;
                ensure!(!refusal.is_lease_conflict(), BackendError::Locked("a lease on the blob".into()));
                bail!("{error:#}. Reading the state back shows that it is unchanged");
            }
        }
    }
}

impl Backend for RemoteState {
    fn read(&self) -> Result<Snapshot> {
        Ok(self.fetch()?.ok_or(BackendError::Missing)?.bytes.into())
    }

    fn peek(&self) -> Result<Vec<u8>> {
        Ok(self.service.get(&self.key, Some(PEEK))?.unwrap_or_default().bytes)
    }

    fn commit(&self, snapshot: &Snapshot, content: &Content, commit: &mut Commit) -> Result<()> {
        self.check_writable()?;
        let text = content.joined();
        let (old, new) = (&*snapshot.bytes, text.as_bytes());
        if self.without_lock || matches!(self.service.lock_mode(), LockMode::Absent) {
            return self.replace(old, new, None, commit);
        }
        let (claim, seen) = (Claim::new(&self.location), self.seen());
        let locked = acquire(commit.wait, || self.service.lock(&self.key, &claim, &seen));
        let is_locked = locked.is_ok();
        let result = locked.and_then(|()| self.replace(old, new, Some(&claim.info), commit));
        let released = match is_locked || claim.may_be_held() {
            true if is_locked || self.service.checks_lock_id() => {
                interrupt::unlocking(|| self.service.unlock(&self.key, &claim.info))
            }
            true => Err(anyhow!("a request for it got no clear answer")),
            false => Ok(()),
        };
        commit.aftermath.stuck_lock = released.err().map(|error| claim.left_behind(format!("{error:#}")));
        result
    }

    fn check_writable(&self) -> Result<()> {
        match self.service.lock_mode() {
            LockMode::Unstated(flags) if !self.without_lock => {
                bail!(
                    "it is not known how this state is locked. Give {flags}; or --lock=false, to write without a lock"
                )
            }
            _ => Ok(()),
        }
    }

    fn lock_mode(&self) -> Option<String> {
        Some(match self.service.lock_mode() {
            _ if self.without_lock => format!("none (--lock=false){}", self.service.unlocked_risk()),
            LockMode::Known(mode) => mode,
            LockMode::Absent => "none, since the backend is set up without one".into(),
            LockMode::Unstated(_) => "not stated, so a write would be refused".into(),
        })
    }

    fn lock_address(&self) -> Option<String> {
        self.service.lock_address()
    }

    fn provenance(&self) -> Provenance {
        Provenance { encryption: self.seen().encryption, is_pulled: false }
    }
}
