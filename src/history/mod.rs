//! The way back from a write: backups, the journal, and whether a restore is safe.

mod damaged;
mod journal;
mod restore;
mod storage;
mod store;
mod unfinished;
mod write;

pub use journal::{Entry, EntryStatus, JournalTransfer, Patched, Record};
pub use restore::{ChosenBackup, Safety};
pub use store::{BackupPlace, History};
pub use unfinished::{UnfinishedMove, UnreadableMove};
pub use write::{Backup, PendingWrite};
