//! The table of native drivers.

use anyhow::{Result, anyhow, bail};

use super::Encryption;
use super::bucket::BucketDriver;
use crate::backend::settings::BackendSettings;
use crate::backend::{StateArg, StateHandle, StateResolver, Workspaces};
use crate::base::{quoted, suggestion};

/// One kind of backend that we reach without Terraform.
pub trait Driver: Sync {
    /// Its name in a `backend` block.
    fn kind(&self) -> &'static str;

    /// The schemes of its URLs.
    fn schemes(&self) -> &'static [&'static str];

    /// The settings that it honours, separated by spaces.
    fn settings(&self) -> &'static str;

    /// A setting, or a variable of the environment, that it would have to drop.
    fn unsupported(&self, settings: &BackendSettings) -> Result<Option<String>> {
        Ok(settings.unknown(self.settings()))
    }

    /// Any other reason for which a working directory must go through the CLI.
    fn needs_cli(&self, _settings: &BackendSettings) -> Option<String> {
        None
    }

    /// Whether a state in a working directory has its name and its backups under that directory, as it has through the
    /// CLI. Version 0.1 reached these backends that way, and saved plans, `ignore` blocks and backups depend on it.
    fn is_named_by_directory(&self) -> bool {
        false
    }

    /// The workspace of a directory in which none has been selected, if that is not `default`.
    fn default_workspace(&self, _settings: &BackendSettings) -> Option<String> {
        None
    }

    /// The workspaces that have a state, and a warning if there may be more.
    fn workspaces(
        &self,
        resolver: &StateResolver,
        settings: &BackendSettings,
    ) -> Result<(Vec<String>, Option<String>)>;

    fn open_workspace(
        &self,
        resolver: &StateResolver,
        settings: &BackendSettings,
        workspace: &str,
        arg: StateArg,
    ) -> Result<StateHandle>;

    /// The states that a URL with one of its schemes names.
    fn open_url(
        &self,
        resolver: &StateResolver,
        url: &str,
        arg: &StateArg,
        workspaces: Workspaces,
    ) -> Result<Vec<StateHandle>>;

    /// Set if it keeps objects under keys, and so can keep backups too.
    fn as_bucket(&self) -> Option<&BucketDriver> {
        None
    }

    /// Fails on a setting that it would have to drop, for a URL, where the CLI cannot take over.
    fn check_supported(&self, settings: &BackendSettings) -> Result<()> {
        let Some(name) = self.unsupported(settings)? else { return Ok(()) };
        let hint = suggestion(&name, self.settings().split_whitespace());
        bail!(
            "the native {} driver has no setting {}{hint}. For one that only Terraform has, name a working directory",
            self.kind(),
            quoted(&name)
        )
    }
}

static DRIVERS: &[&dyn Driver] = &[
    #[cfg(feature = "cloud")]
    &super::cloud::S3,
    #[cfg(feature = "cloud")]
    &super::cloud::AZURERM,
    #[cfg(feature = "cloud")]
    &super::cloud::GCS,
    &super::http::HttpDriver,
    &super::hcp::HcpDriver::Cloud,
    &super::hcp::HcpDriver::Remote,
];

/// The scheme and the kind of each driver that a build without the `cloud` feature lacks.
const OPTIONAL: [(&str, &str); 3] = [("s3", "s3"), ("azurerm", "azurerm"), ("gs", "gcs")];

pub fn driver_of(kind: &str) -> Option<&'static dyn Driver> {
    DRIVERS.iter().copied().find(|driver| driver.kind() == kind)
}

pub fn driver_for_url(url: &str) -> Result<&'static dyn Driver> {
    let scheme = url.split("://").next().unwrap_or_default().to_ascii_lowercase();
    let driver = DRIVERS.iter().copied().find(|driver| driver.schemes().contains(&scheme.as_str()));
    driver.ok_or_else(|| match OPTIONAL.iter().find(|(known, _)| *known == scheme) {
        Some((_, kind)) => anyhow!(
            "this build has no {kind} driver, since it lacks the `cloud` feature. Install it without \
             --no-default-features, or name a state's working directory, which goes through the CLI"
        ),
        None => anyhow!(
            "unknown scheme; use s3://, azurerm://, gs://, hcp://, http:// or https://, or name a working directory"
        ),
    })
}

/// The encryption that the settings ask for, which is all that is known of a state that the CLI reads.
pub fn configured_encryption(settings: &BackendSettings) -> Encryption {
    let bucket = driver_of(&settings.kind).and_then(Driver::as_bucket);
    bucket.map(|driver| (driver.encryption)(settings)).unwrap_or_default()
}
