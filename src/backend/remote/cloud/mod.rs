//! The drivers of the `cloud` feature.

mod aws;
mod aws_http;
mod azure;
mod azure_auth;
mod dynamodb;
mod gcs;
mod google_auth;
mod s3;
mod shared_key;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Bucket;
use crate::backend::settings::{BackendSettings, variable};

pub fn known_settings(kind: &str) -> Option<&'static str> {
    match kind {
        "s3" => Some(s3::SETTINGS),
        "azurerm" => Some(azure::SETTINGS),
        "gcs" => Some(gcs::SETTINGS),
        _ => None,
    }
}

/// A setting from the environment that the driver would have to drop.
pub fn unsupported_variable(settings: &BackendSettings) -> Result<Option<String>> {
    match settings.kind.as_str() {
        "azurerm" => azure::unsupported_variable(settings),
        "gcs" => Ok(gcs::unsupported_variable()),
        _ => Ok(None),
    }
}

pub fn open(settings: &BackendSettings, timeout: Duration) -> Result<Arc<dyn Bucket>> {
    Ok(match settings.kind.as_str() {
        "s3" => Arc::new(s3::S3::new(settings, timeout)?),
        "azurerm" => Arc::new(azure::Azure::new(settings, timeout)?),
        _ => Arc::new(gcs::Gcs::new(settings, timeout)?),
    })
}

/// The server, if it is not the cloud's own.
pub fn endpoint(settings: &BackendSettings) -> Option<String> {
    match settings.kind.as_str() {
        "s3" => aws::endpoint(settings, "s3").or_else(|| variable("AWS_ENDPOINT_URL")),
        "gcs" => gcs::endpoint(settings),
        _ => settings.text("blob_endpoint"),
    }
}
