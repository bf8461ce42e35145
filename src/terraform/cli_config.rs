//! The CLI configuration: `.terraformrc`, and the files beside `credentials.tfrc.json`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use regex::Captures;
use serde_json::{Value, json};

use crate::base::{Limit, name_of, pattern};
use crate::hcl::{Expr, Source};
use crate::sys;
use crate::sys::variable;

/// The variable for the folder below which OpenTofu also looks for its configuration.
const CONFIG_HOME: &str = "XDG_CONFIG_HOME";

/// The folders with the user's plugins, such as credentials helpers.
pub fn plugin_folders() -> Vec<PathBuf> {
    folders("XDG_DATA_HOME").into_iter().map(|folder| folder.join("plugins")).collect()
}

/// Terraform's folder, and then OpenTofu's below the one that `xdg_variable` names.
fn folders(xdg_variable: &str) -> Vec<PathBuf> {
    let of_terraform = sys::settings_folder()
        .map(|folder| folder.join(if cfg!(windows) { "terraform.d" } else { ".terraform.d" }));
    of_terraform.into_iter().chain(opentofu_folder(xdg_variable)).collect()
}

fn opentofu_folder(xdg_variable: &str) -> Option<PathBuf> {
    Some(Path::new(&variable(xdg_variable)?).join("opentofu"))
}

/// The files of the CLI configuration that exist. A later one overrides an earlier one.
pub fn files(prefers_opentofu: bool) -> Vec<PathBuf> {
    if let Some(named) = variable("TF_CLI_CONFIG_FILE").or_else(|| variable("TERRAFORM_CONFIG")) {
        return Vec::from_iter(Some(PathBuf::from(named)).filter(|file| file.exists()));
    }
    let names = if cfg!(windows) { ["tofu.rc", "terraform.rc"] } else { [".tofurc", ".terraformrc"] };
    let mut main = names.map(|name| Some(sys::settings_folder()?.join(name)));
    if prefers_opentofu {
        main.reverse();
    }
    let xdg_file = opentofu_folder(CONFIG_HOME).map(|folder| folder.join("tofurc"));
    let main = xdg_file.into_iter().chain(main.into_iter().flatten());
    let folders = folders(CONFIG_HOME).into_iter().rev();
    let others = folders.flat_map(|folder| sys::visible_entries(&folder).unwrap_or_default());
    let others = others.filter(|file| [".tfrc", ".tfrc.json"].iter().any(|end| name_of(file).ends_with(end)));
    main.chain(others).filter(|file| file.is_file()).collect()
}

/// The source address and the folder of each provider in a `dev_overrides` block.
pub fn development_overrides() -> Vec<(String, PathBuf)> {
    let mut overrides = Vec::new();
    for text in files(false).iter().filter_map(|file| sys::read_text(file, Limit::SOURCE).ok()) {
        if !text.contains("dev_overrides") {
            continue;
        }
        let code = pattern(r"(?ms)^\s*(#|//).*?$|^\s*/\*.*?\*/").replace_all(&text, "");
        let entry = pattern(r#""([^"]+)"\s*[=:]\s*("(?:[^"\\]|\\.)*")"#);
        for block in pattern(r#"dev_overrides"?[\s=:]*\{([^}]*)\}"#).captures_iter(&code) {
            let read = |found: Captures| Some((found[1].to_owned(), serde_json::from_str(&found[2]).ok()?));
            overrides.extend(entry.captures_iter(&block[1]).filter_map(read));
        }
    }
    overrides
}

/// The blocks of one file that have a label, as `{"credentials": {"HOST": {"token": "…"}}}`.
pub fn read(file: &Path) -> Result<Value> {
    let text = sys::read_text(file, Limit::SOURCE)?;
    // The parsers' messages may quote a token.
    let parsed = if text.trim_start().starts_with('{') {
        serde_json::from_str(&text).ok()
    } else {
        labelled_blocks(&text)
    };
    parsed.ok_or_else(|| anyhow!("{} is not a valid CLI configuration", file.display()))
}

fn labelled_blocks(text: &str) -> Option<Value> {
    // These files are in HCL 1, where a name may be quoted, as in `dev_overrides`.
    let mut number = 0;
    let text = pattern(r#"(?m)(^|\{)([ \t]*)"([^"\n]*)"([ \t]*=)"#).replace_all(text, |found: &Captures| {
        number += 1;
        let name =
            if ["token", "args"].contains(&&found[3]) { found[3].into() } else { format!("quoted{number}") };
        format!("{}{}{name}{}", &found[1], &found[2], &found[4])
    });
    let (source, mut all) = (Source::new("", &text), json!({}));
    for block in source.parse().ok()?.blocks() {
        let Some(label) = block.labels.first() else { continue };
        let constant = |value| Expr::constant(&source, value).unwrap_or_default();
        let values = block.body.attributes().map(|item| (item.key.as_str(), constant(&item.value)));
        all[block.ident.as_str()][label.as_str()] = Value::from_iter(values);
    }
    Some(all)
}
