//! Backend settings as users give them, and which of them are credentials.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::hcl::{Expr, Source, assignments};
use crate::json::to_text;
use crate::redact::{is_secret_name, looks_secret};
use crate::sys::Disk;

/// The settings of a backend by name. Nested ones have dotted names, as in `assume_role.role_arn`.
#[derive(Clone, Default)]
pub struct Config(pub BTreeMap<String, Value>);

impl Config {
    pub fn of(object: &Value) -> Self {
        let mut config = Config::default();
        object.as_object().into_iter().flatten().for_each(|(name, value)| config.set(name, value));
        config
    }

    /// Reads `KEY=VALUE` arguments, or files of settings, as `terraform init -backend-config` does.
    pub fn parse(arguments: &[String]) -> Result<Self> {
        Config::parse_in(Path::new(""), arguments)
    }

    /// The same, where the names of files start at `folder`.
    pub fn parse_in(folder: &Path, arguments: &[String]) -> Result<Self> {
        let mut config = Config::default();
        for argument in arguments {
            let Some((name, text)) = argument.split_once('=') else {
                let file = &folder.join(argument);
                ensure!(file.is_file(), "a backend setting is KEY=VALUE, or a file that exists");
                let source = Source::read(&Disk, file)?;
                config.extend(&Config::of(&assignments(&source)?.into()));
                continue;
            };
            let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_.".contains(c);
            ensure!(!name.is_empty() && name.chars().all(is_allowed), "a backend setting is KEY=VALUE");
            // A policy and Google's `credentials` are JSON that must stay text.
            let stays_text = name.ends_with("policy") || is_secret(name, &Value::Null);
            let value = if text.starts_with(['{', '[']) && !stays_text {
                let source = Source::new(name, &format!("{} = {text}\n", name.replace('.', "_")));
                let body = source.parse()?;
                let assignment = body.attributes().next().context("a backend setting is KEY=VALUE")?;
                Expr::constant(&source, &assignment.value)?
            } else {
                text.into()
            };
            config.set(name, &value);
        }
        Ok(config)
    }

    pub fn set(&mut self, name: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(members) => {
                members.iter().for_each(|(key, value)| self.set(&format!("{name}.{key}"), value))
            }
            // Old versions of Terraform record a nested block as a list.
            Value::Array(items) if items.iter().all(Value::is_object) => {
                for item in items {
                    self.set(name, item);
                }
            }
            value => _ = self.0.insert(name.to_owned(), value.clone()),
        }
    }

    pub fn extend(&mut self, other: &Config) {
        self.0.extend(other.0.clone());
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        Some(to_text(&self.0.remove(name)?).ok()?.into_owned())
    }

    pub(super) fn filtered(&self, keep: impl Fn(&str, &Value) -> bool) -> Config {
        let mut config = self.clone();
        config.0.retain(|name, value| keep(name, value));
        config
    }

    pub fn only(&self, names: &[&str]) -> Config {
        self.filtered(|name, _| names.contains(&name))
    }

    /// The name of a setting here that `other` lacks, or has with another value.
    pub fn first_difference(&self, other: &Config) -> Option<String> {
        // Old versions of Terraform record every value as text.
        let text = |value: &Value| to_text(value).map_or(value.to_string(), Into::into);
        let theirs = |name: &String| other.0.get(name).map(text).unwrap_or_default();
        self.0.iter().find(|(name, value)| text(value) != theirs(name)).map(|(name, _)| name.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The settings that may be stored or printed.
    pub fn without_secrets(&self) -> Config {
        self.filtered(|name, value| !is_secret(name, value))
    }

    /// Puts the settings into `object`, each part of a dotted name one level deeper.
    pub fn nest_into(&self, object: &mut Value) {
        for (name, value) in &self.0 {
            let place = name.split('.').fold(&mut *object, |holder, part| {
                if !holder.is_object() {
                    *holder = serde_json::json!({});
                }
                &mut holder[part]
            });
            *place = value.clone();
        }
    }

    /// The settings as `flag=KEY=VALUE`, without the secrets.
    pub fn as_flags(&self, flag: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let safe = self.without_secrets().0;
        safe.iter().map(|(name, value)| format!("{flag}={name}={}", text(value))).collect()
    }
}

pub(super) fn is_secret(name: &str, value: &Value) -> bool {
    // These name a place, or turn a check off.
    let is_plain = name == "key"
        || name.starts_with("skip_")
        || name == "kms_encryption_key"
        || name.starts_with("workspace_key")
        || ["_file", "_files", "_path"].iter().any(|end| name.ends_with(end));
    let has_credentials =
        |text: &str| looks_secret(text) || (text.contains("://") && text.contains(['?', '@']));
    let has_secret_name = is_secret_name(name)
        || ["conn_str", "client_certificate"].contains(&name)
        || name.ends_with("external_id");
    (has_secret_name && !is_plain) || value.as_str().is_some_and(has_credentials)
}
