//! The operating system: files, locks, processes, signals and the clock.
//!
//! `unix` and `windows` have the same items, and hold all that differs between the systems.

mod clock;
mod editor;
mod environment;
mod files;
pub mod git;
pub mod interrupt;
pub mod process;
mod runtime;
mod scratch;
mod start;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use clock::now;
pub use editor::Editor;
pub use environment::{cache_folder, ci_job_url, is_ci, settings_folder, state_folder, variable, with_home};
pub use files::{
    Disk, from_here, is_at, read, read_text, real_path, sha256_of_file, stage, visible_entries, write_private,
};
pub use platform::files::{
    FileId, copy_access, create_private, create_private_folder, is_in_use, is_standard_output, link,
    link_count, overwrite_start, sync_file, sync_folder,
};
pub use platform::user::{could_be_planted, is_own, who};
pub use platform::{Tethered, connect_local, file_lock, program_path};
pub use runtime::block_on;
pub use scratch::{Scratch, private_folder_in, private_scratch, remove_abandoned_scratch};
pub use start::{change_directory, command_line, from_start, repeat_in_commands, start_directory};
#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;
