//! The proposers of the commands.

mod restore;
mod undo;
mod way_back;

pub use restore::{RestoreProposer, RestoreSource};
pub use undo::UndoProposer;
pub use way_back::WayBack;
