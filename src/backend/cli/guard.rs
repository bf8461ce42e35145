//! A write through `state push`, for which no lock can be held.
//!
//! What protects a concurrent write is push's own check of the serial, so we push exactly the next serial, never with
//! `-force`. Push skips that check on a state that a destroy has emptied. So it never waits for the lock: we see the
//! lock free, then pull and compare, and only then push.

use std::process::Output;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{CliState, NO_ADDRESS, pulled};
use crate::backend::lock::{Attempt, acquire};
use crate::backend::{
    Backend, BackendError, BackupReceipt, Content, LockGuard, Released, Restamped, Snapshot, StuckLock, Wait,
    WriteError, or_empty,
};
use crate::state::State;
use crate::sys;
use crate::sys::process::Stopped;
use crate::terraform::Stderr;

/// A [`CliState`] that is about to be pushed.
pub struct Push<'a> {
    pub state: &'a CliState,
    pub old: &'a Snapshot,
    pub wait: Wait<'a>,
    pub released: Released,
}

impl Push<'_> {
    /// Runs a `state` command that takes the lock, and notes if it may have left the lock behind.
    fn run_locking(&mut self, arguments: &[&str], input: &[u8]) -> Result<Attempt<Output>> {
        let (verb, rest) = (arguments[0], &arguments[1..]);
        // Both are always given, since they must override any in TF_CLI_ARGS.
        let lock = format!("-lock={}", !self.state.route.without_lock);
        let result = self.state.run(&[&["state", verb, &lock, "-lock-timeout=0s"], rest].concat(), input);
        let said = result.as_ref().ok().map(|output| (output.status, Stderr::of(output)));
        let holder = said.as_ref().and_then(|(_, said)| said.holder(&sys::who()));
        let cause = match &said {
            None => result.as_ref().is_err_and(|error| error.is::<Stopped>()).then_some("was stopped"),
            Some((status, _)) if !matches!(status.code(), Some(0 | 1)) => Some("crashed"),
            Some((_, said)) if said.failed_to_unlock() => Some("could not release it"),
            Some((_, said)) if said.failed_to_upload() && self.state.is_hosted() => {
                Some("keeps it after a failed upload")
            }
            Some((_, said)) => (said.failed_to_lock() && holder.is_none() && !said.is_denied())
                .then_some("got no clear answer when it asked for it"),
        };
        if let Some(cause) = cause.filter(|_| !self.state.route.without_lock) {
            let cause = format!("`{} state {verb}` {cause}", self.state.program.name());
            self.released.stuck_lock = Some(StuckLock { cause, id: self.state.hosted_lock_id() });
        }
        match holder {
            Some(holder) => Ok(Attempt::HeldBy(self.state.route.settings.scrub(&holder.to_string()))),
            None => result.map(Attempt::Taken),
        }
    }

    /// Takes the lock and releases it at once, with the one command that does so and can change nothing.
    fn see_lock_free(&mut self) -> Result<Attempt<()>> {
        if self.state.route.without_lock {
            return Ok(Attempt::Taken(()));
        }
        match self.run_locking(&["rm", "-dry-run", NO_ADDRESS], b"")? {
            Attempt::HeldBy(holder) => Ok(Attempt::HeldBy(holder)),
            Attempt::Taken(output)
                if self.released.stuck_lock.is_some() || Stderr::of(&output).failed_to_lock() =>
            {
                Err(self
                    .state
                    .failure("state rm -dry-run", &output)
                    .context("cannot lock the state, so nothing was written"))
            }
            // It also fails where there is no state. Any failure that matters will stop the push too.
            Attempt::Taken(_) => Ok(Attempt::Taken(())),
        }
    }

    /// Sees that the lock is free, and then that the state is still the one that was planned for.
    fn see_unchanged(&mut self) -> Result<Attempt<()>> {
        let attempt = self.see_lock_free()?;
        if let Attempt::Taken(()) = attempt {
            ensure!(*or_empty(self.state.read())?.bytes == *self.old.bytes, BackendError::Changed);
        }
        Ok(attempt)
    }

    /// One try. Once an upload may have been made, the push's own failure is the inner result.
    fn push(&mut self, new: &str) -> Result<Attempt<Result<()>>> {
        if let Attempt::HeldBy(holder) = self.see_unchanged()? {
            return Ok(Attempt::HeldBy(holder));
        }
        Ok(match self.run_locking(&["push", "-"], new.as_bytes()) {
            Ok(Attempt::HeldBy(holder)) => Attempt::HeldBy(holder),
            Ok(Attempt::Taken(output)) if output.status.success() => Attempt::Taken(Ok(())),
            Ok(Attempt::Taken(output)) => {
                let (said, failure) = (Stderr::of(&output), self.state.failure("state push", &output));
                if said.stopped_before_upload() {
                    ensure!(!said.found_a_newer_state(), BackendError::Changed);
                    return Err(failure.context("nothing was written"));
                }
                Attempt::Taken(Err(failure))
            }
            Err(error) => Attempt::Taken(Err(error)),
        })
    }

    /// Fails unless the state now means what `new` means. `pushed` is what the push said of itself.
    fn read_back(&mut self, new: &str, pushed: Result<()>) -> Result<Restamped> {
        let (wanted, lineage) = {
            let new = State::parse(new)?;
            (pulled::meaning(&new)?, new.lineage)
        };
        let stored = self.state.pull().context("reading back")?;
        let text = State::decode(&stored.bytes)?;
        let state = State::parse(&text)?;
        let has_new_lineage = state.lineage != lineage;
        let is_written = pulled::meaning(&state)? == wanted
            && *stored.bytes != *self.old.bytes
            && (!has_new_lineage || self.old.bytes.is_empty());
        if !is_written {
            return Err(pushed.err().unwrap_or(anyhow!("the state reads back differently")));
        }
        let warnings = &mut self.released.warnings;
        if let Err(error) = pushed {
            warnings.push(format!("the state is written, as reading it back shows, although {error:#}"));
        }
        if has_new_lineage {
            warnings.push(
                "the backend had no state, so Terraform gave this one a new lineage and started its serial \
                 again"
                    .into(),
            );
        }
        let lineage = state.lineage.as_deref().map(str::to_owned);
        Ok(Restamped { serial: state.serial, lineage, sha256: stored.sha256().into() })
    }
}

impl LockGuard for Push<'_> {
    /// With no lock held, a check now would prove nothing. Each try at the push makes its own.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    fn check_for_group(&mut self) -> Result<()> {
        acquire(self.wait, || self.see_unchanged())
    }

    fn stage(&mut self, new: &Content) -> Result<()> {
        let new = new.joined();
        let new = State::parse(&new)?;
        check_push_is_safe(self.old, &new)?;
        // A state that could not be compared when it is read back must not be sent.
        pulled::meaning(&new).map(drop)
    }

    fn write(&mut self, new: &Content, _: &BackupReceipt) -> Result<Option<Restamped>, WriteError> {
        let new = new.joined();
        let pushed = acquire(self.wait, || self.push(&new)).map_err(WriteError::NotSent)?;
        Ok(Some(self.read_back(&new, pushed).context(BackendError::Unconfirmed)?))
    }

    fn release(self: Box<Self>) -> Released {
        self.released
    }
}

/// Fails unless `state push` of `new` would notice a write that came after `old`.
fn check_push_is_safe(old: &Snapshot, new: &State) -> Result<()> {
    ensure!(
        new.lineage.as_deref().is_some_and(|lineage| !lineage.is_empty()),
        "the state has no lineage, so `state push` would not notice another writer"
    );
    if old.bytes.is_empty() {
        return Ok(());
    }
    let text = State::decode(&old.bytes)?;
    let old = State::parse(&text)?;
    if old.lineage != new.lineage {
        // Some backends store an empty state as soon as a missing one is read.
        ensure!(pulled::is_empty(&old), "`state push` does not replace a state with one of another lineage");
    } else if old.serial.checked_add(1) != Some(new.serial) {
        bail!("`state push` is safe only with the very next serial, and this would be {}", new.serial);
    }
    Ok(())
}
