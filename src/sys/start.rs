//! The directory in which the program was started, and in which the user will run the commands that it prints.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::base::shell_line;

/// After `--chdir`, the directory in which the program was started, and the flag's value.
static MOVED: OnceLock<(PathBuf, PathBuf)> = OnceLock::new();
/// A flag of this run that every printed command needs too.
static REPEATED: OnceLock<String> = OnceLock::new();

/// Goes to the directory of `--chdir`.
pub fn change_directory(folder: &Path) -> Result<()> {
    let start = std::env::current_dir()?;
    std::env::set_current_dir(folder)
        .with_context(|| format!("--chdir: cannot go to {}", folder.display()))?;
    MOVED.get_or_init(|| (start, folder.into()));
    Ok(())
}

pub fn start_directory() -> Option<PathBuf> {
    MOVED.get().map(|(start, _)| start.clone()).or_else(|| std::env::current_dir().ok())
}

/// A path as it is named from the directory in which the program was started.
pub fn from_start(path: &Path) -> PathBuf {
    MOVED.get().map_or(path.into(), |(_, folder)| folder.join(path))
}

/// The line that runs this program with these arguments. Their paths start at the current directory.
pub fn command_line<S: AsRef<str>>(arguments: &[S]) -> String {
    let chdir = MOVED.get().map(|(_, folder)| format!("--chdir={}", folder.display()));
    let start = ["tfstate-fix"].into_iter().chain(chdir.as_deref()).chain(REPEATED.get().map(String::as_str));
    shell_line(&Vec::from_iter(start.chain(arguments.iter().map(S::as_ref))))
}

/// Has [`command_line`] give this flag to every command.
pub fn repeat_in_commands(flag: String) {
    _ = REPEATED.set(flag);
}
