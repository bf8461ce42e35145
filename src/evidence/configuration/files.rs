//! The files of a module, in the order in which Terraform merges them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{FileSystem, name_of};

/// One configuration file of a module.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleFile {
    pub is_override: bool,
    pub path: PathBuf,
    pub is_json: bool,
}

pub fn module_files(disk: &dyn FileSystem, folder: &Path) -> Result<Vec<ModuleFile>> {
    let mut files = Vec::new();
    let all = disk.files_in(folder)?;
    for path in all.iter().cloned() {
        let name = name_of(&path);
        let json = if name.ends_with(".json") { ".json" } else { "" };
        match name.trim_end_matches(".json").rsplit_once('.') {
            // OpenTofu reads X.tofu in place of X.tf.
            Some((stem, "tf")) if all.binary_search(&folder.join(format!("{stem}.tofu{json}"))).is_ok() => {}
            Some((stem, "tf" | "tofu")) => {
                let is_override = stem == "override" || stem.ends_with("_override");
                files.push(ModuleFile { is_override, path, is_json: !json.is_empty() });
            }
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}
