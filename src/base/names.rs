//! The names of the files that this program and Terraform keep.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// The folder of backups and journal entries, beside a state.
pub const BACKUP_FOLDER: &str = ".tfstate-fix";
pub const STATE_FILE: &str = "terraform.tfstate";
/// The file that Terraform writes in the working directory when it cannot save a state.
pub const ERRORED_FILE: &str = "errored.tfstate";
pub const PATCH_ENDING: &str = ".tfstate-fix-patch";
pub const RUN_ENDING: &str = ".tfstate-fix-run";
pub const WORKSPACE_FOLDER: &str = "terraform.tfstate.d";
pub const LOCK_FILE: &str = ".terraform.lock.hcl";
pub const TERRAGRUNT_FILE: &str = "terragrunt.hcl";

/// The number and the id of the journal entry at this path. Ids are numbered, since clocks differ and go back.
pub fn journal_entry_at(path: &str) -> Option<(u64, &str)> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"/(([0-9]+)-[0-9]+T[0-9]+Z-[0-9a-f]+)\.json$"));
    let found = ENTRY.captures(path)?;
    Some((found[2].parse().ok()?, found.get(1)?.as_str()))
}
