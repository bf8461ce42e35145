//! Where a module call leads: a local folder, or what `init` installed.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::{Constraint, FileSystem, Limit, parse_version, tidy};

/// The entries of the manifest that `init` writes.
pub fn installed_modules(disk: &dyn FileSystem, data_folder: &Path) -> Vec<Value> {
    let manifest =
        disk.read_text(&data_folder.join("modules/modules.json"), Limit::SOURCE).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
    manifest["Modules"].as_array().cloned().unwrap_or_default()
}

/// The folders of a root module, and the file system that has them.
pub struct RootModule {
    pub disk: &'static dyn FileSystem,
    pub folder: PathBuf,
    /// The folder in which `init` keeps the modules that it installs.
    pub data_folder: PathBuf,
}

impl RootModule {
    /// The folder of the module call `key`, such as `network.subnets`. `None` if it is not installed as it is called.
    pub(super) fn module_folder(
        &self,
        caller: &Path,
        key: &str,
        source: &str,
        version: Option<&str>,
    ) -> Option<PathBuf> {
        if source.starts_with("./") || source.starts_with("../") {
            return Some(tidy(&caller.join(source)));
        }
        let entry =
            installed_modules(self.disk, &self.data_folder).into_iter().find(|entry| entry["Key"] == key)?;
        // `init` records a shorthand such as `git@host:team/repo` in its long form.
        let plain = |source: &str| source.replace("git::", "").replace(".git", "").replace(':', "/");
        let allows = |wanted| {
            Some(Constraint::parse(wanted).ok()?.allows(&parse_version(entry["Version"].as_str()?).ok()?))
        };
        let is_current = plain(entry["Source"].as_str()?).ends_with(&plain(source))
            && version.is_none_or(|wanted| allows(wanted) == Some(true));
        is_current.then_some(tidy(&self.folder.join(entry["Dir"].as_str()?)))
    }
}
