//! An argument that the settings give to the plans of a directory.

use std::path::Path;

use anyhow::Result;

use super::flags::{is_flag, refused_among};
use crate::base::{pattern, quoted};
use crate::hcl::Position;

/// The flags of a plan that would take the next word for their value, which may be one of our own flags.
const WITH_VALUE: [&str; 9] = [
    "var",
    "var-file",
    "target",
    "target-file",
    "exclude",
    "exclude-file",
    "replace",
    "parallelism",
    "lock-timeout",
];

/// One word of `plan_args`. It may hold a secret, so no message repeats a value.
#[derive(Clone)]
pub struct SettingArgument {
    /// `None` stands for arguments that need an environment, where the state has none.
    pub word: Option<String>,
    at: Position,
}

impl SettingArgument {
    /// Fails unless the word is a whole flag, with which a plan is still a plain one of the state that we mean.
    pub fn new(word: String, at: Position) -> Result<Self> {
        if let Some(flag) = refused_among(std::slice::from_ref(&word)) {
            return Err(at.error(format!(
                "`plan_args` cannot have -{flag}: the plans must be plain ones, of the state that is being examined"
            )));
        }
        let lacks_value = !word.contains('=') && WITH_VALUE.iter().any(|flag| is_flag(&word, flag));
        if lacks_value || word.contains('\0') || !pattern("^--?[a-z][a-z-]*(=|$)").is_match(&word) {
            return Err(
                at.error("each of `plan_args` is one flag with its value, as in \"-var-file=prod.tfvars\"")
            );
        }
        Ok(SettingArgument { word: Some(word), at })
    }

    /// The stand-in for arguments that need an environment. It stops only what makes a plan.
    pub fn lacking_environment(at: Position) -> Self {
        SettingArgument { word: None, at }
    }

    /// Fails if it lacks its environment, or names a file of variables that the directory lacks. A plan would blame the directory for that.
    pub(super) fn check_usable(&self, folder: &Path) -> Result<()> {
        let Some(word) = &self.word else {
            return Err(self.at.error(
                "`plan_args` needs an environment, and this state is that of none, so no plan can be made. Name an \
                 environment, as in DIRECTORY@NAME, or add an `environment` block for this state",
            ));
        };
        match word.trim_start_matches('-').strip_prefix("var-file=") {
            Some(file) if !folder.join(file).is_file() => {
                Err(self.at.error(format!("`plan_args` names {}, which this directory lacks", quoted(file))))
            }
            _ => Ok(()),
        }
    }
}
