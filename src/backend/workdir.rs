//! Which backend a Terraform working directory uses, and which workspace.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hcl_edit::structure::Block;
use regex::Regex;
use serde_json::{Map, Value};

use super::discover::{STATE_FILE, WORKSPACE_FOLDER};
use crate::expr::Expr;
use crate::files::{Limit, name_of, visible_entries};
use crate::hcl::Source;

pub struct BackendSettings {
    pub kind: String,
    /// Those that are constants. They may hold credentials.
    pub config: Map<String, Value>,
}

impl BackendSettings {
    fn new(kind: &str, config: &Value) -> Self {
        BackendSettings { kind: kind.to_owned(), config: config.as_object().cloned().unwrap_or_default() }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.config.get(key)?.as_str().filter(|text| !text.is_empty())
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn data_folder(folder: &Path) -> PathBuf {
    folder.join(variable("TF_DATA_DIR").unwrap_or(".terraform".into()))
}

pub fn current_workspace(folder: &Path) -> Result<String> {
    let file = data_folder(folder).join("environment");
    let name = match variable("TF_WORKSPACE") {
        Some(name) => name,
        None if file.exists() => Limit::SOURCE.read_text(&file)?.trim().to_owned(),
        None => String::new(),
    };
    Ok(if name.is_empty() { "default".into() } else { name })
}

/// What `init` recorded, which is where the state is now; or else what the configuration declares.
pub fn backend_of(folder: &Path) -> Result<BackendSettings> {
    let pointer = data_folder(folder).join("terraform.tfstate");
    if pointer.exists() {
        let pointer = read_json(&pointer, Limit::STATE)?;
        // Terraform 0.8 and earlier called it `remote`.
        for backend in [&pointer["backend"], &pointer["remote"]] {
            if let Some(kind) = backend["type"].as_str().filter(|kind| !kind.is_empty()) {
                return Ok(BackendSettings::new(kind, &backend["config"]));
            }
        }
    }
    let mut files = visible_entries(folder)?;
    // Override files win, so they are asked first.
    files.sort_by_key(|path| !name_of(path).contains("override."));
    for path in files.iter().filter(|path| path.is_file()) {
        let name = name_of(path);
        let declared = match name.strip_suffix(".json").unwrap_or(&name).rsplit_once('.') {
            Some((_, "tf" | "tofu")) if name.ends_with(".json") => {
                declared_in_json(&read_json(path, Limit::RECORD)?)
            }
            Some((_, "tf" | "tofu")) => declared_in_hcl(&Source::read(path)?)?,
            _ => None,
        };
        if let Some(backend) = declared {
            return Ok(backend);
        }
    }
    Ok(BackendSettings::new(
        if folder.join("terragrunt.hcl").exists() { "terragrunt" } else { "local" },
        &Value::Null,
    ))
}

/// Whether the folder is a root module with a state somewhere, and not just any folder or a child module.
pub fn has_state(folder: &Path) -> bool {
    // One that cannot be judged is included, so that its error is seen.
    let is_elsewhere = |backend: BackendSettings| {
        backend.kind != "local" || backend.text("path").is_some_and(|path| folder.join(path).exists())
    };
    [STATE_FILE, WORKSPACE_FOLDER].iter().any(|name| folder.join(name).exists())
        || (folder.read_dir().is_ok() && backend_of(folder).map_or(true, is_elsewhere))
}

fn read_json(path: &Path, limit: Limit) -> Result<Value> {
    let text = limit.read_text(path)?;
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_str(&text).with_context(|| format!("{} is not valid JSON", path.display()))
}

/// In JSON syntax, a block may be an object or a list of them.
fn json_blocks(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn declared_in_json(file: &Value) -> Option<BackendSettings> {
    json_blocks(&file["terraform"]).iter().find_map(|terraform| {
        let cloud = terraform.get("cloud").map(|cloud| BackendSettings::new("cloud", cloud));
        let mut backends = json_blocks(&terraform["backend"]).iter().filter_map(Value::as_object).flatten();
        let backend = backends.find(|(kind, _)| *kind != "//");
        backend
            .map(|(kind, config)| BackendSettings::new(kind, json_blocks(config).first().unwrap_or(config)))
            .or(cloud)
    })
}

fn declared_in_hcl(source: &Source) -> Result<Option<BackendSettings>> {
    if !source.text.contains("backend") && !source.text.contains("cloud") {
        return Ok(None);
    }
    let Ok(body) = source.parse() else {
        // Some Terraform 0.11 syntax does not parse. Its backend must still not be overlooked.
        let declaration = Regex::new(r#"(?m)^\s*backend\s+"(\w+)"\s*=?\s*\{"#)?;
        return Ok(declaration
            .captures(&source.text)
            .map(|found| BackendSettings::new(&found[1], &Value::Null)));
    };
    let settings = |kind: &str, block: &Block| {
        let constant = |value| Expr::constant(source, value).ok();
        let config = block
            .body
            .attributes()
            .filter_map(|item| Some((item.key.as_str().to_owned(), constant(&item.value)?)));
        BackendSettings { kind: kind.to_owned(), config: config.collect() }
    };
    let mut blocks = body.get_blocks("terraform").flat_map(|terraform| terraform.body.blocks());
    Ok(blocks.find_map(|block| match (block.ident.as_str(), block.labels.first()) {
        ("backend", Some(kind)) => Some(settings(kind.as_str(), block)),
        ("cloud", _) => Some(settings("cloud", block)),
        _ => None,
    }))
}
