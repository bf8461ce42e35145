//! The way back from a write: backups, the journal, and whether a restore is safe.

mod damaged;
mod journal;
mod restore;
mod storage;
mod store;
mod write;

pub use journal::{Entry, EntryStatus, Patched, Record};
pub use restore::Safety;
pub use store::{BackupPlace, History};
pub use write::{Backup, PendingWrite};
