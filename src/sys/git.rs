//! What git knows about a folder. Each answer is `None` outside a repository, or without git.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;

use super::process;
use crate::base::{folder_of, name_of};

fn output(folder: &Path, arguments: &[&str]) -> Option<String> {
    // Starting a program costs more than the rest of a small run.
    super::real_path(folder).ok()?.ancestors().find(|above| above.join(".git").exists())?;
    let mut command = Command::new("git");
    let output =
        process::run_until_interrupted(command.current_dir(folder).args(arguments), Duration::from_secs(30));
    String::from_utf8(output.ok().filter(|output| output.status.success())?.stdout).ok()
}

/// The commit that is checked out.
pub fn commit(folder: &Path) -> Option<String> {
    if std::env::var_os("GIT_DIR").is_none() {
        std::fs::canonicalize(folder).ok()?.ancestors().find(|above| above.join(".git").exists())?;
    }
    Some(output(folder, &["rev-parse", "--verify", "--quiet", "HEAD"])?.trim().into())
}

/// The name that a repository has at its origin, such as `team/infra`, and its top folder. `path` need not exist.
pub fn project(path: &Path) -> Option<(String, &Path)> {
    static NAMES: Mutex<BTreeMap<PathBuf, Option<String>>> = Mutex::new(BTreeMap::new());
    let root = path.ancestors().find(|above| above.join(".git").exists())?;
    // Only the end of the URL is the same over HTTPS, over SSH and with a token.
    let name = || {
        let url = output(root, &["config", "--file", &git_path(root, "config")?, "remote.origin.url"])?
            .to_lowercase();
        let mut parts = url.trim().trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':', '\\']);
        let (name, owner) = (parts.next()?, parts.next()?);
        Some(format!("{owner}/{name}"))
    };
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    Some((names.entry(root.into()).or_insert_with(name).clone()?, root))
}

/// The path of one of git's own files. In a CI job, git may refuse to look into a checkout that another user owns.
fn git_path(root: &Path, name: &str) -> Option<String> {
    if root.join(".git").is_dir() {
        return Some(format!(".git/{name}"));
    }
    Some(output(root, &["rev-parse", "--git-path", name])?.trim().into())
}

/// The committed texts of a file, newest first: the one that it had at `time`, and all later ones. If that one was
/// new then, the one before it comes too.
pub fn versions_back_to(file: &Path, time: Option<Timestamp>) -> Vec<String> {
    const MOST: usize = 20;
    let (git, name) = (|arguments: &[&str]| output(folder_of(file), arguments), name_of(file));
    let log = git(&["log", &format!("-{MOST}"), "--format=%H %ct", "--", &format!(":(literal){name}")])
        .unwrap_or_default();
    let commits = Vec::from_iter(log.lines().filter_map(|line| line.split_once(' ')));
    let age = |second: &str| time.map_or(0, |time| time.as_second() - second.parse().unwrap_or(0));
    let later = commits.iter().take_while(|(_, second)| age(second) < 0).count();
    // What was replaced more than a day earlier has nothing to do with that time.
    let is_recent = commits.get(later).is_some_and(|(_, second)| age(second) < 24 * 3600);
    let wanted = commits.iter().take(later + 1 + usize::from(is_recent));
    wanted.filter_map(|(commit, _)| git(&["cat-file", "blob", &format!("{commit}:./{name}")])).collect()
}

/// The file as the two sides of its conflict have it, and as their common ancestor has it, if there is one.
///
/// The conflict may be in progress, or committed. `has_markers` says whether a text has conflict markers.
pub fn conflict_sides(
    file: &Path,
    has_markers: impl Fn(&str) -> bool,
) -> Option<(String, String, Option<String>)> {
    let git = |arguments: &[&str]| output(folder_of(file), arguments);
    let blob = |at: &str| git(&["cat-file", "blob", &format!("{at}:./{}", name_of(file))]);
    if let Some((ours, theirs)) = blob(":2").zip(blob(":3")) {
        return Some((ours, theirs, blob(":1")));
    }
    let of_commits = |ours: &str, theirs: &str| {
        let base = git(&["merge-base", ours, theirs]).and_then(|base| blob(base.trim()));
        Some((blob(ours)?, blob(theirs)?, base))
            .filter(|(ours, theirs, _)| !has_markers(ours) && !has_markers(theirs))
    };
    // After `git add`, the index has only the file with its markers.
    if let Some(sides) = of_commits("HEAD", "MERGE_HEAD") {
        return Some(sides);
    }
    let last = git(&["log", "-1", "--format=%H", "--", &format!(":(literal){}", name_of(file))])?;
    let last = last.trim();
    blob(last).filter(|text| has_markers(text))?;
    of_commits(&format!("{last}^1"), &format!("{last}^2"))
}
