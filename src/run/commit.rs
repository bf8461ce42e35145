//! The one way in which states are written: lock, check, back up, write, read back, journal, unlock.
//!
//! The states of a group go through each of these steps together. All are locked, in an order that every run shares, so
//! that two runs cannot wait for each other. They are written in the order given, and the first failure stops the rest.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Context, Result};
use log::debug;

use crate::backend::{
    Content, LockError, LockGuard, Released, Restamped, Snapshot, StateHandle, Wait, WriteError,
};
use crate::base::join;
use crate::history::{Backup, History, PendingWrite, Record, UnfinishedMove};

/// One state of a group.
pub struct Write<'a> {
    pub handle: &'a StateHandle,
    pub history: &'a History,
    /// The state as it was proposed for. If it is any different under the lock, nothing is written.
    pub old: &'a Snapshot,
    /// The new content and its record. `None` for a state that must only stay as it is while the others are written.
    pub new: Option<(&'a Content<'a>, Record)>,
    /// The moves between states in which it has a part.
    pub moves: Vec<UnfinishedMove>,
    /// Called when its backup is about to be made.
    pub before_backup: &'a (dyn Fn() + Sync),
}

/// A write that has been made and read back.
pub struct Written {
    pub serial: u64,
    /// With `--output`, where the result went. The source is then untouched and needs no backup.
    pub output: Option<String>,
    pub backup: Option<Backup>,
}

/// How one state of a group fared.
#[derive(Default)]
pub struct Committed {
    /// The result of the write. `None` if none was tried.
    pub result: Option<Result<Written>>,
    pub released: Released,
    /// The group stopped after a write that was made, or may have been.
    pub is_half_done: bool,
}

/// The position of the state at which a group stopped, and why.
type Failure = (usize, anyhow::Error);

/// A write that has been read back, with the position of its state.
type Done<'a> = (usize, PendingWrite<'a>, Option<Restamped>);

pub fn commit(group: &[Write], wait: Wait) -> Vec<Committed> {
    let mut outcomes = Vec::from_iter(group.iter().map(|_| Committed::default()));
    let (mut order, mut guards, mut done) = (Vec::from_iter(0..group.len()), BTreeMap::new(), Vec::new());
    order.sort_by_key(|index| &group[*index].handle.identity);
    let mut encoded = Vec::new();
    for (index, Write { handle, new, .. }) in group.iter().enumerate() {
        match new.as_ref().map_or(Ok(None), |(new, _)| handle.encode(new)) {
            Ok(text) => encoded.push(text),
            Err(error) => {
                outcomes[index].result =
                    Some(Err(error.context("cannot encrypt the state, so nothing was written")));
                return outcomes;
            }
        }
    }
    let encoded = Vec::from_iter(encoded.iter().map(|text| text.as_deref().map(|text| Content(vec![text]))));
    let locked = order.into_iter().try_for_each(|index| {
        let Write { handle, old, .. } = group[index];
        debug!("{}: locking", handle.location);
        let guard =
            handle.backend.lock(old.as_stored(), wait).map_err(|LockError { error, stuck_lock }| {
                outcomes[index].released.stuck_lock = stuck_lock;
                (index, error)
            })?;
        guards.insert(index, guard);
        Ok(())
    });
    let mut may_have_written = false;
    if let Err((index, error)) =
        locked.and_then(|()| under_locks(group, &encoded, &mut guards, &mut done, &mut may_have_written))
    {
        outcomes[index].is_half_done = may_have_written;
        outcomes[index].result = Some(Err(error));
    }
    for (index, guard) in guards {
        debug!("{}: unlocking", group[index].handle.location);
        outcomes[index].released = guard.release();
    }
    // The journal's last word needs no lock, so others do not have to wait for it.
    for (index, mut write, restamped) in done {
        let (serial, saved) = write.mark_written(restamped);
        let warning = saved
            .err()
            .map(|error| format!("the state is written, but the journal could not record that: {error:#}"));
        outcomes[index].released.warnings.extend(warning);
        outcomes[index].result = Some(Ok(Written { serial, output: None, backup: Some(write.backup()) }));
    }
    outcomes
}

/// `encoded` has what each backend is to store, where that is not the state's own text.
fn under_locks<'a>(
    group: &'a [Write],
    encoded: &[Option<Content>],
    guards: &mut BTreeMap<usize, Box<dyn LockGuard + '_>>,
    done: &mut Vec<Done<'a>>,
    may_have_written: &mut bool,
) -> Result<(), Failure> {
    for (index, guard) in guards.iter_mut() {
        if group.len() > 1 { guard.check_for_group() } else { guard.check() }
            .map_err(|error| (*index, error))?;
    }
    let mut pending = VecDeque::new();
    let mut write_all = || {
        for (index, guard) in guards.iter_mut() {
            back_up(&group[*index], encoded[*index].as_ref(), &mut **guard, |write| {
                pending.push_back((*index, write))
            })
            .map_err(|error| (*index, error))?;
        }
        for (index, Write { handle, history, old, moves, .. }) in group.iter().enumerate() {
            let started = moves
                .iter()
                .filter(|each| !each.is_stored())
                .try_for_each(|each| history.start_move(each, handle, old));
            started
                .map_err(|error| (index, error.context("cannot record the move, so nothing was written")))?;
        }
        while let Some((index, write)) = pending.pop_front() {
            let Some(((new, _), guard)) = group[index].new.as_ref().zip(guards.get_mut(&index)) else {
                continue;
            };
            let error = match guard.write(encoded[index].as_ref().unwrap_or(new), &write.receipt) {
                Ok(restamped) => {
                    done.push((index, write, restamped));
                    *may_have_written = true;
                    continue;
                }
                Err(WriteError::NotSent(error)) => {
                    write.abandon();
                    error
                }
                Err(WriteError::Refused(error)) => {
                    write.mark_refused();
                    error
                }
                Err(WriteError::Sent(error)) => {
                    *may_have_written = true;
                    error
                }
            };
            return Err((index, error));
        }
        Ok(())
    };
    let result = write_all();
    for (_, unsent) in pending {
        unsent.abandon();
    }
    for Write { history, moves, .. } in group {
        for each in moves.iter().filter(|each| result.is_ok() || !(*may_have_written || each.is_stored())) {
            history.end_move(each);
        }
    }
    result
}

/// Stores the backup while the guard gets ready. `keep` gets the pending write, even if that fails.
fn back_up<'a>(
    write: &'a Write,
    encoded: Option<&Content>,
    guard: &mut dyn LockGuard,
    keep: impl FnOnce(PendingWrite<'a>),
) -> Result<()> {
    let Write { handle, history, old, new: Some((new, record)), .. } = write else { return Ok(()) };
    (write.before_backup)();
    let (pending, staged) =
        join(|| history.back_up(handle, old, new, record.clone()), || guard.stage(encoded.unwrap_or(new)));
    let pending = pending.context("cannot make a backup, so nothing was written")?;
    debug!("{}: backed up to {}", handle.location, pending.backup().location);
    keep(pending);
    staged
}
