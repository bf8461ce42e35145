//! Which backend a working directory uses.

use std::path::Path;

use anyhow::{Context, Result};
use hcl_edit::structure::Block;
use serde_json::Value;

use super::Config;
use super::settings::BackendSettings;
use crate::base::{Limit, STATE_FILE, WORKSPACE_FOLDER, pattern};
use crate::evidence::{ModuleFile, json_blocks, module_files};
use crate::hcl::{Expr, Source};
use crate::sys;
use crate::sys::Disk;
use crate::terraform::{BACKEND_BLOCK, data_folder, is_unit};

/// The block for a state that a provider stores, and the kind of backend that stands for it.
pub(super) const STATE_STORE: &str = "state_store";

/// The kind of backend that stands for one that only Terragrunt knows.
pub(super) const TERRAGRUNT: &str = "terragrunt";

fn settings(kind: &str, config: &Value) -> BackendSettings {
    BackendSettings::new(kind, Config::of(config))
}

/// The backend that `init` recorded, which is where the state is now, or else the one that the configuration declares.
pub fn backend_of(folder: &Path) -> Result<BackendSettings> {
    // Terragrunt may generate the backend and sign in by itself, so only it can tell.
    if is_unit(folder) {
        return Ok(BackendSettings { folder: folder.to_owned(), ..settings(TERRAGRUNT, &Value::Null) });
    }
    backend_of_module(folder)
}

/// The same for a root module, even if Terragrunt has put it there.
pub(super) fn backend_of_module(folder: &Path) -> Result<BackendSettings> {
    Ok(BackendSettings { folder: folder.to_owned(), ..recorded_or_declared(folder)? })
}

fn recorded_or_declared(folder: &Path) -> Result<BackendSettings> {
    let declared = declared(folder)?;
    let Some(mut recorded) = recorded(folder)? else {
        return Ok(declared.unwrap_or_else(|| settings("local", &Value::Null)));
    };
    // `init` may have been given another value, or the block may have changed since. Terraform knows which.
    recorded.computed = declared.and_then(|declared| {
        if declared.kind == recorded.kind {
            declared.config.first_difference(&recorded.config)
        } else {
            Some("type".into())
        }
    });
    Ok(recorded)
}

/// The file in which `init` records the backend. It is null if there is none.
pub(super) fn read_record(folder: &Path) -> Result<Value> {
    let path = data_folder(folder).join(STATE_FILE);
    if path.exists() { read_json(&path) } else { Ok(Value::Null) }
}

/// The backend that `init` recorded, if it has run.
pub fn recorded(folder: &Path) -> Result<Option<BackendSettings>> {
    let pointer = read_record(folder)?;
    if !pointer["state_store"].is_null() {
        return Ok(Some(BackendSettings { is_initialized: true, ..settings(STATE_STORE, &Value::Null) }));
    }
    // Terraform 0.8 and earlier called the backend `remote`.
    Ok([&pointer["backend"], &pointer["remote"]].into_iter().find_map(|backend| {
        let kind = backend["type"].as_str().filter(|kind| !kind.is_empty())?;
        let mut config = backend["config"].clone();
        // The tags of a `cloud` block may be a list or a map, so their type is recorded with them.
        if let Some(tags) = config.pointer_mut("/workspaces/tags").filter(|tags| tags["type"].is_array()) {
            *tags = tags["value"].clone();
        }
        Some(BackendSettings { is_initialized: true, ..settings(kind, &config) })
    }))
}

/// The backend that the configuration declares.
pub(super) fn declared(folder: &Path) -> Result<Option<BackendSettings>> {
    // The last override file wins.
    for ModuleFile { path, is_json, .. } in module_files(&Disk, folder)?.iter().rev() {
        let source = Source::read_configuration(&Disk, path)?;
        if !["backend", "cloud", STATE_STORE, "\\u"].iter().any(|word| source.text.contains(word)) {
            continue;
        }
        source.check_size(*is_json)?;
        let found = if *is_json { declared_in_json(&source) } else { declared_in_hcl(&source) };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// Whether the root module in `folder` keeps its state in HCP Terraform, or may do so.
pub fn is_hosted(folder: &Path) -> bool {
    let may_be_hosted = |found: Result<Option<BackendSettings>>| {
        found.map_or(true, |found| found.is_some_and(|backend| backend.is_hosted()))
    };
    may_be_hosted(recorded(folder)) || may_be_hosted(declared(folder))
}

/// Whether the folder is a root module with a state somewhere, and not just any folder or a child module.
pub fn has_state(folder: &Path) -> bool {
    // A folder whose backend cannot be read is included, so that its error is seen.
    let is_elsewhere = |backend: BackendSettings| {
        backend.kind != "local" || backend.text("path").is_some_and(|path| folder.join(path).exists())
    };
    [STATE_FILE, WORKSPACE_FOLDER].iter().any(|name| folder.join(name).exists())
        || (folder.read_dir().is_ok() && backend_of(folder).map_or(true, is_elsewhere))
}

fn read_json(path: &Path) -> Result<Value> {
    let text = sys::read_text(path, Limit::STATE)?;
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_str(&text).with_context(|| format!("{} is not valid JSON", path.display()))
}

/// The backend of a file that does not parse, such as some of Terraform 0.11. It must not be overlooked.
fn declared_in_broken_file(source: &Source, declaration: &'static str) -> Option<BackendSettings> {
    let found = pattern(declaration).captures(&source.text)?;
    let settings = settings(found.get(1).or(found.get(2))?.as_str(), &Value::Null);
    Some(BackendSettings { computed: Some("a backend block that does not parse".into()), ..settings })
}

fn declared_in_json(source: &Source) -> Option<BackendSettings> {
    let Ok(file) = serde_json::from_str::<Value>(&source.text) else {
        let declaration = r#"(?s)"terraform"\s*:.*?"(?:backend"[\s:\[{]*"(\w+)|(cloud|state_store))"\s*:"#;
        return declared_in_broken_file(source, declaration);
    };
    json_blocks(&file["terraform"]).iter().find_map(|terraform| {
        let store = terraform.get(STATE_STORE).map(|_| settings(STATE_STORE, &Value::Null));
        let of_block = |kind, block| settings(kind, json_blocks(block).first().unwrap_or(block));
        let cloud = terraform.get("cloud").map(|block| of_block("cloud", block));
        let mut backends = json_blocks(&terraform["backend"]).iter().filter_map(Value::as_object).flatten();
        let backend = backends.find(|(kind, _)| *kind != "//");
        backend.map(|(kind, block)| of_block(kind, block)).or(cloud).or(store)
    })
}

fn declared_in_hcl(source: &Source) -> Option<BackendSettings> {
    let Ok(body) = source.parse() else {
        return declared_in_broken_file(source, BACKEND_BLOCK);
    };
    let settings = |kind: &str, block: &Block| {
        let mut settings = BackendSettings::new(kind, Config::default());
        let (workspaces, others): (Vec<_>, Vec<_>) =
            block.body.blocks().partition(|nested| nested.ident.as_str() == "workspaces");
        settings.computed = others.first().map(|nested| nested.ident.as_str().to_owned());
        let nested =
            workspaces.iter().flat_map(|nested| nested.body.attributes()).map(|item| ("workspaces.", item));
        for (prefix, item) in block.body.attributes().map(|item| ("", item)).chain(nested) {
            let name = format!("{prefix}{}", item.key.as_str());
            match Expr::constant(source, &item.value) {
                Ok(value) => settings.config.set(&name, &value),
                Err(_) => settings.computed = Some(name),
            }
        }
        settings
    };
    let mut blocks = body.get_blocks("terraform").flat_map(|terraform| terraform.body.blocks());
    blocks.find_map(|block| match (block.ident.as_str(), block.labels.first()) {
        ("backend", Some(kind)) => Some(settings(kind.as_str(), block)),
        ("cloud", _) => Some(settings("cloud", block)),
        (STATE_STORE, _) => Some(BackendSettings::new(STATE_STORE, Config::default())),
        _ => None,
    })
}
