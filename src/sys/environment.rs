//! Environment variables.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The value of an environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder of this program's caches.
pub fn cache_folder() -> Option<PathBuf> {
    let named = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let usual = || {
        if cfg!(windows) {
            variable("LOCALAPPDATA").map(Into::into)
        } else {
            Some(std::env::home_dir()?.join(".cache"))
        }
    };
    Some(named.or_else(usual)?.join("tfstate-fix"))
}

/// The folder for what this program keeps for a user, and that is no cache.
pub fn state_folder() -> Option<PathBuf> {
    let named = variable("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let usual = || {
        if cfg!(windows) {
            variable("LOCALAPPDATA").map(Into::into)
        } else if cfg!(target_os = "macos") {
            Some(std::env::home_dir()?.join("Library/Application Support"))
        } else {
            Some(std::env::home_dir()?.join(".local/state"))
        }
    };
    Some(named.or_else(usual)?.join("tfstate-fix"))
}

/// Whether this program runs in a CI job, whose disk is gone afterwards.
pub fn is_ci() -> bool {
    variable("CI").is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
}

/// The folder in which programs keep a user's settings.
pub fn settings_folder() -> Option<PathBuf> {
    if cfg!(windows) { variable("APPDATA").map(Into::into) } else { std::env::home_dir() }
}

/// The page of the CI job in which this program runs.
pub fn ci_job_url() -> Option<String> {
    let github = || {
        let [server, repository, run] =
            ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
        Some(format!("{}/{}/actions/runs/{}", server?, repository?, run?))
    };
    let azure = || {
        let [server, project, build] =
            ["SYSTEM_COLLECTIONURI", "SYSTEM_TEAMPROJECTID", "BUILD_BUILDID"].map(variable);
        Some(format!("{}{}/_build/results?buildId={}", server?, project?, build?))
    };
    let whole = ["CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL"];
    github().or_else(azure).or_else(|| whole.into_iter().find_map(variable))
}

/// A path with the home directory for its leading `~`, where no shell has expanded that.
pub fn with_home(path: &Path) -> Result<PathBuf> {
    if let Ok(rest) = path.strip_prefix("~") {
        return Ok(std::env::home_dir().context("there is no home directory for ~ to stand for")?.join(rest));
    }
    ensure!(
        !path.to_string_lossy().starts_with('~'),
        "~ stands only for your own home directory, as in ~/name. For a directory of this name, write ./ before it"
    );
    Ok(path.into())
}
