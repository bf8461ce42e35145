//! The way back from a write: backups, the journal, and whether a restore is safe.

mod copies;
mod damaged;
mod journal;
mod prune;
mod restore;
mod runs;
mod storage;
mod store;
mod unfinished;
mod write;
mod written;

pub use copies::{Copies, CopyKind, CopySummary, StateCopy, errored_file};
pub use journal::{Audit, Entry, EntryStatus, JournalTransfer, Patched, Record};
pub use restore::{ChosenBackup, Safety, is_undone, masked_in};
pub use runs::{RunRecord, Runs};
pub use store::{BackupPlace, History};
pub use unfinished::{UnfinishedMove, UnreadableMove};
pub use write::{Backup, PendingWrite};
