//! The ways back: `restore` and `undo`, and releasing a lock that a crashed run has left.

mod restore;
#[cfg(test)]
mod tests;
mod undo;
mod unlock;
mod way_back;

pub use restore::{RESTORE, RestoreProposer, RestoreSource};
pub use undo::{UNDO, UndoProposer};
pub use unlock::{HeldLock, LockSurvey, release_lock};
pub use way_back::WayBack;
