//! Linux and macOS.

pub mod file_lock;
pub mod files;
mod parallel_read;
mod process;
mod terminal;
pub mod user;

pub use parallel_read::read_quickly;
pub use process::{ProcessGroup, program_path};
pub use terminal::TerminalMode;
