//! In place of the drivers of the `cloud` feature. With none, a working directory goes through the CLI.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Bucket;
use crate::backend::settings::BackendSettings;

pub fn known_settings(_: &str) -> Option<&'static str> {
    None
}

pub fn unsupported_variable(_: &BackendSettings) -> Result<Option<String>> {
    Ok(None)
}

pub fn open(settings: &BackendSettings, _: Duration) -> Result<Arc<dyn Bucket>> {
    bail!(
        "this build has no {} driver, since it lacks the `cloud` feature. Install it without --no-default-features, \
         or name a state's working directory, which goes through the CLI",
        settings.kind
    )
}

pub fn endpoint(_: &BackendSettings) -> Option<String> {
    None
}
