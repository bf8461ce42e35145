//! The groups of flags that several commands share, and what each resolves to.

mod choice;
mod common;
mod edit;
mod plan_flags;
mod selection;
mod upgrade;
pub mod value;
mod variables;
mod write;

pub use choice::MigrateArgs;
pub use common::{CommonArgs, dry_run_goal};
pub use edit::EditArgs;
pub use plan_flags::KeyVariables;
pub use selection::{BatchArgs, StateSelection, read_input};
pub use upgrade::UpgradeArgs;
pub use value::ValueSource;
pub use write::{AccessArgs, BackupArgs, CommitArgs, WriteArgs, WriteOptions};
