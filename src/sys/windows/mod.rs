//! Windows.

mod access;
pub mod file_lock;
pub mod files;
mod process;
pub mod user;

pub use process::{ProcessGroup, program_path};

/// The terminal's settings. A prompt here reads single keys and never turns echo off, so none need to be put back.
pub struct TerminalMode;

impl TerminalMode {
    pub fn save() -> Option<Self> {
        None
    }

    pub fn restore(&self) {}
}
