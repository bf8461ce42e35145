//! The other states of a state's directory: its other environments and workspaces.

use std::path::Path;

use anyhow::Result;

use super::declared::{declared, has_state, recorded};
use super::settings::BackendSettings;
use super::{Place, StateArg, StateHandle, StateName};
use crate::base::folder_of;
use crate::terraform::{data_folder, is_unit};

impl StateHandle {
    /// The other states of its working directory, or of the one in which its file lies. An error stands for any number.
    pub fn siblings(&self) -> Vec<Result<StateHandle>> {
        let is_root = |folder: &&Path| has_state(folder) || matches!(declared(folder), Ok(Some(_)));
        let of_workdir = self.workdir.as_ref().map(|workdir| &*workdir.folder);
        let Some(folder) = of_workdir.or_else(|| self.file().map(folder_of).filter(is_root)) else {
            return Vec::new();
        };
        let mut all = self.states_of(folder, None);
        all.retain(|found| !found.as_ref().is_ok_and(|other| other.identity == self.identity));
        all
    }

    /// Whether the name of its directory could stand for another state after a `terraform workspace select`.
    pub fn may_have_other_workspaces(&self) -> bool {
        let Some(workdir) = &self.workdir else { return false };
        let is_other = |found: &Result<StateHandle>| {
            !found
                .as_ref()
                .is_ok_and(|other| other.workdir.iter().all(|its| its.workspace == workdir.workspace))
        };
        let look = || {
            if self.settings.is_some() && !is_unit(&workdir.folder) {
                self.states_of(&workdir.folder, workdir.environment_name()).iter().any(is_other)
            } else {
                // A listing may take runs of the CLI or Terragrunt. This file shows that a workspace was selected.
                data_folder(self.module_folder.as_ref().unwrap_or(&workdir.folder))
                    .join("environment")
                    .exists()
            }
        };
        workdir.workspace != "default" || *self.has_other_workspaces.get_or_init(look)
    }

    /// Whether `--backend-config` leads away from the state for which its directory is initialised.
    pub fn is_beside_initialised_state(&self) -> bool {
        let (Some(workdir), Some(used)) = (&self.workdir, &self.directory_backend) else { return false };
        let name = |settings: &BackendSettings| {
            StateName::of(&BackendSettings { folder: workdir.folder.clone(), ..settings.clone() }, "default")
        };
        workdir.environment.is_none()
            && recorded(&workdir.folder)
                .is_ok_and(|record| record.is_some_and(|record| name(&record) != name(used)))
    }

    fn states_of(&self, folder: &Path, environment: Option<&str>) -> Vec<Result<StateHandle>> {
        let arg = StateArg {
            place: Place::Path(folder.into()),
            environment: environment.map(Into::into),
            config: self.arg.config.clone(),
            ..StateArg::default()
        };
        self.find_all.as_ref().map(|find_all| find_all(&arg)).unwrap_or_default()
    }
}
