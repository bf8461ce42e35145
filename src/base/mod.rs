//! Helpers that know nothing of Terraform states, and touch neither the disk nor the clock.

mod encoding;
mod file_system;
mod hash;
mod limit;
mod names;
mod paths;
mod shell;
mod spelling;
mod text;
mod threads;
mod time;
mod version;

pub use encoding::{Decoded, EncodingError, SUBSTITUTE, decode, decode_damaged};
pub use file_system::FileSystem;
pub use hash::{sha256, sha256_of_all};
pub use limit::{Limit, TooLarge};
pub use names::{
    BACKUP_FOLDER, ERRORED_FILE, LOCK_FILE, PATCH_ENDING, RUN_ENDING, STATE_FILE, TERRAGRUNT_FILE,
    WORKSPACE_FOLDER, journal_entry_at,
};
pub use paths::{folder_of, name_of, portable, portable_text, relative_to, tidy};
pub use shell::{in_directory, remove_command, shell_line, shell_word};
pub use spelling::{nearest, suggestion};
pub use text::{
    clip, count, distinct, invisible_end, paragraphs, pattern, printable, printable_lines, quoted, some_of,
};
pub use threads::{STACK_SIZE, by_halves, join};
pub use time::{parse_since, parse_time};
pub use version::{Constraint, parse_version};
