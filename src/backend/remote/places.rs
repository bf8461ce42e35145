//! URLs, and where each backend keeps the state of a workspace.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use super::commit::RemoteState;
use super::net::unless;
use super::{Bucket, Service, cloud, http};
use crate::backend::settings::BackendSettings;
use crate::backend::{Config, Identity, StateArg, StateHandle, StateResolver, Workspaces, location_of};
use crate::base::{BACKUP_FOLDER, journal_entry_at, quoted, suggestion};

fn known_settings(kind: &str) -> Option<&'static str> {
    if kind == "http" { Some(http::SETTINGS) } else { cloud::known_settings(kind) }
}

pub fn is_native(kind: &str) -> bool {
    known_settings(kind).is_some()
}

/// A setting that the native driver would have to drop.
pub fn unsupported(settings: &BackendSettings) -> Result<Option<String>> {
    let unknown = known_settings(&settings.kind).and_then(|known| settings.unknown(known));
    if unknown.is_none() { cloud::unsupported_variable(settings) } else { Ok(unknown) }
}

/// The settings that name the bucket, in the order in which a URL has them.
fn bucket_settings(kind: &str) -> &'static [&'static str] {
    if kind == "azurerm" { &["storage_account_name", "container_name"] } else { &["bucket"] }
}

/// A key may hold a question mark, which in a URL would begin the part that is never shown.
fn url_of(settings: &BackendSettings, key: &str) -> Result<String> {
    let scheme = if settings.kind == "gcs" { "gs" } else { &settings.kind };
    let bucket = bucket_settings(&settings.kind)
        .iter()
        .map(|name| settings.required(name))
        .collect::<Result<Vec<_>>>()?;
    Ok(format!(
        "{scheme}://{}/{}",
        bucket.join("/"),
        key.replace("%25", "%2525").replace("%3F", "%253F").replace('?', "%3F")
    ))
}

/// A bucket URL's settings, on top of `config`, and its key or prefix.
fn parse_url(url: &str, config: &Config) -> Result<(BackendSettings, String)> {
    let (scheme, rest) = url.split_once("://").context("it is not a URL")?;
    let kind = match scheme.to_ascii_lowercase().as_str() {
        "s3" => "s3",
        "azurerm" => "azurerm",
        "gs" => "gcs",
        _ => bail!(
            "unknown scheme; use s3://, azurerm://, gs://, http:// or https://, or name a working directory"
        ),
    };
    let mut settings = BackendSettings::new(kind, config.clone());
    let (path, query) = rest.split_once('?').map_or((rest, None), |(path, query)| (path, Some(query)));
    if let Some(query) = query {
        ensure!(kind == "azurerm", "a bucket URL takes no query; give settings with --backend-config");
        settings.config.set("sas_token", &query.into());
    }
    let names = bucket_settings(kind);
    let mut parts = path.splitn(names.len() + 1, '/');
    for name in names {
        let is_name = |part: &&str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.$".contains(c))
        };
        let part = parts
            .next()
            .filter(is_name)
            .with_context(|| format!("expected {scheme}://{}/KEY", names.join("/").to_uppercase()))?;
        settings.config.set(name, &part.into());
    }
    Ok((settings, parts.next().unwrap_or_default().replace("%3F", "?").replace("%25", "%")))
}

fn check_supported(settings: &BackendSettings) -> Result<()> {
    let Some(name) = unsupported(settings)? else { return Ok(()) };
    let hint = suggestion(&name, known_settings(&settings.kind).unwrap_or_default().split_whitespace());
    bail!(
        "the native {} driver has no setting {}{hint}. For one that only Terraform has, name a working directory",
        settings.kind,
        quoted(&name)
    )
}

/// The key of a workspace's state.
fn key_of(settings: &BackendSettings, workspace: &str) -> Result<String> {
    Ok(match (settings.kind.as_str(), workspace) {
        ("gcs", _) => {
            let prefix = settings.text("prefix").unwrap_or_default();
            joined(&[prefix.trim_start_matches('/'), &format!("{workspace}.tfstate")])
        }
        (_, "default") => settings.required("key")?,
        ("azurerm", _) => format!("{}env:{workspace}", settings.required("key")?),
        _ => joined(&[&workspace_prefix(settings), workspace, &settings.required("key")?]),
    })
}

const USUAL_PREFIX: &str = "env:";

fn workspace_prefix(settings: &BackendSettings) -> String {
    settings.raw("workspace_key_prefix").unwrap_or(USUAL_PREFIX.into())
}

/// Joins as Go's `path.Join` does for Terraform, which drops empty and `.` steps and resolves `..`.
fn joined(parts: &[&str]) -> String {
    let is_rooted = parts.iter().find(|part| !part.is_empty()).is_some_and(|part| part.starts_with('/'));
    let mut steps = Vec::new();
    for step in parts.iter().flat_map(|part| part.split('/')) {
        match step {
            "" | "." => {}
            ".." if is_rooted || steps.last().is_some_and(|last| *last != "..") => _ = steps.pop(),
            step => steps.push(step),
        }
    }
    format!("{}{}", if is_rooted { "/" } else { "" }, steps.join("/"))
}

/// Ours and Terraform's own files that lie among states.
fn is_bookkeeping(key: &str) -> bool {
    [".backup", ".tflock", "/"].iter().any(|ending| key.ends_with(ending))
        || key.split('/').any(|part| part == ".terraform" || part == BACKUP_FOLDER)
        || journal_entry_at(key).is_some()
}

impl StateResolver {
    fn bucket(&self, settings: &BackendSettings) -> Result<Arc<dyn Bucket>> {
        let mut shared = settings.clone();
        ["key", "prefix"].iter().for_each(|name| _ = shared.config.take(name));
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bucket) = buckets.get(&shared.fingerprint()) {
            return Ok(bucket.clone());
        }
        let bucket = cloud::open(&shared, self.access.timeout)?;
        buckets.insert(shared.fingerprint(), bucket.clone());
        Ok(bucket)
    }

    /// The bucket, its kind and the prefix of a `--backup-dir` URL. It signs in as `state` does, if that is of the same kind.
    pub fn backup_bucket(
        &self,
        url: &Path,
        state: &StateHandle,
        overrides: &Config,
    ) -> Result<(Arc<dyn Bucket>, String, String)> {
        let url = url.to_string_lossy();
        let (plain, prefix) = parse_url(&url, overrides)?;
        let account = |settings: &BackendSettings| settings.text("storage_account_name");
        let settings = match state
            .settings
            .as_ref()
            .filter(|settings| settings.kind == plain.kind && account(settings) == account(&plain))
        {
            Some(inherited) => {
                let mut settings = inherited.clone();
                settings.config.extend(&plain.config);
                settings
            }
            None => plain,
        };
        check_supported(&settings)?;
        let prefix = if prefix.is_empty() || prefix.ends_with('/') { prefix } else { prefix + "/" };
        Ok((self.bucket(&settings)?, settings.kind, prefix))
    }

    fn object(&self, settings: &BackendSettings, key: &str, reference: StateArg) -> Result<StateHandle> {
        let url = url_of(settings, key)?;
        // Two servers may each have a bucket of this name.
        let server = cloud::endpoint(settings);
        let identity = server.map_or(url.clone(), |server| format!("{url} {}", server.trim_end_matches('/')));
        let source = state(self.bucket(settings)?, key, url, Identity::Url(identity), reference);
        Ok(StateHandle { settings: Some(settings.clone()), ..source })
    }

    /// The state of one workspace of a native backend.
    pub(in crate::backend) fn remote(
        &self,
        settings: &BackendSettings,
        workspace: &str,
        reference: StateArg,
    ) -> Result<StateHandle> {
        if settings.kind == "http" {
            ensure!(workspace == "default", "the http backend has no workspaces");
            let server = http::Http::new(settings, self.access.timeout)?;
            let address = server.identity();
            let source = state(
                Arc::new(server),
                "",
                location_of(Path::new(&address)),
                Identity::Url(address),
                reference,
            );
            return Ok(StateHandle { settings: Some(settings.clone()), ..source });
        }
        self.object(settings, &key_of(settings, workspace)?, reference)
    }

    /// The workspaces of a native backend that have a state, and a warning if there may be more.
    pub(in crate::backend) fn workspaces(
        &self,
        settings: &BackendSettings,
    ) -> Result<(Vec<String>, Option<String>)> {
        if settings.kind == "http" {
            return Ok((vec!["default".into()], None));
        }
        let (pattern, bucket) = (key_of(settings, "\0")?, self.bucket(settings)?);
        let (before, after) =
            pattern.split_once('\0').context("with `..` in its key, workspaces share one state")?;
        // As in Terraform: a team that uses no workspaces may have no right to list them.
        let may_be_denied = settings.kind == "s3" && workspace_prefix(settings) == USUAL_PREFIX;
        let Some(keys) =
            unless(bucket.list(before), |error| may_be_denied && error.detail == "AccessDenied")?
        else {
            let warning = "listing the bucket is denied, so only the default workspace was looked at";
            return Ok((vec!["default".into()], Some(warning.into())));
        };
        let names = keys.iter().filter_map(|(key, _)| key.strip_prefix(before)?.strip_suffix(after));
        let mut names: Vec<String> = names
            .filter(|name| !name.is_empty() && !name.contains('/') && *name != "default")
            .map(str::to_owned)
            .collect();
        names.sort();
        if bucket.get(&key_of(settings, "default")?, Some(1))?.is_some() {
            names.insert(0, "default".into());
        }
        Ok((names, None))
    }

    pub(in crate::backend) fn url(
        &self,
        reference: &StateArg,
        workspaces: Workspaces,
    ) -> Result<Vec<StateHandle>> {
        let url = reference.argument.to_string_lossy();
        if url.starts_with("http://") || url.starts_with("https://") {
            let settings = http::settings_for(&url, &reference.config)?;
            check_supported(&settings)?;
            return Ok(vec![self.remote(
                &settings,
                reference.workspace.as_deref().unwrap_or("default"),
                reference.clone(),
            )?]);
        }
        let (mut settings, key) = parse_url(&url, &reference.config)?;
        check_supported(&settings)?;
        let by_url = |settings: &BackendSettings, key: &str| -> Result<StateHandle> {
            let reference =
                StateArg { argument: url_of(settings, key)?.into(), workspace: None, ..reference.clone() };
            self.object(settings, key, reference)
        };
        if key.is_empty() || key.ends_with('/') {
            ensure!(
                reference.workspace.is_none(),
                "a prefix covers every workspace below it, so it takes no --workspace"
            );
            let mut listed = self.bucket(&settings)?.list(&key)?;
            listed.retain(|(key, _)| !is_bookkeeping(key));
            listed.sort();
            ensure!(!listed.is_empty(), "there is nothing below this prefix");
            let source = |(key, size): (String, u64)| {
                let is_named = key.ends_with(".tfstate") || key.contains(".tfstateenv:");
                Ok(StateHandle {
                    size: Some(size),
                    is_listed: true,
                    may_be_foreign: !is_named,
                    ..by_url(&settings, &key)?
                })
            };
            return listed.into_iter().map(source).collect();
        }
        if workspaces == Workspaces::One && reference.workspace.is_none() {
            return Ok(vec![by_url(&settings, &key)?]);
        }
        match key.rsplit_once('/') {
            _ if settings.kind != "gcs" => settings.config.set("key", &key.as_str().into()),
            folder => settings.config.set("prefix", &folder.map_or("", |(prefix, _)| prefix).into()),
        }
        let (names, warning) = reference
            .workspace
            .clone()
            .map_or_else(|| self.workspaces(&settings), |name| Ok((vec![name], None)))?;
        ensure!(!names.is_empty(), "no workspace of this key has a state");
        let source = |name: &String| {
            let reference = StateArg { workspace: Some(name.clone()), ..reference.clone() };
            Ok(StateHandle {
                warnings: Vec::from_iter(warning.clone()),
                ..self.remote(&settings, name, reference)?
            })
        };
        names.iter().map(source).collect()
    }
}

fn state(
    service: Arc<dyn Service>,
    key: &str,
    location: String,
    identity: Identity,
    reference: StateArg,
) -> StateHandle {
    let without_lock = reference.without_lock;
    let backend = RemoteState {
        service,
        key: key.to_owned(),
        location: location.clone(),
        without_lock,
        seen: Mutex::default(),
    };
    StateHandle::new(location, reference, identity, Box::new(backend))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_cleaned_as_terraform_cleans_them() {
        for (kind, config, workspace, key) in [
            ("s3", json!({"key": "./b.tfstate"}), "dev", "env:/dev/b.tfstate"),
            ("s3", json!({"key": "./b.tfstate"}), "default", "./b.tfstate"),
            ("s3", json!({"key": "a/../b", "workspace_key_prefix": "/w//x/"}), "dev", "/w/x/dev/b"),
            ("s3", json!({"key": "b", "workspace_key_prefix": ""}), "dev", "dev/b"),
            ("gcs", json!({"prefix": "//a//./b/"}), "default", "a/b/default.tfstate"),
            ("gcs", json!({"prefix": "../../a"}), "dev", "../../a/dev.tfstate"),
            ("azurerm", json!({"key": "a//b"}), "dev", "a//benv:dev"),
        ] {
            assert_eq!(key_of(&BackendSettings::new(kind, Config::of(&config)), workspace).unwrap(), key);
        }
    }
}
