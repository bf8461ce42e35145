//! What the backends that keep states under keys have in common: their URLs, their workspaces and their listings.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::net::unless;
use super::state::RemoteState;
use super::{Bucket, Driver, Encryption, driver_for_url};
use crate::backend::settings::BackendSettings;
use crate::backend::{Config, Place, StateArg, StateHandle, StateResolver, Workspaces};
use crate::base::{BACKUP_FOLDER, PATCH_ENDING, RUN_ENDING, journal_entry_at};

/// A [`Driver`] for a bucket, given by the few things in which such drivers differ.
pub struct BucketDriver {
    pub kind: &'static str,
    pub schemes: &'static [&'static str; 1],
    pub settings: &'static str,
    /// The settings that name the bucket, in the order of a URL. All but the last name its account.
    pub bucket_settings: &'static [&'static str],
    /// The setting that a URL's query stands for.
    pub query_setting: Option<&'static str>,
    /// The key of a workspace's state.
    pub key_of: fn(&BackendSettings, &str) -> Result<String>,
    /// The setting and the value under which the default workspace has a given key.
    pub setting_for_key: fn(&str) -> (&'static str, &str),
    /// Whether Terraform goes on when it may not list the workspaces.
    pub may_be_unlisted: fn(&BackendSettings) -> bool,
    /// The setting that is turned on for each state below a prefix, where teams may lock in different ways.
    pub prefix_setting: Option<&'static str>,
    pub unsupported_variable: fn(&BackendSettings) -> Result<Option<String>>,
    /// The server, if it is not the cloud's own.
    pub endpoint: fn(&BackendSettings) -> Option<String>,
    pub encryption: fn(&BackendSettings) -> Encryption,
    pub connect: fn(&BackendSettings, Duration) -> Result<Arc<dyn Bucket>>,
}

impl BucketDriver {
    /// A key may hold a question mark, which in a URL would begin the part that is never shown.
    fn url_of(&self, settings: &BackendSettings, key: &str) -> Result<String> {
        let bucket: Vec<_> =
            self.bucket_settings.iter().map(|name| settings.required(name)).collect::<Result<_>>()?;
        let key = key.replace("%25", "%2525").replace("%3F", "%253F").replace('?', "%3F");
        Ok(format!("{}://{}/{key}", self.schemes[0], bucket.join("/")))
    }

    /// A URL's settings, on top of `config`, and its key or prefix.
    fn parse_url(&self, url: &str, config: &Config) -> Result<(BackendSettings, String)> {
        let (scheme, rest) = url.split_once("://").context("it is not a URL")?;
        let mut settings = BackendSettings::new(self.kind, config.clone());
        let (path, query) = rest.split_once('?').map_or((rest, None), |(path, query)| (path, Some(query)));
        if let Some(query) = query {
            let name = self
                .query_setting
                .context("a bucket URL takes no query; give settings with --backend-config")?;
            settings.config.set(name, &query.into());
        }
        let names = self.bucket_settings;
        let mut parts = path.splitn(names.len() + 1, '/');
        let is_name = |part: &&str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.$".contains(c))
        };
        let form = || format!("expected {scheme}://{}/KEY", names.join("/").to_uppercase());
        for name in names {
            settings.config.set(name, &parts.next().filter(is_name).with_context(form)?.into());
        }
        Ok((settings, parts.next().unwrap_or_default().replace("%3F", "?").replace("%25", "%")))
    }

    /// Many states in one bucket share a client, and so sign in once.
    fn bucket(&self, resolver: &StateResolver, settings: &BackendSettings) -> Result<Arc<dyn Bucket>> {
        let mut shared = settings.clone();
        shared.config.take((self.setting_for_key)("").0);
        let mut buckets = resolver.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bucket) = buckets.get(&shared.fingerprint()) {
            return Ok(bucket.clone());
        }
        let bucket = (self.connect)(&shared, resolver.access.timeout)?;
        buckets.insert(shared.fingerprint(), bucket.clone());
        Ok(bucket)
    }

    fn open_key(
        &self,
        resolver: &StateResolver,
        settings: &BackendSettings,
        key: &str,
        arg: StateArg,
    ) -> Result<StateHandle> {
        let url = self.url_of(settings, key)?;
        // Two servers may each have a bucket of this name.
        let server = (self.endpoint)(settings);
        let identity = server.map_or(url.clone(), |server| format!("{url} {}", server.trim_end_matches('/')));
        let handle = RemoteState::handle(self.bucket(resolver, settings)?.object(key), url, identity, arg);
        Ok(StateHandle { settings: Some(settings.clone()), ..handle })
    }
}

impl Driver for BucketDriver {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn schemes(&self) -> &'static [&'static str] {
        self.schemes
    }

    fn settings(&self) -> &'static str {
        self.settings
    }

    fn unsupported(&self, settings: &BackendSettings) -> Result<Option<String>> {
        settings
            .unknown(self.settings)
            .map_or_else(|| (self.unsupported_variable)(settings), |name| Ok(Some(name)))
    }

    fn workspaces(
        &self,
        resolver: &StateResolver,
        settings: &BackendSettings,
    ) -> Result<(Vec<String>, Option<String>)> {
        let (pattern, bucket) = ((self.key_of)(settings, "\0")?, self.bucket(resolver, settings)?);
        let (before, after) =
            pattern.split_once('\0').context("with `..` in its key, workspaces share one state")?;
        let may_be_unlisted = (self.may_be_unlisted)(settings);
        let Some(keys) =
            unless(bucket.list(before), |error| may_be_unlisted && error.detail == "AccessDenied")?
        else {
            let warning = "listing the bucket is denied, so only the default workspace was looked at";
            return Ok((vec!["default".into()], Some(warning.into())));
        };
        let names = keys.iter().filter_map(|(key, _)| key.strip_prefix(before)?.strip_suffix(after));
        let names = names.filter(|name| !name.is_empty() && !name.contains('/') && *name != "default");
        let mut names = Vec::from_iter(names.map(str::to_owned));
        names.sort();
        if bucket.get(&(self.key_of)(settings, "default")?, Some(1))?.is_some() {
            names.insert(0, "default".into());
        }
        Ok((names, None))
    }

    fn open_workspace(
        &self,
        resolver: &StateResolver,
        settings: &BackendSettings,
        workspace: &str,
        arg: StateArg,
    ) -> Result<StateHandle> {
        self.open_key(resolver, settings, &(self.key_of)(settings, workspace)?, arg)
    }

    fn open_url(
        &self,
        resolver: &StateResolver,
        url: &str,
        arg: &StateArg,
        workspaces: Workspaces,
    ) -> Result<Vec<StateHandle>> {
        let (mut settings, key) = self.parse_url(url, &arg.config)?;
        self.check_supported(&settings)?;
        let (is_prefix, mut arg) = (key.is_empty() || key.ends_with('/'), arg.clone());
        if is_prefix && let Some(name) = self.prefix_setting {
            settings.config.set(name, &true.into());
            arg.config.set(name, &true.into());
        }
        let open = |key: &str| {
            let place = Place::Url(self.url_of(&settings, key)?);
            self.open_key(resolver, &settings, key, StateArg { place, workspace: None, ..arg.clone() })
        };
        if is_prefix {
            ensure!(
                arg.workspace.is_none(),
                "a prefix covers every workspace below it, so it takes no --workspace"
            );
            let mut listed = self.bucket(resolver, &settings)?.list(&key)?;
            listed.retain(|(key, _)| !is_bookkeeping(key));
            listed.sort();
            ensure!(!listed.is_empty(), "there is nothing below this prefix");
            let handle = |(key, size): (String, u64)| {
                let may_be_foreign = !key.ends_with(".tfstate") && !key.contains(".tfstateenv:");
                Ok(StateHandle { size: Some(size), is_listed: true, may_be_foreign, ..open(&key)? })
            };
            return listed.into_iter().map(handle).collect();
        }
        if workspaces == Workspaces::One && arg.workspace.is_none() {
            return Ok(vec![open(&key)?]);
        }
        let (name, value) = (self.setting_for_key)(&key);
        settings.config.set(name, &value.into());
        let (names, warning) = match &arg.workspace {
            Some(name) => (vec![name.clone()], None),
            None => self.workspaces(resolver, &settings)?,
        };
        ensure!(!names.is_empty(), "no workspace of this key has a state");
        let handle = |name: &String| {
            let arg = StateArg { workspace: Some(name.clone()), ..arg.clone() };
            let warnings = Vec::from_iter(warning.clone());
            Ok(StateHandle { warnings, ..self.open_workspace(resolver, &settings, name, arg)? })
        };
        names.iter().map(handle).collect()
    }

    fn as_bucket(&self) -> Option<&BucketDriver> {
        Some(self)
    }
}

impl StateResolver {
    /// The bucket, its kind and the prefix of a `--backup-dir` URL. It signs in as `state` does, if both are in one
    /// account.
    pub fn backup_bucket(
        &self,
        url: &str,
        state: Option<&StateHandle>,
        overrides: &Config,
    ) -> Result<BackupBucket> {
        let driver = driver_for_url(url)?
            .as_bucket()
            .context("backups go to a directory, or to an s3://, azurerm:// or gs:// URL")?;
        let (mut settings, prefix) = driver.parse_url(url, overrides)?;
        let account = &driver.bucket_settings[..driver.bucket_settings.len() - 1];
        let is_alike = |other: &&BackendSettings| {
            other.kind == driver.kind && account.iter().all(|name| other.text(name) == settings.text(name))
        };
        let mut inherited = Config::default();
        if let Some(mut theirs) = state.and_then(|state| state.settings.as_ref()).filter(is_alike).cloned() {
            inherited = theirs.config.clone();
            inherited.0.retain(|name, _| {
                !settings.config.0.contains_key(name) && !["key", "prefix"].contains(&name.as_str())
            });
            theirs.config.extend(&settings.config);
            settings = theirs;
        }
        driver.check_supported(&settings)?;
        let prefix = if prefix.is_empty() || prefix.ends_with('/') { prefix } else { prefix + "/" };
        Ok(BackupBucket { bucket: driver.bucket(self, &settings)?, kind: driver.kind, prefix, inherited })
    }
}

/// A prefix in a bucket that `--backup-dir` names.
pub struct BackupBucket {
    pub bucket: Arc<dyn Bucket>,
    pub kind: &'static str,
    /// Empty, or ending in a slash.
    pub prefix: String,
    /// The settings that it has from the state.
    pub inherited: Config,
}

/// Whether a key is one of the files that this program or Terraform keeps among states.
fn is_bookkeeping(key: &str) -> bool {
    [".backup", ".tflock", "/", PATCH_ENDING, RUN_ENDING].iter().any(|ending| key.ends_with(ending))
        || key.split('/').any(|part| part == ".terraform" || part == BACKUP_FOLDER)
        || journal_entry_at(key).is_some()
}
