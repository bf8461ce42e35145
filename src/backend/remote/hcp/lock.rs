//! Taking and releasing the lock of a workspace.
//!
//! The lock belongs to the token's user, and any program with a token of that user can release it. So we make sure that
//! a lock is ours before we use it or release it.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::api::{HELD_BY_ANOTHER, STILL_PENDING};
use super::description::{Description, Lock};
use super::state_version::PENDING_PAUSE;
use super::workspace::Workspace;
use crate::backend::lock::LockAttempt;
use crate::backend::remote::claim::Claim;
use crate::backend::remote::net::{RequestError, fails_with, unless};
use crate::backend::{LockSearch, Locks};
use crate::sys::interrupt;
use crate::terraform::LockInfo;

impl Workspace {
    fn act(&self, what: &'static str, action: &str, body: &Value) -> Result<Value> {
        let (api, id) = (&self.organization.api, self.described()?.id);
        api.until_admitted(|| api.post(what, &["workspaces", &id, "actions", action], body))
    }

    pub fn take_lock(&self, claim: &Claim) -> Result<LockAttempt<()>> {
        *claim.unlock_id.borrow_mut() = Some(format!("{}/{}", self.organization.name, self.name));
        let (id, body) = (self.described()?.id, json!({"reason": Lock::reason_for(&claim.info)}));
        let answer = claim.request(self.organization.api.net, || self.act("locking", "lock", &body));
        let answer = explain_denial(answer, "the token may not lock this workspace");
        let answer = unless(answer, RequestError::is_conflict)?;
        let described = answer.and_then(|answer| Description::of(&answer["data"], &answer["included"]));
        if let Some(lock) = described.and_then(|described| described.lock) {
            self.observed().lock = Some(lock);
            return Ok(LockAttempt::Taken(()));
        }
        Ok(match claim.unless_shown(self.describe())?.lock {
            None => claim.against(None),
            // A lock without a reason may be ours, after a lost answer, or may belong to our user's Terraform.
            Some(lock) if !lock.says_whose() => LockAttempt::HeldBy(lock.info(&id).to_string()),
            Some(lock) => claim.against(Some(lock.info(&id))),
        })
    }

    pub fn release_lock(&self, info: &LockInfo) -> Result<()> {
        let taken = self.observed().lock.take();
        let is_ours = || {
            let Some(lock) = self.describe()?.lock else { return Ok(false) };
            if taken.is_none() && !lock.says_whose() {
                bail!("a request for it got no clear answer");
            }
            Ok(lock.kind != "run"
                && (lock.reason == Lock::reason_for(info)
                    || taken.as_ref().is_some_and(|taken| taken.is_same_as(&lock))))
        };
        // Each try looks first, since another run of our user may take the lock as soon as a lost request has freed it.
        let mut is_first = true;
        self.organization.api.net.retry(|| {
            let is_known = std::mem::take(&mut is_first) && taken.is_some();
            if !is_ours().or_else(|error| if is_known { Ok(true) } else { Err(error) })? {
                return Ok(());
            }
            self.unlock_when_finalized("unlock", || Ok(())).or_else(|error| match error.downcast_ref() {
                Some(RequestError { code, .. }) if code == HELD_BY_ANOTHER => Ok(()),
                Some(refusal) if refusal.is_conflict() && !is_ours()? => Ok(()),
                _ => Err(error),
            })
        })
    }

    /// Unlocks, and tries again while the newest version is pending. `check` runs before each try.
    fn unlock_when_finalized(&self, action: &str, check: impl Fn() -> Result<()>) -> Result<()> {
        let deadline = Instant::now() + self.organization.api.net.timeout;
        let is_pending = |error: &RequestError| {
            error.code == STILL_PENDING && Instant::now() < deadline && !interrupt::has_given_up()
        };
        while unless(check().and_then(|()| self.act("unlocking", action, &json!({}))), is_pending)?.is_none()
        {
            std::thread::sleep(PENDING_PAUSE);
        }
        Ok(())
    }
}

impl Locks for Workspace {
    fn holder(&self, search: LockSearch) -> Result<Option<LockInfo>> {
        if search == LockSearch::Quick && self.described()?.lock.is_none() {
            return Ok(None);
        }
        let now = self.describe()?;
        Ok(now.lock.map(|lock| lock.info(&now.id)))
    }

    /// Unlocks, and else forces the lock, which takes an administrator's right unless the lock is our own user's.
    fn break_lock(&self, holder: &LockInfo) -> Result<()> {
        // OTF refuses with 500.
        let is_refused = |error: &RequestError| error.is_refusal() || error.status == Some(500);
        if unless(self.act("unlocking", "unlock", &json!({})), is_refused)?.is_some() {
            return Ok(());
        }
        let forced = self.unlock_when_finalized("force-unlock", || {
            let now = self.describe()?;
            match now.lock.map(|lock| lock.info(&now.id)) {
                Some(other) if other.id != holder.id => {
                    bail!("{other} has taken the lock meanwhile, so it was not released")
                }
                Some(_) => Ok(()),
                None => bail!("the lock has been released meanwhile"),
            }
        });
        explain_denial(forced, "only the lock's holder or an administrator of the workspace may release it")
    }
}

/// Adds the cause to the answer for what the token may not do: 404 from HCP Terraform, and 403 from the others.
fn explain_denial<T>(result: Result<T>, cause: &'static str) -> Result<T> {
    let is_denied = fails_with(&result, |error| matches!(error.status, Some(403 | 404)));
    if is_denied { result.context(cause) } else { result }
}
