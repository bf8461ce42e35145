//! Environment variables.

use std::path::PathBuf;

/// The value of an environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder for what this program keeps only to be faster.
pub fn cache_folder() -> Option<PathBuf> {
    let own = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(own.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("tfstate-fix"))
}
