//! Our attempt at a remote lock, which keeps track of whether the lock may be ours.

use std::cell::{Cell, RefCell};

use anyhow::Result;

use super::net::{Net, fails_with};
use crate::backend::StuckLock;
use crate::backend::lock::LockAttempt;
use crate::terraform::LockInfo;

/// One run's claim to one lock.
pub struct Claim {
    pub info: LockInfo,
    may_be_held: Cell<bool>,
    /// The id that `force-unlock` takes, if it is known.
    pub unlock_id: RefCell<Option<String>>,
}

impl Claim {
    pub fn new(location: &str) -> Self {
        let info = LockInfo::new(location);
        Claim { unlock_id: Some(info.id.clone()).into(), may_be_held: false.into(), info }
    }

    pub fn may_be_held(&self) -> bool {
        self.may_be_held.get()
    }

    /// Sends a request that takes the lock, with retries. Any try that was not refused may have taken it.
    pub fn request<T>(&self, net: Net, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        net.retry(|| {
            let result = request();
            let may_have_arrived = result.is_ok() || fails_with(&result, |error| !error.is_refusal());
            self.may_be_held.update(|may| may || may_have_arrived);
            result
        })
    }

    /// Passes on the result of a step that checks whose the lock is. If the step failed, the lock may be ours.
    pub fn unless_shown<T>(&self, step: Result<T>) -> Result<T> {
        step.inspect_err(|_| self.may_be_held.set(true))
    }

    /// The outcome of a try that found `holder` with the lock. The lock is ours if a request of ours arrived twice.
    pub fn against(&self, holder: Option<LockInfo>) -> LockAttempt<()> {
        let Some(holder) = holder else { return LockAttempt::HeldBy("someone who left no name".into()) };
        self.may_be_held.set(holder.id == self.info.id);
        if self.may_be_held() { LockAttempt::Taken(()) } else { LockAttempt::HeldBy(holder.to_string()) }
    }

    pub fn left_behind(self, cause: String) -> StuckLock {
        StuckLock { cause, id: self.unlock_id.into_inner() }
    }
}
