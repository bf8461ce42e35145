//! One state in a service: how it is locked and written, and what each failure means.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::claim::Claim;
use super::net::RequestError;
use super::{LockMode, Seen, Service, StoredObject};
use crate::backend::lock::acquire;
use crate::backend::{
    Abilities, Backend, BackendError, BackendFacts, BackupReceipt, Content, Identity, LockError, LockGuard,
    Peek, Provenance, Released, Restamped, Snapshot, StateArg, StateHandle, StuckLock, Wait, WriteError,
};
use crate::sys::interrupt;

/// How much of an object is enough to tell a state from anything else.
const PEEK: u64 = 4096;

/// One state in a [`Service`].
pub struct RemoteState {
    service: Box<dyn Service>,
    location: String,
    without_lock: bool,
    seen: Mutex<Seen>,
}

impl RemoteState {
    /// The handle of the service's state. `identity` may hold a credential, and `location` may not.
    pub fn handle(
        service: Box<dyn Service>,
        location: String,
        identity: String,
        arg: StateArg,
    ) -> StateHandle {
        let without_lock = arg.without_lock;
        let state = RemoteState { service, location: location.clone(), without_lock, seen: Mutex::default() };
        StateHandle::new(location, arg, Identity::Url(identity), Box::new(state))
    }

    fn fetch(&self) -> Result<Option<StoredObject>> {
        let stored = self.service.get(None)?;
        let seen = stored.as_ref().map(|stored| Seen {
            exists: true,
            serial: stored.serial,
            encryption: stored.encryption.clone(),
        });
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = seen.unwrap_or_default();
        Ok(stored)
    }

    fn unlock(&self, claim: Claim) -> Option<StuckLock> {
        let error = interrupt::unlocking(|| self.service.unlock(&claim.info)).err()?;
        Some(claim.left_behind(format!("{error:#}")))
    }

    fn holds_lock(&self) -> bool {
        !self.without_lock && !matches!(self.service.lock_mode(), LockMode::Absent)
    }

    fn lock_problem(&self) -> Option<String> {
        match self.service.lock_mode() {
            LockMode::Unstated(flags) if !self.without_lock => Some(format!(
                "it is not known how this state is locked. Give {flags}; or --lock=false, to write without a lock"
            )),
            _ => None,
        }
    }

    fn seen(&self) -> Seen {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Backend for RemoteState {
    fn read(&self) -> Result<Snapshot> {
        Ok(self.fetch()?.ok_or(BackendError::Missing)?.bytes.into())
    }

    fn lock<'a>(&'a self, old: &'a Snapshot, wait: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        self.check_writable()?;
        let current = StoredObject::default();
        let mut guard = LockedRemote { state: self, old, claim: None, current, warnings: Vec::new() };
        if !self.holds_lock() {
            return Ok(Box::new(guard));
        }
        self.service.check_lock_is_own()?;
        let (claim, seen) = (Claim::new(&self.location), self.seen());
        let Err(error) = acquire(wait, || self.service.lock(&claim, &seen)) else {
            guard.claim = Some(claim);
            return Ok(Box::new(guard));
        };
        let stuck_lock = match (claim.may_be_held(), self.service.checks_lock_id()) {
            (false, _) => None,
            (true, true) => self.unlock(claim),
            (true, false) => Some(claim.left_behind("a request for it got no clear answer".into())),
        };
        Err(LockError { error, stuck_lock })
    }

    fn check_writable(&self) -> Result<()> {
        if let Some(problem) = self.lock_problem() {
            bail!(problem);
        }
        self.service.check_writable(self.holds_lock())
    }

    fn facts(&self) -> BackendFacts<'_> {
        let lock_mode = match self.service.lock_mode() {
            _ if self.without_lock => format!("none (--lock=false){}", self.service.unlocked_risk()),
            LockMode::Known(mode) => mode,
            LockMode::Absent => "none, since the backend is set up without one".into(),
            LockMode::Unstated(_) => "not stated, so a write would be refused".into(),
        };
        // `--lock=false` is about our own writes, and says nothing of the locks that others hold.
        let lock_problem = match self.service.lock_mode() {
            LockMode::Unstated(flags) => Some(format!(
                "it is not known how this state is locked, so its lock was not checked. Give {flags}"
            )),
            _ => None,
        };
        let Seen { encryption, serial, .. } = self.seen();
        BackendFacts {
            lock_mode: Some(lock_mode),
            lacks_lock: !self.holds_lock(),
            lock_problem,
            write_warning: None,
            provenance: Provenance { encryption, serial, is_pulled: false },
            abilities: Abilities { peek: Some(self), ..self.service.abilities() },
        }
    }
}

impl Peek for RemoteState {
    fn peek(&self) -> Result<Vec<u8>> {
        Ok(self.service.get(Some(PEEK))?.unwrap_or_default().bytes)
    }
}

/// A [`RemoteState`] under its lock.
struct LockedRemote<'a> {
    state: &'a RemoteState,
    old: &'a Snapshot,
    /// Our claim to the lock. `None` where no lock is taken.
    claim: Option<Claim>,
    /// The object as the check found it, without its bytes.
    current: StoredObject,
    warnings: Vec<String>,
}

impl LockedRemote<'_> {
    /// Writes, and judges by the read-back alone: a gateway may send a write twice, or lose or invent the answer.
    fn write_and_read_back(&mut self, new: &[u8]) -> Result<(), WriteError> {
        let LockedRemote { state, old, claim, current, warnings } = self;
        let version = current.version.clone();
        loop {
            let answer = state.service.write(current, new, claim.as_ref().map(|claim| &claim.info));
            let step = match &answer {
                Ok(()) => "reading back".into(),
                Err(error) => format!("{error:#}; and then, reading back"),
            };
            let stored = state.fetch().context(step).context(BackendError::Unconfirmed)?;
            let stored = stored.unwrap_or_default();
            if stored.bytes == new {
                if let Err(error) = answer {
                    warnings
                        .push(format!("the state is written, as reading it back shows, although {error:#}"));
                }
                if current.is_unconditional {
                    warnings.push(
                        "the server refuses conditional writes, so the state was written without a \
                         condition, as Terraform writes it"
                            .into(),
                    );
                }
                return Ok(());
            }
            let error = answer.err().unwrap_or(anyhow!("the state reads back differently"));
            let Some(refusal) = error.downcast_ref::<RequestError>().filter(|error| error.is_refusal())
            else {
                return Err(WriteError::Sent(error.context(BackendError::Unconfirmed)));
            };
            if stored.bytes != *old.bytes || stored.version != version {
                return Err(WriteError::Sent(BackendError::Overtaken.into()));
            }
            if !state.service.adapt(refusal, current) {
                return Err(WriteError::Refused(if refusal.is_lease_conflict() {
                    BackendError::Locked("a lease on the blob".into()).into()
                } else {
                    anyhow!("{error:#}. Reading the state back shows that it is unchanged")
                }));
            }
        }
    }
}

impl LockGuard for LockedRemote<'_> {
    fn check(&mut self) -> Result<()> {
        self.current = self.state.fetch()?.unwrap_or_default();
        ensure!(std::mem::take(&mut self.current.bytes) == *self.old.bytes, BackendError::Changed);
        Ok(())
    }

    fn write(&mut self, new: &Content, _: &BackupReceipt) -> Result<Option<Restamped>, WriteError> {
        let (service, new) = (&self.state.service, new.joined());
        let lock = self.claim.as_ref().map(|claim| &claim.info);
        let prepared = service.prepare(&self.old.bytes, &mut self.current, lock);
        self.warnings.append(&mut self.current.warnings);
        prepared.map_err(WriteError::NotSent)?;
        self.write_and_read_back(new.as_bytes())?;
        // Only a confirmed write is settled. Any other may still arrive, and make a digest of the old state wrong.
        if let Err(error) = service.settle(&self.current, new.as_bytes()) {
            self.warnings.push(format!("{error:#}"));
        }
        Ok(None)
    }

    fn release(mut self: Box<Self>) -> Released {
        let stuck_lock = self.claim.take().and_then(|claim| self.state.unlock(claim));
        Released { warnings: std::mem::take(&mut self.warnings), stuck_lock }
    }
}

impl Drop for LockedRemote<'_> {
    fn drop(&mut self) {
        if let Some(claim) = self.claim.take() {
            self.state.unlock(claim);
        }
    }
}
