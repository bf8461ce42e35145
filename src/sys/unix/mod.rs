//! Linux and macOS.

pub mod file_lock;
pub mod files;
mod process;
mod terminal;
mod tethered;
pub mod user;

pub use process::{ProcessGroup, program_path, shell_command};
pub use terminal::TerminalMode;
pub use tethered::{Tethered, connect_local};
