//! The planners of the commands.

mod actions;
mod doctor;
mod doctor_commands;
mod edit;
mod list;
mod migrate;
mod move_command;
mod past;
mod repeats;
mod replay;
mod restore;
mod storage;
mod transfer;
mod undo;
mod way_back;

pub use actions::{ActionPlanner, Part};
pub use doctor::DoctorPlanner;
pub use edit::EditPlanner;
pub use list::ListPlanner;
pub use migrate::MigrationPlanner;
pub use replay::ReplayPlanner;
pub use restore::{RestorePlanner, RestoreSource};
pub use undo::UndoPlanner;
