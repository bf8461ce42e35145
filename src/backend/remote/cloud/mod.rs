//! The drivers of the `cloud` feature.

mod aws;
mod aws_http;
mod azure;
mod azure_auth;
mod dynamodb;
mod gcs;
mod google_auth;
mod past_locks;
mod s3;
mod shared_key;

use std::sync::Arc;

use super::Encryption;
use super::bucket::BucketKind;
use crate::backend::settings::BackendSettings;
use crate::sys::variable;

pub static S3: BucketKind = BucketKind {
    name: "s3",
    scheme: "s3",
    settings: s3::SETTINGS,
    bucket_settings: &["bucket"],
    query_setting: None,
    key_of: |settings, workspace| match workspace {
        "default" => settings.required("key"),
        _ => Ok(joined(&[&workspace_prefix(settings), workspace, &settings.required("key")?])),
    },
    setting_for_key: |key| ("key", key),
    // A team that uses no workspaces may have no right to list them.
    may_be_unlisted: |settings| workspace_prefix(settings) == USUAL_PREFIX,
    prefix_setting: Some(s3::FOUND_BY_PREFIX),
    key_locked_by: |key| key.strip_suffix(".tflock").map(Into::into),
    unsupported_variable: |_| Ok(None),
    endpoint: |settings| aws::endpoint(settings, "s3").or_else(|| variable("AWS_ENDPOINT_URL")),
    encryption: s3::configured_encryption,
    connect: |settings, timeout| Ok(Arc::new(s3::S3::new(settings, timeout)?)),
};

pub static AZURERM: BucketKind = BucketKind {
    name: "azurerm",
    scheme: "azurerm",
    settings: azure::SETTINGS,
    bucket_settings: &["storage_account_name", "container_name"],
    query_setting: Some("sas_token"),
    key_of: |settings, workspace| match workspace {
        "default" => settings.required("key"),
        _ => Ok(format!("{}env:{workspace}", settings.required("key")?)),
    },
    setting_for_key: |key| ("key", key),
    may_be_unlisted: |_| false,
    prefix_setting: None,
    key_locked_by: |_| None,
    unsupported_variable: azure::unsupported_variable,
    endpoint: |settings| settings.text("blob_endpoint"),
    encryption: |_| Encryption::default(),
    connect: |settings, timeout| Ok(Arc::new(azure::Azure::new(settings, timeout)?)),
};

pub static GCS: BucketKind = BucketKind {
    name: "gcs",
    scheme: "gs",
    settings: gcs::SETTINGS,
    bucket_settings: &["bucket"],
    query_setting: None,
    key_of: |settings, workspace| {
        let prefix = settings.text("prefix").unwrap_or_default();
        Ok(joined(&[prefix.trim_start_matches('/'), &format!("{workspace}.tfstate")]))
    },
    setting_for_key: |key| ("prefix", key.rsplit_once('/').map_or("", |(prefix, _)| prefix)),
    may_be_unlisted: |_| false,
    prefix_setting: None,
    key_locked_by: |key| Some(format!("{}.tfstate", key.strip_suffix(".tflock")?)),
    unsupported_variable: |_| Ok(gcs::unsupported_variable()),
    endpoint: gcs::endpoint,
    encryption: gcs::configured_encryption,
    connect: |settings, timeout| Ok(Arc::new(gcs::Gcs::new(settings, timeout)?)),
};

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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::drivers::bucket_kind;
    use super::*;
    use crate::backend::Config;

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
            let key_of = bucket_kind(kind).unwrap().key_of;
            assert_eq!(key_of(&BackendSettings::new(kind, Config::of(&config)), workspace).unwrap(), key);
        }
    }
}
