//! The one way in which a state is written: lock, check, back up, write, read back, journal, unlock.

use anyhow::{Context, Result};
use log::debug;

use crate::backend::{
    Content, LockError, LockGuard, Released, Restamped, Snapshot, StateHandle, Wait, WriteError,
};
use crate::base::join;
use crate::history::{Backup, History, PendingWrite, Record};

/// One write of one state.
pub struct Write<'a> {
    pub handle: &'a StateHandle,
    /// The state as it was planned for. If it is any different under the lock, nothing is written.
    pub old: &'a Snapshot,
    pub new: &'a Content<'a>,
    pub record: Record,
}

/// A write that has been made and read back.
pub struct Written {
    pub serial: u64,
    /// With `--output`, where the result went. The source is then untouched and needs no backup.
    pub output: Option<String>,
    pub backup: Option<Backup>,
}

impl Write<'_> {
    pub fn commit(&self, history: &History, wait: Wait) -> (Result<Written>, Released) {
        debug!("{}: locking", self.handle.location);
        let mut guard = match self.handle.backend.lock(self.old, wait) {
            Ok(guard) => guard,
            Err(LockError { error, stuck_lock }) => {
                return (Err(error), Released { stuck_lock, ..Released::default() });
            }
        };
        let result = self.under_lock(&mut *guard, history);
        debug!("{}: unlocking", self.handle.location);
        let mut released = guard.release();
        // The journal's last word needs no lock, so others do not have to wait for it.
        let written = result.map(|(mut write, restamped)| {
            let (serial, saved) = write.mark_written(restamped);
            if let Err(error) = saved {
                released
                    .warnings
                    .push(format!("the state is written, but the journal could not record that: {error:#}"));
            }
            Written { serial, output: None, backup: Some(write.backup()) }
        });
        (written, released)
    }

    fn under_lock<'h>(
        &'h self,
        guard: &mut dyn LockGuard,
        history: &'h History,
    ) -> Result<(PendingWrite<'h>, Option<Restamped>)> {
        guard.check()?;
        let back_up = || history.back_up(self.handle, self.old, self.new, self.record.clone());
        let (write, staged) = join(back_up, || guard.stage(self.new));
        let write = write.context("cannot make a backup, so nothing was written")?;
        debug!("{}: backed up to {}", self.handle.location, write.backup().location);
        match staged.map_err(WriteError::NotSent).and_then(|()| guard.write(self.new, &write.receipt)) {
            Ok(restamped) => Ok((write, restamped)),
            Err(WriteError::NotSent(error)) => {
                write.abandon();
                Err(error)
            }
            Err(WriteError::Refused(error)) => {
                write.mark_refused();
                Err(error)
            }
            Err(WriteError::Sent(error)) => Err(error),
        }
    }
}
