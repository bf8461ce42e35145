//! A write through `state push`, under a lock that another run of the program holds for us where it can.
//!
//! Elsewhere, what protects a concurrent write is push's own check of the serial, so we push exactly the next serial,
//! never with `-force`. Push skips that check on a state that a destroy has emptied. So it never waits for the lock: we
//! see the lock free, then pull and compare, and only then push.

use std::process::Output;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{CliState, NO_ADDRESS, pulled};
use crate::backend::lock::{LockAttempt, acquire};
use crate::backend::{
    Backend, BackendError, BackupReceipt, Content, LockError, LockGuard, Released, Restamped, Snapshot,
    StuckLock, Wait, WriteError, or_empty,
};
use crate::state::State;
use crate::sys;
use crate::sys::interrupt;
use crate::sys::process::{Asked, Paused, Stopped};
use crate::terraform::Stderr;

const NOT_LOCKED: &str = "cannot lock the state, so nothing was written";

/// A [`CliState`] that is about to be pushed.
pub struct Push<'a> {
    state: &'a CliState,
    old: &'a Snapshot,
    wait: Wait<'a>,
    /// The program that holds the lock for us.
    holder: Option<Box<Paused>>,
    released: Released,
}

impl<'a> Push<'a> {
    /// Takes the lock, if it can be held.
    pub fn start(state: &'a CliState, old: &'a Snapshot, wait: Wait<'a>) -> Result<Self, LockError> {
        let mut push = Push { state, old, wait, holder: None, released: Released::default() };
        if let Some(provider) = state.provider_to_hold_by()
            && let Err(error) = acquire(wait, || push.try_to_hold(&provider))
        {
            return Err(LockError { error, stuck_lock: push.released.stuck_lock.take() });
        }
        Ok(push)
    }

    fn try_to_hold(&mut self, provider: &str) -> Result<LockAttempt<()>> {
        let ended = match self.state.ask_to_replace(provider) {
            Ok(Asked::Waiting(holder)) => {
                self.holder = Some(holder);
                return Ok(LockAttempt::Taken(()));
            }
            Ok(Asked::Ended(output)) => Ok(output),
            Err(error) => Err(error),
        };
        let output = match self.judge_locking("replace-provider", ended)? {
            LockAttempt::HeldBy(holder) => return Ok(LockAttempt::HeldBy(holder)),
            LockAttempt::Taken(output) => output,
        };
        if !output.status.success() || self.released.stuck_lock.is_some() {
            return Err(self.state.failure("state replace-provider", &output).context(NOT_LOCKED));
        }
        // It asks nothing if the provider has left the state.
        self.check_unchanged()?;
        self.released.warnings.push(format!(
            "`{} state replace-provider` did not wait at its question, so the state was locked for the push only",
            self.state.program.name()
        ));
        Ok(LockAttempt::Taken(()))
    }

    fn let_go(&mut self) {
        if let Some(holder) = self.holder.take() {
            // Once it is declined, the program releases the lock and ends.
            let ended = interrupt::unlocking(|| holder.answer(b"no\n", self.state.route.timeout));
            _ = self.judge_locking("replace-provider", ended);
        }
    }

    fn check_unchanged(&self) -> Result<()> {
        let now = or_empty(self.state.read())?;
        let is_same =
            now.bytes == self.old.bytes || (self.old.bytes.is_empty() && pulled::is_nothing(&now.bytes));
        ensure!(is_same, BackendError::Changed);
        Ok(())
    }

    /// Runs a `state` command that takes the lock, unless we hold it or go without.
    fn run_locking(&mut self, arguments: &[&str], input: &[u8]) -> Result<LockAttempt<Output>> {
        let (verb, rest) = (arguments[0], &arguments[1..]);
        let takes_lock = !self.state.route.without_lock && self.holder.is_none();
        // Both are always given, since they must override any in TF_CLI_ARGS.
        let lock = format!("-lock={takes_lock}");
        let result = self.state.run(&[&["state", verb, &lock, "-lock-timeout=0s"], rest].concat(), input);
        if takes_lock { self.judge_locking(verb, result) } else { result.map(LockAttempt::Taken) }
    }

    /// Says whether a command got the lock, and notes if it may have left the lock behind.
    fn judge_locking(&mut self, verb: &str, result: Result<Output>) -> Result<LockAttempt<Output>> {
        let said = result.as_ref().ok().map(|output| (output.status, Stderr::of(output)));
        let holder = said.as_ref().and_then(|(_, said)| said.holder(&sys::who()));
        let cause = match &said {
            None => result.as_ref().is_err_and(|error| error.is::<Stopped>()).then_some("was stopped"),
            Some((status, _)) if !matches!(status.code(), Some(0 | 1)) => Some("crashed"),
            Some((_, said)) if said.failed_to_unlock() => Some("could not release it"),
            Some((_, said)) if said.failed_to_upload() && self.state.route.settings.is_hosted() => {
                Some("keeps it after a failed upload")
            }
            Some((_, said)) => (said.failed_to_lock() && holder.is_none() && !said.is_denied())
                .then_some("got no clear answer when it asked for it"),
        };
        if let Some(cause) = cause {
            let cause = format!("`{} state {verb}` {cause}", self.state.program.name());
            self.released.stuck_lock = Some(StuckLock { cause, id: self.state.hosted_lock_id() });
        }
        match holder {
            Some(holder) => Ok(LockAttempt::HeldBy(self.state.route.settings.scrub(&holder.to_string()))),
            None => result.map(LockAttempt::Taken),
        }
    }

    /// Takes the lock and releases it at once, with the one command that does so and can change nothing.
    fn see_lock_free(&mut self) -> Result<LockAttempt<()>> {
        if self.state.route.without_lock {
            return Ok(LockAttempt::Taken(()));
        }
        let output = match self.run_locking(&["rm", "-dry-run", NO_ADDRESS], b"")? {
            LockAttempt::HeldBy(holder) => return Ok(LockAttempt::HeldBy(holder)),
            LockAttempt::Taken(output) => output,
        };
        // The command also fails where there is no state. Any other failure that matters will stop the push too.
        let has_failed = self.released.stuck_lock.is_some() || Stderr::of(&output).failed_to_lock();
        ensure!(!has_failed, self.state.failure("state rm -dry-run", &output).context(NOT_LOCKED));
        Ok(LockAttempt::Taken(()))
    }

    /// Sees that the lock is free, and then that the state is still the one that was planned for.
    fn see_unchanged(&mut self) -> Result<LockAttempt<()>> {
        let attempt = self.see_lock_free()?;
        if let LockAttempt::Taken(()) = attempt {
            self.check_unchanged()?;
        }
        Ok(attempt)
    }

    /// Tries the push once. Once an upload may have been made, the push's own failure is the inner result.
    fn push(&mut self, new: &str) -> Result<LockAttempt<Result<()>>> {
        if let Some(holder) = &mut self.holder {
            ensure!(!holder.has_ended(), "the program that held the lock has ended, so nothing was written");
        } else if let LockAttempt::HeldBy(holder) = self.see_unchanged()? {
            return Ok(LockAttempt::HeldBy(holder));
        }
        Ok(match self.run_locking(&["push", "-"], new.as_bytes()) {
            Ok(LockAttempt::HeldBy(holder)) => LockAttempt::HeldBy(holder),
            Ok(LockAttempt::Taken(output)) if output.status.success() => LockAttempt::Taken(Ok(())),
            Ok(LockAttempt::Taken(output)) => {
                let (said, failure) = (Stderr::of(&output), self.state.failure("state push", &output));
                if said.stopped_before_upload() {
                    ensure!(!said.found_a_newer_state(), BackendError::Changed);
                    return Err(failure.context("nothing was written"));
                }
                LockAttempt::Taken(Err(failure))
            }
            Err(error) => LockAttempt::Taken(Err(error)),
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
    /// Checks only under a held lock, since it would prove nothing otherwise. Each try at the push then checks.
    fn check(&mut self) -> Result<()> {
        if self.holder.is_some() { self.check_unchanged() } else { Ok(()) }
    }

    fn check_for_group(&mut self) -> Result<()> {
        if self.holder.is_some() {
            self.check_unchanged()
        } else {
            acquire(self.wait, || self.see_unchanged())
        }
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

    fn release(mut self: Box<Self>) -> Released {
        self.let_go();
        std::mem::take(&mut self.released)
    }
}

impl Drop for Push<'_> {
    fn drop(&mut self) {
        self.let_go();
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
