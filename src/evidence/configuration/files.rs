//! The files of a module, in the order in which Terraform merges them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files::{name_of, visible_entries};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleFile {
    pub is_override: bool,
    pub path: PathBuf,
    pub is_json: bool,
}

pub fn module_files(folder: &Path) -> Result<Vec<ModuleFile>> {
    let mut files = Vec::new();
    for path in visible_entries(folder)?.into_iter().filter(|path| path.is_file()) {
        let name = name_of(&path);
        let json = if name.ends_with(".json") { ".json" } else { "" };
        match name.trim_end_matches(".json").rsplit_once('.') {
            // OpenTofu reads X.tofu in place of X.tf.
            Some((stem, "tf")) if folder.join(format!("{stem}.tofu{json}")).exists() => {}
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

/// Where `init` keeps providers, modules and the backend's settings.
pub fn data_folder(folder: &Path) -> PathBuf {
    folder
        .join(std::env::var_os("TF_DATA_DIR").filter(|name| !name.is_empty()).unwrap_or(".terraform".into()))
}
