//! Linux and macOS.

pub mod file_lock;
pub mod files;
mod process;
mod terminal;
pub mod user;

pub use process::{ProcessGroup, program_path};
pub use terminal::TerminalMode;
