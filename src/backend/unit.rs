//! The backend of a Terragrunt unit, as Terragrunt sets it up.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail, ensure};

use super::AccessFlags;
use super::declared::backend_of_module;
use super::settings::BackendSettings;
use crate::sys::interrupt::after_cleaning_up;
use crate::sys::{real_path, variable};
use crate::terraform::{Program, Unit, Workdir};

/// How the names of the variables start that each native driver reads, or that the library beneath it does.
const READ_BY_DRIVERS: [(&str, &[&str]); 6] = [
    ("s3", &["AWS_"]),
    ("azurerm", &["ARM_", "AZURE_"]),
    ("gcs", &["GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_", "STORAGE_EMULATOR_"]),
    ("http", &["TF_HTTP_"]),
    ("cloud", &["TF_CLOUD_", "TF_TOKEN_", "TFE_", "TF_CLI_CONFIG_"]),
    ("remote", &["TF_CLOUD_", "TF_TOKEN_", "TFE_", "TF_CLI_CONFIG_"]),
];
/// The variables that count for every driver.
const READ_BY_ALL: [&str; 6] =
    ["TF_DATA_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY", "SSL_CERT_"];

/// The variables with which Terragrunt passes on a role that it has assumed, and the settings that take their place.
const AWS_CREDENTIALS: [(&str, &str); 4] = [
    ("AWS_ACCESS_KEY_ID", "access_key"),
    ("AWS_SECRET_ACCESS_KEY", "secret_key"),
    ("AWS_SESSION_TOKEN", "token"),
    ("AWS_SECURITY_TOKEN", "token"),
];

/// The units that Terragrunt has prepared in this run, by their directory and workspace.
#[derive(Default)]
pub struct Units(Mutex<HashMap<(PathBuf, String), Arc<Unit>>>);

impl Units {
    /// Has Terragrunt prepare the unit in `folder`, unless it has done so already.
    pub fn get(&self, access: &AccessFlags, folder: &Path, workspace: Option<&str>) -> Result<Arc<Unit>> {
        let workdir = Workdir::new(folder, workspace.unwrap_or("default"));
        let (key, known) = ((real_path(folder)?, workdir.workspace.clone()), || {
            self.0.lock().unwrap_or_else(PoisonError::into_inner)
        });
        if let Some(unit) = known().get(&key) {
            return Ok(unit.clone());
        }
        let program = Program::for_directory(folder, access.cli.as_deref(), false);
        ensure!(program.is_terragrunt(), "--cli names another program than Terragrunt");
        let unit = after_cleaning_up(|| Unit::prepare(&program, &workdir, access.program_timeout()))?;
        Ok(known().entry(key).or_insert(unit.into()).clone())
    }
}

/// The settings of a unit's backend. Fails if Terragrunt gives the backend something that a native driver would not get.
pub fn settings_of(unit: &Unit) -> Result<BackendSettings> {
    let mut settings = backend_of_module(&unit.folder)?;
    let mut names =
        Vec::from_iter(unit.environment.iter().map(|(name, _)| name.to_string_lossy().to_uppercase()));
    if settings.kind == "s3" && unit.variable("AWS_SECRET_ACCESS_KEY").is_some() {
        let has_own = ["access_key", "profile"].iter().any(|name| settings.text(name).is_some());
        for (name, setting) in AWS_CREDENTIALS {
            if !has_own && let Some(value) = unit.variable(name).or_else(|| variable(name)) {
                settings.config.set(setting, &value.into());
            }
            names.retain(|other| other != name);
        }
    }
    let of_driver =
        READ_BY_DRIVERS.iter().filter(|(kind, _)| *kind == settings.kind).flat_map(|(_, starts)| *starts);
    let starts = Vec::from_iter(of_driver.chain(&READ_BY_ALL));
    if let Some(name) = names.iter().find(|name| starts.iter().any(|start| name.starts_with(*start))) {
        bail!("Terragrunt sets {name} for the backend");
    }
    Ok(settings)
}
