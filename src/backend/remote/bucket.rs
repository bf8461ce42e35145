//! What the backends that keep states under keys have in common: their URLs, their workspaces and their listings.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::listing::{ListedKey, Listing, is_bookkeeping, is_kept_copy, is_named_like_a_copy};
use super::net::unless;
use super::state::RemoteState;
use super::{Bucket, Driver, Encryption};
use crate::backend::settings::BackendSettings;
use crate::backend::{Config, Place, Reach, StateArg, StateHandle, Workspaces};

/// One kind of bucket, given by the few things in which the kinds differ.
pub struct BucketKind {
    /// The name in a `backend` block.
    pub name: &'static str,
    pub scheme: &'static str,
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
    /// The key of the state that an object locks, if that is a lock file.
    pub key_locked_by: fn(&str) -> Option<String>,
    pub unsupported_variable: fn(&BackendSettings) -> Result<Option<String>>,
    /// The server, if it is not the cloud's own.
    pub endpoint: fn(&BackendSettings) -> Option<String>,
    pub encryption: fn(&BackendSettings) -> Encryption,
    pub connect: fn(&BackendSettings, Duration) -> Result<Arc<dyn Bucket>>,
}

impl BucketKind {
    /// The URL of a key. A question mark is escaped, since it would begin the part that is never shown.
    fn url_of(&self, settings: &BackendSettings, key: &str) -> Result<String> {
        let bucket: Vec<_> =
            self.bucket_settings.iter().map(|name| settings.required(name)).collect::<Result<_>>()?;
        let key = key.replace("%25", "%2525").replace("%3F", "%253F").replace('?', "%3F");
        Ok(format!("{}://{}/{key}", self.scheme, bucket.join("/")))
    }

    /// The URL of a key, and the text that tells its state from all others.
    pub fn names_of(&self, settings: &BackendSettings, key: &str) -> Result<(String, String)> {
        let url = self.url_of(settings, key)?;
        // Two servers may each have a bucket of this name.
        let server = (self.endpoint)(settings);
        let identity = server.map_or(url.clone(), |server| format!("{url} {}", server.trim_end_matches('/')));
        Ok((url, identity))
    }

    /// A URL's settings, on top of `config`, and its key or prefix.
    fn parse_url(&self, url: &str, config: &Config) -> Result<(BackendSettings, String)> {
        let (scheme, rest) = url.split_once("://").context("it is not a URL")?;
        let mut settings = BackendSettings::new(self.name, config.clone());
        let (path, query) = rest.split_once('?').unzip();
        if let Some(query) = query {
            let refusal = "a bucket URL takes no query; give settings with --backend-config";
            settings.config.set(self.query_setting.context(refusal)?, &query.into());
        }
        let names = self.bucket_settings;
        let mut parts = path.unwrap_or(rest).splitn(names.len() + 1, '/');
        let is_name = |part: &&str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.$".contains(c))
        };
        let form = || format!("expected {scheme}://{}/KEY", names.join("/").to_uppercase());
        for name in names {
            settings.config.set(name, &parts.next().filter(is_name).with_context(form)?.into());
        }
        Ok((settings, parts.next().unwrap_or_default().replace("%3F", "?").replace("%25", "%")))
    }
}

/// The clients of a run by their settings, so that many states in one bucket sign in once.
pub type BucketClients = Mutex<HashMap<String, Arc<dyn Bucket>>>;

/// The [`Driver`] for any kind of bucket.
pub struct BucketDriver<'a> {
    pub kind: &'static BucketKind,
    pub timeout: Duration,
    pub reach: Reach,
    pub clients: &'a BucketClients,
}

impl BucketDriver<'_> {
    fn bucket(&self, settings: &BackendSettings) -> Result<Arc<dyn Bucket>> {
        let mut shared = settings.clone();
        shared.config.take((self.kind.setting_for_key)("").0);
        let mut buckets = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bucket) = buckets.get(&shared.fingerprint()) {
            return Ok(bucket.clone());
        }
        let bucket = (self.kind.connect)(&shared, self.timeout)?;
        buckets.insert(shared.fingerprint(), bucket.clone());
        Ok(bucket)
    }

    /// The keys below a prefix, as far as the run reaches.
    fn listing(&self, bucket: &dyn Bucket, prefix: &str) -> Result<Listing> {
        let mut listing = Listing::of(bucket, prefix, self.reach)?;
        if self.reach == Reach::Locked {
            for key in Vec::from_iter(listing.keys.keys().filter_map(|key| (self.kind.key_locked_by)(key))) {
                listing.keys.entry(key).or_default().is_locked = true;
            }
        }
        Ok(listing)
    }

    fn open_key(&self, settings: &BackendSettings, key: &str, arg: StateArg) -> Result<StateHandle> {
        let (url, identity) = self.kind.names_of(settings, key)?;
        let handle = RemoteState::handle(self.bucket(settings)?.object(key), url, identity, arg);
        Ok(StateHandle { settings: Some(settings.clone()), ..handle })
    }

    /// The bucket of a `--backup-dir` URL, with the settings of `state` if both are in one account.
    pub fn backup_bucket(
        &self,
        url: &str,
        state: Option<&StateHandle>,
        overrides: &Config,
    ) -> Result<BackupBucket> {
        let (mut settings, prefix) = self.kind.parse_url(url, overrides)?;
        let account = &self.kind.bucket_settings[..self.kind.bucket_settings.len() - 1];
        let is_alike = |other: &&BackendSettings| {
            other.kind == self.kind.name && account.iter().all(|name| other.text(name) == settings.text(name))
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
        self.check_supported(&settings)?;
        let prefix = if prefix.is_empty() || prefix.ends_with('/') { prefix } else { prefix + "/" };
        Ok(BackupBucket { bucket: self.bucket(&settings)?, kind: self.kind.name, prefix, inherited })
    }
}

impl Driver for BucketDriver<'_> {
    fn settings(&self) -> &'static str {
        self.kind.settings
    }

    fn unsupported(&self, settings: &BackendSettings) -> Result<Option<String>> {
        let unknown = settings.unknown(self.kind.settings);
        if unknown.is_some() { Ok(unknown) } else { (self.kind.unsupported_variable)(settings) }
    }

    fn workspaces(&self, settings: &BackendSettings) -> Result<(Vec<String>, Option<String>)> {
        let (pattern, bucket) = ((self.kind.key_of)(settings, "\0")?, self.bucket(settings)?);
        let (before, after) =
            pattern.split_once('\0').context("with `..` in its key, workspaces share one state")?;
        let may_be_unlisted = (self.kind.may_be_unlisted)(settings);
        let listed = self.listing(&*bucket, before);
        let listed = unless(listed, |error| may_be_unlisted && error.code == "AccessDenied")?;
        let Some(Listing { keys, gap }) = listed else {
            let warning = "listing the bucket is denied, so only the default workspace was looked at";
            return Ok((vec!["default".into()], Some(warning.into())));
        };
        let names = keys.keys().filter_map(|key| key.strip_prefix(before)?.strip_suffix(after));
        let names = names.filter(|name| !name.is_empty() && !name.contains('/') && *name != "default");
        let mut names = Vec::from_iter(names.map(str::to_owned));
        names.sort();
        let default = (self.kind.key_of)(settings, "default")?;
        let is_listed = || self.listing(&*bucket, &default).map(|all| all.keys.contains_key(&default));
        // If the listing is denied, the state is taken, and its own errors show.
        let exists = match self.reach {
            Reach::Present => bucket.get(&default, Some(1))?.is_some(),
            _ => keys.contains_key(&default) || is_listed().unwrap_or(true),
        };
        if exists {
            names.insert(0, "default".into());
        }
        Ok((names, gap))
    }

    fn open_state(&self, settings: &BackendSettings, workspace: &str, arg: StateArg) -> Result<StateHandle> {
        self.open_key(settings, &(self.kind.key_of)(settings, workspace)?, arg)
    }

    fn open_url(&self, url: &str, arg: &StateArg, workspaces: Workspaces) -> Result<Vec<StateHandle>> {
        let (mut settings, key) = self.kind.parse_url(url, &arg.config)?;
        self.check_supported(&settings)?;
        let (is_prefix, mut arg) = (key.is_empty() || key.ends_with('/'), arg.clone());
        if is_prefix && let Some(name) = self.kind.prefix_setting {
            settings.config.set(name, &true.into());
            arg.config.set(name, &true.into());
        }
        let open = |key: &str| {
            let place = Place::Url(self.kind.url_of(&settings, key)?);
            self.open_key(&settings, key, StateArg { place, workspace: None, ..arg.clone() })
        };
        if is_prefix {
            ensure!(
                arg.workspace.is_none(),
                "a prefix covers every workspace below it, so it takes no --workspace"
            );
            let Listing { mut keys, mut gap } = self.listing(&*self.bucket(&settings)?, &key)?;
            keys.retain(|key, _| !is_bookkeeping(key) || (self.reach == Reach::Backups && is_kept_copy(key)));
            ensure!(!keys.is_empty(), "there is nothing below this prefix");
            let handle = |(key, ListedKey { size, last_change, is_locked }): (String, ListedKey)| {
                let is_named_as_state = key.ends_with(".tfstate") || key.contains(".tfstateenv:");
                let is_named_as_copy = (key.contains(".tfstate") && is_kept_copy(&key))
                    || (self.reach == Reach::Backups && is_named_like_a_copy(&key));
                let may_be_foreign = !is_named_as_state && !is_named_as_copy && !is_locked;
                let handle = StateHandle {
                    size: Some(size),
                    last_change,
                    is_listed: true,
                    may_be_foreign,
                    ..open(&key)?
                };
                Ok(handle.beside_unlisted(gap.take()))
            };
            return keys.into_iter().map(handle).collect();
        }
        if workspaces == Workspaces::One && arg.workspace.is_none() {
            return Ok(vec![open(&key)?]);
        }
        let (name, value) = (self.kind.setting_for_key)(&key);
        settings.config.set(name, &value.into());
        let (names, warning) = match &arg.workspace {
            Some(name) => (vec![name.clone()], None),
            None => self.workspaces(&settings)?,
        };
        ensure!(!names.is_empty(), "no workspace of this key has a state");
        let handle = |name: &String| {
            let arg = StateArg { workspace: Some(name.clone()), ..arg.clone() };
            Ok(self.open_state(&settings, name, arg)?.beside_unlisted(warning.clone()))
        };
        names.iter().map(handle).collect()
    }
}

/// A prefix in a bucket that `--backup-dir` names.
pub struct BackupBucket {
    pub bucket: Arc<dyn Bucket>,
    pub kind: &'static str,
    /// The prefix, which is empty or ends in a slash.
    pub prefix: String,
    /// The settings that the bucket has inherited from the state.
    pub inherited: Config,
}
