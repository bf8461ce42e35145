//! Windows.

mod access;
pub mod file_lock;
pub mod files;
mod process;
mod tethered;
pub mod user;

pub use process::{ProcessGroup, program_path, shell_command};
pub use tethered::{Tethered, connect_local};

/// The terminal's settings. A prompt here reads single keys and never turns echo off, so none need to be put back.
pub struct TerminalMode;

impl TerminalMode {
    pub fn save() -> Option<Self> {
        None
    }

    pub fn restore(&self) {}
}
