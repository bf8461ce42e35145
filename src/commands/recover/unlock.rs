//! Releasing a lock that another run has left.

use anyhow::{Result, bail, ensure};

use crate::backend::{Backend, LockSearch};
use crate::model::{Operation, OperationKind};
use crate::terraform::LockInfo;

pub const UNLOCK: Operation = Operation::new("unlock", OperationKind::Look);

/// Releases the lock of `holder`. It looks before and after, since some servers release any lock, and some none.
pub fn release_lock(backend: &dyn Backend, holder: &LockInfo) -> Result<()> {
    match backend.holder(LockSearch::Thorough)? {
        None => return Ok(()),
        Some(now) if now.id != holder.id => {
            bail!("{now} has taken the lock meanwhile, so it was not released")
        }
        Some(_) => backend.break_lock(holder)?,
    }
    let is_held = backend.holder(LockSearch::Thorough)?.is_some_and(|now| now.id == holder.id);
    ensure!(!is_held, "the backend has kept the lock. It may belong to a connection that is still open");
    Ok(())
}
