//! One state in a service: how it is locked and written, and what each failure means.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::claim::Claim;
use super::net::RequestError;
use super::{Digest, LockMode, Seen, Service, Stored};
use crate::backend::lock::acquire;
use crate::backend::{
    Backend, BackendError, BackupReceipt, Content, Identity, LockError, LockGuard, LockSearch, Provenance,
    Released, RemoteVariables, Restamped, Snapshot, StateArg, StateHandle, StuckLock, Version, Wait,
    WriteError,
};
use crate::sys::interrupt;
use crate::terraform::LockInfo;

/// How much of an object is enough to tell a state from anything else.
const PEEK: u64 = 4096;

/// One state in a [`Service`].
pub struct RemoteState {
    service: Arc<dyn Service>,
    key: String,
    location: String,
    without_lock: bool,
    seen: Mutex<Seen>,
    accepts_wrong_digest: AtomicBool,
}

impl RemoteState {
    /// The handle of the state at `key`. `identity` may hold a credential, and `location` may not.
    pub fn handle(
        service: Arc<dyn Service>,
        key: &str,
        location: String,
        identity: String,
        arg: StateArg,
    ) -> StateHandle {
        let without_lock = arg.without_lock;
        let state = RemoteState {
            service,
            key: key.into(),
            location: location.clone(),
            without_lock,
            seen: Mutex::default(),
            accepts_wrong_digest: false.into(),
        };
        StateHandle::new(location, arg, Identity::Url(identity), Box::new(state))
    }

    fn fetch(&self) -> Result<Option<Stored>> {
        let stored = self.service.get(&self.key, None)?;
        let seen = stored.as_ref().map(|stored| Seen {
            exists: true,
            serial: stored.serial,
            encryption: stored.encryption.clone(),
        });
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = seen.unwrap_or_default();
        Ok(stored)
    }

    fn unlock(&self, claim: Claim) -> Option<StuckLock> {
        let error = interrupt::unlocking(|| self.service.unlock(&self.key, &claim.info)).err()?;
        Some(claim.left_behind(format!("{error:#}")))
    }

    fn seen(&self) -> Seen {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Backend for RemoteState {
    fn read(&self) -> Result<Snapshot> {
        Ok(self.fetch()?.ok_or(BackendError::Missing)?.bytes.into())
    }

    fn peek(&self) -> Result<Vec<u8>> {
        Ok(self.service.get(&self.key, Some(PEEK))?.unwrap_or_default().bytes)
    }

    fn lock<'a>(&'a self, old: &'a Snapshot, wait: Wait<'a>) -> Result<Box<dyn LockGuard + 'a>, LockError> {
        self.check_writable()?;
        let mut guard =
            LockedRemote { state: self, old, claim: None, current: Stored::default(), warnings: Vec::new() };
        if !self.holds_lock() {
            return Ok(Box::new(guard));
        }
        self.service.check_lock_is_own(&self.key)?;
        let (claim, seen) = (Claim::new(&self.location), self.seen());
        let Err(error) = acquire(wait, || self.service.lock(&self.key, &claim, &seen)) else {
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
        self.check_lock_mode()?;
        if self.holds_lock() {
            self.service.check_lock_settings()?;
        }
        self.service.check_writable()
    }

    fn check_lock_mode(&self) -> Result<()> {
        match self.service.lock_mode() {
            LockMode::Unstated(flags) if !self.without_lock => {
                bail!(
                    "it is not known how this state is locked. Give {flags}; or --lock=false, to write \
                     without a lock"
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

    fn holds_lock(&self) -> bool {
        !self.without_lock && !matches!(self.service.lock_mode(), LockMode::Absent)
    }

    fn versions(&self, serial: Option<u64>) -> Result<Vec<Version>> {
        self.service.versions(&self.key, serial)
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.service.read_version(&self.key, id)
    }

    fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>> {
        self.service.holder(&self.key, search)
    }

    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        self.service.break_lock(&self.key, holder)
    }

    fn digest(&self) -> Result<Option<Digest>> {
        self.service.digest(&self.key)
    }

    fn remote_variables(&self) -> Option<RemoteVariables> {
        self.service.remote_variables()
    }

    fn accept_wrong_digest(&self) {
        self.accepts_wrong_digest.store(true, Ordering::Relaxed);
    }

    fn provenance(&self) -> Provenance {
        let Seen { encryption, serial, .. } = self.seen();
        Provenance { encryption, serial, is_pulled: false }
    }
}

/// A [`RemoteState`] under its lock.
struct LockedRemote<'a> {
    state: &'a RemoteState,
    old: &'a Snapshot,
    /// `None` where no lock is taken.
    claim: Option<Claim>,
    /// The object as the check found it, without its bytes.
    current: Stored,
    warnings: Vec<String>,
}

impl LockedRemote<'_> {
    /// No answer proves what became of a write: a gateway may send it twice, or lose or invent the answer.
    fn write_and_read_back(&mut self, new: &[u8]) -> Result<(), WriteError> {
        let LockedRemote { state, old, claim, current, warnings } = self;
        let version = current.version.clone();
        loop {
            let answer =
                state.service.write(&state.key, current, new, claim.as_ref().map(|claim| &claim.info));
            let step = answer
                .as_ref()
                .err()
                .map_or("reading back".into(), |error| format!("{error:#}; and then, reading back"));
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
        self.current.may_have_wrong_digest = self.state.accepts_wrong_digest.load(Ordering::Relaxed);
        ensure!(std::mem::take(&mut self.current.bytes) == *self.old.bytes, BackendError::Changed);
        Ok(())
    }

    fn write(&mut self, new: &Content, _: &BackupReceipt) -> Result<Option<Restamped>, WriteError> {
        let (RemoteState { service, key, .. }, new) = (self.state, new.joined());
        let lock = self.claim.as_ref().map(|claim| &claim.info);
        service
            .prepare(key, &self.old.bytes, &mut self.current, lock, &mut self.warnings)
            .map_err(WriteError::NotSent)?;
        self.write_and_read_back(new.as_bytes())?;
        // Only now: a write that has not arrived yet still may, and a digest of the old state would then be wrong.
        if let Err(error) = service.settle(key, &self.current, new.as_bytes()) {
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
