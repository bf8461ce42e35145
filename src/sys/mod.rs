//! The operating system: files, locks, processes, signals and the clock.

mod clock;
mod environment;
pub mod file_lock;
mod files;
pub mod git;
pub mod interrupt;
mod large_file;
pub mod process;
mod terminal;
mod unix_files;
mod user;

pub use clock::now;
pub use environment::{cache_folder, ci_job_url, settings_folder, variable};
pub use files::{Disk, from_here, read, read_text, stage, visible_entries, write_private};
pub use large_file::{Bytes, EagerWriter, read_large, release_cache};
pub use unix_files::{
    copy_access, create_private, create_private_folder, is_at, is_same_file, is_standard_output, link,
    link_count, overwrite_start, private_scratch, sync_folder,
};
pub use user::{could_be_planted, who};
