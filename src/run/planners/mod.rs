//! The planners of the commands.

mod actions;
mod doctor;
mod doctor_commands;
mod edit;
mod migrate;
mod move_command;
mod past;
mod replay;
mod restore;
mod transfer;

pub use actions::{ActionPlanner, Part};
pub use doctor::DoctorPlanner;
pub use edit::EditPlanner;
pub use migrate::MigrationPlanner;
pub use replay::ReplayPlanner;
pub use restore::RestorePlanner;
