//! A backend's settings as its driver reads them. They may hold credentials, and are never printed.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use regex::Regex;
use serde_json::{Value, json};

use super::config::{Config, is_secret};
use crate::base::{pattern, sha256};
use crate::json::{to_bool, to_text};
use crate::redact::{KnownSecrets, looks_secret, strings_in};
use crate::sys::variable;
use crate::terraform::secrets_in_environment;

/// The kind and the settings of a backend.
#[derive(Clone)]
pub struct BackendSettings {
    pub kind: String,
    pub config: Config,
    /// The settings are those that `init` recorded, so none is missing.
    pub is_initialized: bool,
    /// A setting of the `backend` block that only the CLI can settle: it is computed, or differs from the record.
    pub computed: Option<String>,
    /// The folder at which relative paths in the settings start.
    pub folder: PathBuf,
}

impl BackendSettings {
    pub fn new(kind: &str, config: Config) -> Self {
        // The name of the azurerm backend before Terraform 0.11.
        let kind = if kind == "azure" { "azurerm" } else { kind }.to_owned();
        BackendSettings { kind, config, is_initialized: false, computed: None, folder: PathBuf::new() }
    }

    /// The text of a setting, even if it is empty.
    pub fn raw(&self, name: &str) -> Option<String> {
        Some(to_text(self.config.0.get(name)?).ok()?.into_owned())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.raw(name).filter(|text| !text.is_empty())
    }

    /// A setting, or else the first of these environment variables that is set.
    pub fn or_env(&self, name: &str, variables: &[&str]) -> Option<String> {
        self.text(name).or_else(|| variables.iter().copied().find_map(variable))
    }

    pub fn required(&self, name: &str) -> Result<String> {
        let kind = &self.kind;
        self.text(name).with_context(|| {
            format!(
                "the {kind} backend needs `{name}`; run `terraform init`, or give --backend-config {name}=…"
            )
        })
    }

    pub fn flag(&self, name: &str, variables: &[&str]) -> Result<Option<bool>> {
        let parse = |text: String| match text.to_lowercase().as_str() {
            "1" => Ok(true),
            "0" => Ok(false),
            text => to_bool(&text.into())
                .map_err(|_| anyhow!("the backend setting `{name}` must be true or false")),
        };
        self.or_env(name, variables).map(parse).transpose()
    }

    pub fn is_on(&self, name: &str, variables: &[&str]) -> Result<bool> {
        Ok(self.flag(name, variables)?.unwrap_or(false))
    }

    pub fn number(&self, name: &str, variables: &[&str]) -> Result<Option<u32>> {
        let parse = |text: String| {
            text.parse().map_err(|_| anyhow!("the backend setting `{name}` must be a whole number"))
        };
        self.or_env(name, variables).map(parse).transpose()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.config.0.get(name).map(strings_in).unwrap_or_default();
        items.into_iter().filter(|text| !text.is_empty()).collect()
    }

    #[cfg(feature = "cloud")]
    pub fn path(&self, text: &str) -> PathBuf {
        match text.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.folder.join(text),
        }
    }

    /// Whether the backend is HCP Terraform or Terraform Enterprise.
    pub fn is_hosted(&self) -> bool {
        ["cloud", "remote"].contains(&self.kind.as_str())
    }

    /// Whether the settings belong to a working directory in which OpenTofu is used.
    pub fn is_for_opentofu(&self) -> bool {
        !self.folder.as_os_str().is_empty() && crate::terraform::is_opentofu(&self.folder)
    }

    /// A setting that has a value and is not among `known`, which are separated by spaces.
    pub fn unknown(&self, known: &str) -> Option<String> {
        let is_set = |value: &Value| *value != false && *value != "" && *value != "false";
        let is_known = |name: &str| known.split_whitespace().any(|known| known == name);
        let unknown = self.config.0.iter().find(|(name, value)| is_set(value) && !is_known(name));
        self.computed.clone().or(unknown.map(|(name, _)| name.clone()))
    }

    /// A cache key: settings with equal fingerprints share one client.
    pub fn fingerprint(&self) -> String {
        let parts = json!([self.kind, self.config.0, self.is_initialized, self.folder.to_string_lossy()]);
        sha256(parts.to_string().as_bytes())
    }

    /// A message from a library or another program, without any credential that it may repeat.
    pub fn scrub(&self, message: &str) -> String {
        static IN_URL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(://)[^/\s]*@|(://[^\s?"']*)\?[^\s"']*"#));
        let secret_settings = self.config.0.iter().filter(|(name, value)| is_secret(name, value));
        let configured = secret_settings.flat_map(|(_, value)| strings_in(value));
        let message =
            KnownSecrets::default().with(configured.chain(secrets_in_environment()).collect()).scrub(message);
        let message = IN_URL.replace_all(&message, "$1$2");
        let lines =
            message.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || "╷│╵".contains(c)));
        let lines = lines
            .filter(|line| !line.is_empty())
            .map(|line| if looks_secret(line) { "(a line that may hold a secret)" } else { line });
        lines.collect::<Vec<_>>().join(" ").chars().take(1200).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(arguments: &[&str]) -> BackendSettings {
        BackendSettings::new(
            "s3",
            Config::parse(&arguments.iter().map(|text| text.to_string()).collect::<Vec<_>>()).unwrap(),
        )
    }

    #[test]
    fn nested_settings_read_the_same_either_way() {
        for argument in ["endpoints={s3=\"http://a\"}", "endpoints.s3=http://a"] {
            assert_eq!(settings(&[argument]).text("endpoints.s3").as_deref(), Some("http://a"));
        }
        assert_eq!(
            settings(&["insecure=false", "region=a", "acl=b"]).unknown("region").as_deref(),
            Some("acl")
        );
    }

    #[test]
    fn credentials_are_neither_stored_nor_repeated() {
        let settings = settings(&[
            "key=a/b",
            "secret_key=hunter2",
            "sas_token=hunter3",
            "assume_role.external_id=hunter8",
            "lock_address=https://u:hunter4@h/l",
        ]);
        assert_eq!(settings.config.as_flags("-c"), ["-c=key=a/b"]);
        let message = settings.scrub(
            "│ bad hunter2\nGet \"https://h/x?sig=hunter5\" postgres://u:hunter6@db/x\npassword=hunter7",
        );
        assert_eq!(
            message,
            "bad (sensitive value) Get \"https://h/x\" postgres://db/x (a line that may hold a secret)"
        );
    }
}
