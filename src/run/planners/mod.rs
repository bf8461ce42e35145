//! The planners of the commands.

mod edit;
mod migrate;
mod replay;
mod restore;

pub use edit::EditPlanner;
pub use migrate::MigrationPlanner;
pub use replay::ReplayPlanner;
pub use restore::RestorePlanner;
