//! What a native driver does: it turns settings and URLs into states.

use anyhow::{Result, bail};

use crate::backend::settings::BackendSettings;
use crate::backend::{StateArg, StateHandle, Workspaces};
use crate::base::{quoted, suggestion};

/// One kind of backend that we reach without Terraform.
pub trait Driver {
    /// The settings that the driver honours, separated by spaces.
    fn settings(&self) -> &'static str;

    /// A setting, or a variable of the environment, that the driver would have to drop.
    fn unsupported(&self, settings: &BackendSettings) -> Result<Option<String>> {
        Ok(settings.unknown(self.settings()))
    }

    /// Any other reason for which a working directory must go through the CLI.
    fn needs_cli(&self, _settings: &BackendSettings) -> Option<String> {
        None
    }

    /// The workspace of a directory in which none has been selected, if that is not `default`.
    fn default_workspace(&self, _settings: &BackendSettings) -> Option<String> {
        None
    }

    /// The workspaces that have a state, and a warning if there may be more.
    fn workspaces(&self, settings: &BackendSettings) -> Result<(Vec<String>, Option<String>)>;

    fn open_state(&self, settings: &BackendSettings, workspace: &str, arg: StateArg) -> Result<StateHandle>;

    /// The states that a URL with one of its schemes names.
    fn open_url(&self, url: &str, arg: &StateArg, workspaces: Workspaces) -> Result<Vec<StateHandle>>;

    /// Fails on a setting that the driver would have to drop. This is for URLs, where the CLI cannot take over.
    fn check_supported(&self, settings: &BackendSettings) -> Result<()> {
        let Some(name) = self.unsupported(settings)? else { return Ok(()) };
        let hint = suggestion(&name, self.settings().split_whitespace());
        bail!(
            "the native {} driver has no setting {}{hint}. For one that only Terraform has, name a working directory",
            settings.kind,
            quoted(&name)
        )
    }
}
