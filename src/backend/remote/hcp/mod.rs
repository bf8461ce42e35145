//! HCP Terraform and Terraform Enterprise: the `cloud` block, the `remote` backend, and `hcp://` URLs.

mod api;
mod description;
mod lock;
mod names;
mod organization;
mod rate_limit;
mod state_version;
mod workspace;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use api::Api;
use description::Description;
pub use names::narrow_organization;
use names::{NAME, PREFIX, PROJECT, TAGS, is_name, parse_url, tags};
use organization::{Filter, Organization};
use rate_limit::RateLimit;
use workspace::Workspace;

use super::Driver;
use super::state::RemoteState;
use crate::backend::settings::BackendSettings;
use crate::backend::{AccessFlags, Place, StateArg, StateHandle, Workspaces};
use crate::base::{quoted, some_of};
use crate::terraform::{has_host_block, normal_host, token_for, token_variable};

/// The driver for one of the two ways in which a configuration names its workspaces.
pub struct HcpDriver<'a> {
    /// The driver serves the `cloud` block and URLs, and not the `remote` backend.
    pub is_cloud: bool,
    pub access: &'a AccessFlags,
    pub clients: &'a Mutex<HcpClients>,
}

/// The clients that the states of one run share.
#[derive(Default)]
pub struct HcpClients {
    /// The rate limit of each host.
    rate_limits: HashMap<String, Arc<RateLimit>>,
    /// The organisations, by host, name and token.
    organizations: HashMap<(String, String, String), Arc<Organization>>,
}

impl HcpDriver<'_> {
    /// A setting, or else its variable of the environment, which only the `cloud` block reads.
    fn setting(&self, settings: &BackendSettings, name: &str, variable: &str) -> Option<String> {
        if self.is_cloud { settings.or_env(name, &[variable]) } else { settings.text(name) }
    }

    fn host(&self, settings: &BackendSettings) -> Result<String> {
        let host =
            self.setting(settings, "hostname", "TF_CLOUD_HOSTNAME").unwrap_or("app.terraform.io".into());
        normal_host(&host)
            .context("the hostname must be a name such as app.terraform.io, with no scheme and no path")
    }

    fn token(&self, settings: &BackendSettings) -> Result<Option<String>> {
        match settings.text("token") {
            None => token_for(&self.host(settings)?, settings.is_for_opentofu()),
            given => Ok(given),
        }
    }

    fn organization(&self, settings: &BackendSettings) -> Result<Arc<Organization>> {
        let name = self.setting(settings, "organization", "TF_CLOUD_ORGANIZATION");
        let name = name.map_or_else(|| settings.required("organization"), Ok)?;
        ensure!(is_name(&name), "{} is not the name of an organisation", quoted(&name));
        // In an s3 backend, the same setting is a token for AWS.
        ensure!(
            !self.access.config.0.contains_key("token"),
            "--backend-config would send this token to every backend of the run. Run `terraform login`, or set the host's variable, such as TF_TOKEN_app_terraform_io"
        );
        let (host, token) = (self.host(settings)?, self.token(settings)?);
        let other_way = token_variable(&host).map(|name| format!(", or set {name}")).unwrap_or_default();
        let missing = || format!("there is no token for {host}. Run `terraform login {host}`{other_way}");
        let token = token.with_context(missing)?.trim().to_owned();
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let rate_limit = clients.rate_limits.entry(host.clone()).or_default().clone();
        let key = (host.clone(), name.clone(), token.clone());
        let connect =
            || Arc::new(Organization::new(Api::new(host, token, rate_limit, self.access.timeout), name));
        Ok(clients.organizations.entry(key).or_insert_with(connect).clone())
    }

    /// The filter for a directory's workspaces. `None` if it has just one.
    fn filter(&self, settings: &BackendSettings) -> Result<Option<Filter>> {
        let (prefix, tags) = (settings.text(PREFIX).unwrap_or_default(), tags(settings)?);
        let filter = Filter { prefix, tags, project: self.setting(settings, PROJECT, "TF_CLOUD_PROJECT") };
        let selects_many = !filter.prefix.is_empty() || !filter.tags.is_empty();
        Ok((selects_many && settings.text(NAME).is_none()).then_some(filter))
    }

    /// The remote name of a workspace of a directory that has just one.
    fn only_workspace(&self, settings: &BackendSettings, local: &str) -> Result<String> {
        let name = match self.setting(settings, NAME, "TF_WORKSPACE") {
            None if self.is_cloud && local != "default" => return Ok(local.into()),
            name => name.context(
                "the configuration names no workspace. Run `terraform init`, or choose one with --workspace",
            )?,
        };
        let only = if self.is_cloud { &name } else { "default" };
        let (wanted, known) = (quoted(local), quoted(only));
        ensure!(local == only, "there is no workspace {wanted}; this directory has only {known}");
        Ok(name)
    }
}

fn handle(
    organization: &Arc<Organization>,
    name: &str,
    description: Option<&Description>,
    arg: StateArg,
) -> StateHandle {
    let workspace = Workspace::new(organization.clone(), name, description.cloned());
    let url = workspace.url();
    // The server ignores the case of names.
    RemoteState::handle(Box::new(workspace), url.clone(), url.to_lowercase(), arg)
}

/// The workspaces that match the filter, without those that are known to have no state.
fn with_states(organization: &Arc<Organization>, filter: &Filter) -> Result<Vec<Description>> {
    let is_empty = |each: &Description| {
        Workspace::new(organization.clone(), &each.name, Some(each.clone())).is_known_empty()
    };
    Ok(organization.workspaces(filter)?.values().filter(|each| !is_empty(each)).cloned().collect())
}

impl Driver for HcpDriver<'_> {
    fn settings(&self) -> &'static str {
        if self.is_cloud {
            "hostname organization token workspaces.name workspaces.tags workspaces.project"
        } else {
            "hostname organization token workspaces.name workspaces.prefix"
        }
    }

    fn unsupported(&self, settings: &BackendSettings) -> Result<Option<String>> {
        let mut plain = settings.clone();
        plain.config.0.retain(|name, _| !name.starts_with(&format!("{TAGS}.")));
        Ok(plain.unknown(self.settings()))
    }

    /// What we cannot find or honour. `--cli` may name a wrapper that supplies it.
    fn needs_cli(&self, settings: &BackendSettings) -> Option<String> {
        if self.setting(settings, "organization", "TF_CLOUD_ORGANIZATION").is_none() {
            return Some("neither the block nor TF_CLOUD_ORGANIZATION names an organisation".into());
        }
        if !settings.is_initialized {
            return None;
        }
        let host = self.host(settings).ok()?;
        match self.token(settings) {
            Ok(Some(_)) => has_host_block(&host, settings.is_for_opentofu())
                .then(|| format!("the CLI configuration has a `host` block for {host}")),
            Ok(None) => Some(format!("no token was found for {host}")),
            Err(error) => Some(format!("{error:#}")),
        }
    }

    fn default_workspace(&self, settings: &BackendSettings) -> Option<String> {
        if self.is_cloud { settings.text(NAME) } else { None }
    }

    fn workspaces(&self, settings: &BackendSettings) -> Result<(Vec<String>, Option<String>)> {
        let Some(filter) = self.filter(settings)? else { return Ok((Vec::new(), None)) };
        let all = with_states(&self.organization(settings)?, &filter)?;
        let names = Vec::from_iter(all.iter().map(|each| filter.local_name(&each.name).to_owned()));
        ensure!(!names.is_empty(), "no workspace of this directory has a state, or the token may not see it");
        Ok((names, None))
    }

    fn open_state(&self, settings: &BackendSettings, workspace: &str, arg: StateArg) -> Result<StateHandle> {
        let organization = self.organization(settings)?;
        let Some(filter) = self.filter(settings)? else {
            return Ok(handle(&organization, &self.only_workspace(settings, workspace)?, None, arg));
        };
        let name =
            format!("{}{}", filter.prefix, workspace.strip_prefix(&filter.prefix).unwrap_or(workspace));
        // A workspace without the directory's tags has the state of another configuration.
        let listing = organization.workspaces(&filter)?;
        let description = listing.get(&name).with_context(|| {
            let all = some_of(listing.keys().map(|name| filter.local_name(name)));
            let all = if all.is_empty() {
                "the token sees none that belongs to this directory".into()
            } else {
                format!("choose with --workspace from: {all}")
            };
            match workspace {
                "default" => format!("no workspace is selected, and --all-workspaces is not given; {all}"),
                _ => format!("there is no workspace {}; {all}", quoted(workspace)),
            }
        })?;
        Ok(handle(&organization, &name, Some(description), arg))
    }

    fn open_url(&self, url: &str, arg: &StateArg, _: Workspaces) -> Result<Vec<StateHandle>> {
        let (host, name, workspace) = parse_url(url)?;
        let mut settings = BackendSettings::new("cloud", arg.config.clone());
        settings.config.set("hostname", &host.into());
        settings.config.set("organization", &name.into());
        self.check_supported(&settings)?;
        ensure!(
            arg.workspace.is_none() && settings.text(NAME).is_none(),
            "an hcp:// URL takes no --workspace; the workspace is its last part"
        );
        let organization = self.organization(&settings)?;
        let open = |workspace: &str, description| {
            let place = Place::Url(format!("hcp://{}/{name}/{workspace}", organization.api.host));
            let arg = StateArg { place, config: arg.config.only(&["token"]), ..arg.clone() };
            handle(&organization, workspace, description, arg)
        };
        if !workspace.is_empty() {
            return Ok(vec![open(workspace, None)]);
        }
        let filter = Filter { tags: tags(&settings)?, project: settings.text(PROJECT), ..Filter::default() };
        let all = with_states(&organization, &filter)?;
        let which = if filter == Filter::default() { "" } else { " that matches" };
        ensure!(!all.is_empty(), "the token sees no workspace with a state{which}");
        Ok(all.iter().map(|each| StateHandle { is_listed: true, ..open(&each.name, Some(each)) }).collect())
    }
}
