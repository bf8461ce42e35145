//! Finding the API token of a host, where Terraform looks for it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use serde_json::Value;

use super::cli_config;
use crate::base::{name_of, parse_version};
use crate::redact::strings_in;
use crate::sys;
use crate::sys::process;

/// The time limit for a credentials helper, which may wait for the user to unlock a keychain.
const HELPER_TIMEOUT: Duration = Duration::from_secs(120);

/// A host's name as Terraform compares it: in lower case and punycode, and without port 443. `None` if it is not one.
pub fn normal_host(name: &str) -> Option<String> {
    if name.contains(['/', '\\', '@', '?', '#']) {
        return None;
    }
    Some(Url::parse(&format!("https://{name}/")).ok()?.authority().to_owned())
}

/// The token for a host, whose name is in the form of [`normal_host`]. Each host is looked up once in a run.
pub fn token_for(host: &str, prefers_opentofu: bool) -> Result<Option<String>> {
    /// What was found, or why the search failed.
    type TokenSearch = Result<Option<String>, String>;
    static KNOWN: Mutex<BTreeMap<(String, bool), TokenSearch>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let search = || search(host, prefers_opentofu).map_err(|error| format!("{error:#}"));
    let found = known.entry((host.into(), prefers_opentofu)).or_insert_with(search);
    found.clone().map_err(|message| anyhow!(message))
}

/// The variable that holds a host's token. No shell can set one for a host with a port.
pub fn token_variable(host: &str) -> Option<String> {
    (!host.contains(':')).then(|| format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_")))
}

/// Whether the CLI configuration has a `host` block that says where the services of a host are.
pub fn has_host_block(host: &str, prefers_opentofu: bool) -> bool {
    let configs =
        cli_config::files(prefers_opentofu).into_iter().filter_map(|file| cli_config::read(&file).ok());
    let mut names = configs.flat_map(|config| config["host"].as_object().cloned().unwrap_or_default());
    names.any(|(name, _)| normal_host(&name).is_some_and(|name| name == host))
}

fn search(host: &str, prefers_opentofu: bool) -> Result<Option<String>> {
    let is_host = |name: &str| normal_host(name).is_some_and(|name| name == host);
    let in_environment = std::env::vars_os().find_map(|(name, value)| {
        let name = name.to_str()?.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
        value.into_string().ok().filter(|token| is_host(&name) && !token.is_empty())
    });
    if in_environment.is_some() {
        return Ok(in_environment);
    }
    let mut helper = None;
    for file in cli_config::files(prefers_opentofu).iter().rev() {
        let config = cli_config::read(file)?;
        let blocks = |kind: &str| config[kind].as_object().cloned().unwrap_or_default().into_iter();
        if let Some((_, credentials)) = blocks("credentials").find(|(name, _)| is_host(name)) {
            return Ok(token_in(&credentials));
        }
        helper = helper.or(blocks("credentials_helper").next());
    }
    helper.map_or(Ok(None), |(name, block)| ask_helper(&name, &strings_in(&block["args"]), host))
}

fn token_in(credentials: &Value) -> Option<String> {
    credentials["token"].as_str().filter(|token| !token.is_empty()).map(Into::into)
}

/// The newest `terraform-credentials-NAME`, or `terraform-credentials-NAME_vVERSION`, among the user's plugins.
fn installed_helper(name: &str) -> Option<PathBuf> {
    use std::env::consts::{ARCH, EXE_SUFFIX, OS};
    let architecture = ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let platform = format!("{}_{architecture}", OS.replace("macos", "darwin"));
    let folders =
        cli_config::plugin_folders().into_iter().flat_map(|folder| [folder.join(&platform), folder]);
    let with_version = |file: PathBuf| {
        let file_name = name_of(&file);
        let stem = file_name.strip_suffix(EXE_SUFFIX)?.strip_prefix("terraform-credentials-")?;
        let version = match stem.strip_prefix(name)? {
            "" => None,
            rest => parse_version(rest.strip_prefix("_v")?.split("_x").next()?).ok(),
        };
        Some((version, file))
    };
    let files = folders.flat_map(|folder| sys::visible_entries(&folder).unwrap_or_default());
    files.filter_map(with_version).max().map(|(_, file)| file)
}

fn ask_helper(name: &str, arguments: &[String], host: &str) -> Result<Option<String>> {
    let about = format!("the credentials helper terraform-credentials-{name}");
    let program =
        installed_helper(name).with_context(|| format!("{about} is not among Terraform's plugins"))?;
    let output = process::run(Command::new(program).args(arguments).args(["get", host]), b"", HELPER_TIMEOUT);
    let output = output.with_context(|| format!("{about} could not be run"))?;
    // What it prints may hold a secret.
    ensure!(output.status.success(), "{about} failed. Run it with `get {host}` to see why");
    let credentials = serde_json::from_slice(&output.stdout).ok();
    Ok(token_in(&credentials.with_context(|| format!("{about} did not print JSON"))?))
}
