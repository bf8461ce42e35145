//! Linux and macOS.

pub mod file_lock;
pub mod files;
mod huge_pages;
mod process;
mod terminal;
pub mod user;

pub use huge_pages::read_quickly;
pub use process::{ProcessGroup, program_path};
pub use terminal::TerminalMode;
