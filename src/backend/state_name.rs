//! Which state the settings of a backend name, as a `terraform_remote_state` gives them. Nothing here asks a server.

use std::path::Path;

use serde_json::{Value, json};

use super::remote::bucket_kind;
use super::settings::BackendSettings;
use super::workspaces::{directory_of, workspace_file};
use super::{Config, Identity, Place, StateHandle, local, location_of};
use crate::base::{folder_of, name_of, portable_text, relative_to, tidy};
use crate::hcl::{wholly_known, why_unknown};
use crate::terraform::Workdir;

/// The settings that say where a state is, in any backend.
const NAMING: &str = "address bucket conn_str container_name endpoint endpoints hostname key namespace organization \
                      path prefix schema_name secret_suffix storage_account_name table_name workspace_dir \
                      workspace_key_prefix workspaces";
/// The settings that only a write needs.
const FOR_WRITING: &str = "acl dynamodb_table encrypt kms_key_id lock_address lock_method unlock_address unlock_method \
                           update_method use_lockfile";

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| name.split('.').next() == Some(known))
}

/// One way to tell a state. A state may have several.
#[derive(Clone)]
pub struct StateName {
    /// The state as a message names it.
    pub location: String,
    identity: Identity,
}

impl PartialEq for StateName {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl StateName {
    /// The state that a `terraform_remote_state` with these arguments reads, in a plan that runs in `folder`. `None` if
    /// that is not known.
    pub fn read_by(arguments: &Value, folder: &Path) -> Option<Self> {
        let (config, workspace) = (&arguments["config"], &arguments["workspace"]);
        if why_unknown(config).or(why_unknown(workspace)).is_some() {
            return None;
        }
        let mut settings = BackendSettings::new(arguments["backend"].as_str()?, Config::default());
        for (name, value) in
            config.as_object().into_iter().flatten().filter(|(name, _)| is_among(NAMING, name))
        {
            wholly_known(value).ok()?;
            settings.config.set(name, value);
        }
        settings.folder = folder.into();
        StateName::of(&settings, workspace.as_str().filter(|name| !name.is_empty()).unwrap_or("default"))
    }

    /// The working directory of a local state, which need not exist yet.
    pub fn local_directory(&self) -> Option<Workdir> {
        if let Identity::File(file) = &self.identity { directory_of(file) } else { None }
    }

    /// The names of a state that has been found.
    pub fn all_of(handle: &StateHandle) -> Vec<Self> {
        let own = StateName { location: handle.location.clone(), identity: handle.identity.clone() };
        let by_settings =
            settings_of(handle).and_then(|(settings, workspace)| StateName::of(settings, workspace));
        [own].into_iter().chain(by_settings).collect()
    }

    pub(super) fn of(settings: &BackendSettings, workspace: &str) -> Option<Self> {
        let (location, identity) = match settings.kind.as_str() {
            "local" => {
                let file = tidy(&workspace_file(&settings.folder, settings, workspace));
                // Even its folder may be missing.
                let identity =
                    local::handle(&file).map_or(Identity::File(file.clone()), |handle| handle.identity);
                return Some(StateName { location: location_of(&file), identity });
            }
            "http" => {
                let address = settings.or_env("address", &["TF_HTTP_ADDRESS"])?;
                (Place::Url(address.clone()).location(), address)
            }
            kind if let Some(bucket) = bucket_kind(kind) => {
                bucket.names_of(settings, &(bucket.key_of)(settings, workspace).ok()?).ok()?
            }
            _ if settings.is_hosted() => {
                let host =
                    settings.or_env("hostname", &["TF_CLOUD_HOSTNAME"]).unwrap_or("app.terraform.io".into());
                let organization = settings.or_env("organization", &["TF_CLOUD_ORGANIZATION"])?;
                let url = format!("hcp://{host}/{organization}/{}", hosted_workspace(settings, workspace));
                (url.clone(), url)
            }
            kind => {
                let mut naming = settings.config.clone();
                naming.0.retain(|name, _| is_among(NAMING, name));
                (
                    format!("workspace {workspace} of a {kind} backend"),
                    json!([kind, naming.0, workspace]).to_string(),
                )
            }
        };
        Some(StateName { location, identity: Identity::Url(identity) })
    }
}

/// The name that a workspace has in HCP Terraform.
fn hosted_workspace(settings: &BackendSettings, workspace: &str) -> String {
    let prefixed = || settings.text("workspaces.prefix").unwrap_or_default() + workspace;
    settings.text("workspaces.name").unwrap_or_else(prefixed)
}

/// The backend and the workspace of a state that was named by its working directory.
fn settings_of(handle: &StateHandle) -> Option<(&BackendSettings, &str)> {
    Some((handle.directory_backend.as_ref()?, &handle.workdir.as_ref()?.workspace))
}

/// The arguments of a `terraform_remote_state` in `folder` that reads this state. They have no credentials.
pub fn reading_arguments(handle: &StateHandle, folder: &Path) -> Option<Value> {
    let workspace = handle.workdir.as_ref().map_or("default", |workdir| &workdir.workspace);
    if let Some(file) = handle.file() {
        let relative = |path: &Path| portable_text(&relative_to(path, folder));
        return Some(if workspace != "default" && name_of(folder_of(file)) == workspace {
            let all = relative(folder_of(folder_of(file)));
            json!({"backend": "local", "workspace": workspace, "config": {"workspace_dir": all}})
        } else {
            json!({"backend": "local", "config": {"path": relative(file)}})
        });
    }
    let (settings, _) = settings_of(handle)?;
    let mut config = json!({});
    settings.config.without_secrets().filtered(|name, _| !is_among(FOR_WRITING, name)).nest_into(&mut config);
    if settings.is_hosted() {
        config["workspaces"] = json!({"name": hosted_workspace(settings, workspace)});
        return Some(json!({"backend": "remote", "config": config}));
    }
    Some(json!({"backend": settings.kind, "workspace": workspace, "config": config}))
}
