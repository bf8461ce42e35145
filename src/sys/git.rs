//! What git knows about a folder. Each answer is `None` outside a repository, or without git.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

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
    Some(output(folder, &["rev-parse", "--verify", "--quiet", "HEAD"])?.trim().into())
}

/// A file in a conflict as one side has it. Stage 1 is the common ancestor, 2 is ours and 3 is theirs.
pub fn stage(file: &Path, stage: u8) -> Option<String> {
    output(folder_of(file), &["cat-file", "blob", &format!(":{stage}:./{}", name_of(file))])
}
