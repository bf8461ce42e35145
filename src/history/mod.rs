//! What is kept of each write, and every copy to which a state can go back.

mod copies;
mod errored;
mod every_copy;
mod journal;
mod last_run;
mod moves;
pub mod older;
mod owner;
mod place;
mod prune;
mod runs;
mod saved_plan;
mod saved_plan_file;
mod storage;
mod storages;
mod store;
mod stored_state;
mod survey;
#[cfg(test)]
mod tests;
mod timeline;
mod unfinished;
mod write;
mod writes;
mod written;

pub use copies::{Copies, CopyKind, FoundCopy, StateCopy, written_id};
pub use errored::ErroredFile;
pub use every_copy::{EveryCopy, SeenCopy};
pub use journal::{Audit, Entry, EntryStatus, JournalTransfer, Patched, Record};
pub use moves::UnreadableMove;
pub use place::BackupPlace;
pub use runs::{RunRecord, Runs};
pub use saved_plan::{
    SavedChange, SavedEdit, SavedEvidence, SavedMigration, SavedPart, SavedPlan, SavedReference,
    SavedRequest, SavedState, SavedWorkdir,
};
pub use store::History;
pub use stored_state::StoredState;
pub use survey::{CopySummary, Survey, WholeCopy};
pub use timeline::{Changes, Timeline, Touch, When, Write};
pub use unfinished::UnfinishedMove;
pub use write::{Backup, PendingWrite};
pub use writes::{hidden_by, standing, without_doubtful_undos};
