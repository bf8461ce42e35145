//! Working directories and their workspaces.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;

use super::{Environment, SettingArgument};
use crate::base::{Limit, TERRAGRUNT_FILE};
use crate::evidence::module_files;
use crate::hcl::Source;
use crate::sys;
use crate::sys::{Disk, variable};

/// One workspace of one working directory.
#[derive(Clone)]
pub struct Workdir {
    pub folder: PathBuf,
    pub workspace: String,
    /// The arguments that the settings give to its plans.
    pub plan_args: Vec<SettingArgument>,
    /// The environment, if the directory is initialised once for each.
    pub environment: Option<Arc<Environment>>,
}

impl Workdir {
    /// A workspace of a directory about which the settings say nothing.
    pub fn new(folder: impl Into<PathBuf>, workspace: &str) -> Self {
        Workdir {
            folder: folder.into(),
            workspace: workspace.into(),
            plan_args: Vec::new(),
            environment: None,
        }
    }

    pub fn environment_name(&self) -> Option<&str> {
        self.environment.as_ref().map(|environment| environment.name.as_str())
    }

    pub(super) fn plan_words(&self) -> Vec<String> {
        self.plan_args.iter().filter_map(|argument| argument.word.clone()).collect()
    }

    /// Has a command in the real directory reach the environment's backend, whichever one `init` has recorded there.
    pub(super) fn choose_backend(&self, command: &mut Command) -> Result<()> {
        self.environment.as_ref().map_or(Ok(()), |environment| environment.apply_to(command))
    }

    /// Whether the program must be told the workspace. A `cloud` block with one workspace refuses the name `default`.
    pub(super) fn needs_its_name(&self) -> Result<bool> {
        Ok(self.workspace != "default"
            || current_workspace(&self.folder)? != "default"
            || variable("TF_WORKSPACE").is_some())
    }
}

pub fn current_workspace(folder: &Path) -> Result<String> {
    let file = data_folder(folder).join("environment");
    let name = match variable("TF_WORKSPACE") {
        Some(name) => name,
        None if file.exists() => sys::read_text(&file, Limit::SOURCE)?.trim().to_owned(),
        None => String::new(),
    };
    Ok(if name.is_empty() { "default".into() } else { name })
}

/// Whether a folder is a unit of Terragrunt.
pub fn is_unit(folder: &Path) -> bool {
    folder.join(TERRAGRUNT_FILE).exists()
}

/// Where `init` keeps providers, modules and the backend's settings.
pub fn data_folder(folder: &Path) -> PathBuf {
    folder
        .join(std::env::var_os("TF_DATA_DIR").filter(|name| !name.is_empty()).unwrap_or(".terraform".into()))
}

/// The files of the module in `folder` that have this word, in the order of merging, and whether each is JSON.
pub(super) fn module_sources(folder: &Path, word: &str) -> Vec<(Source, bool)> {
    let files = module_files(&Disk, folder).unwrap_or_default().into_iter();
    let sources =
        files.filter_map(|file| Some((Source::read_configuration(&Disk, &file.path).ok()?, file.is_json)));
    sources.filter(|(source, _)| source.text.contains(word)).collect()
}
