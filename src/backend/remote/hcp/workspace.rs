//! The state of one workspace.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::pair;
use super::description::{Description, Lock};
use super::organization::Organization;
use super::state_version::{self, PENDING_PAUSE};
use crate::backend::lock::LockAttempt;
use crate::backend::remote::claim::Claim;
use crate::backend::remote::encoding::base64;
use crate::backend::remote::net::{RequestError, unless};
use crate::backend::remote::{LockMode, Seen, Service, StoredObject};
use crate::backend::{
    Abilities, LineageRecord, RemoteRuns, RemoteVariables, Version, VersionKind, VersionList, Versioning,
    Writer,
};
use crate::state::Remains;
use crate::terraform::LockInfo;

/// How many of the newest versions are listed.
const MOST_VERSIONS: usize = 1000;
/// How often a write is sent while the server says that there are too many requests.
const MOST_TRIES: u32 = 5;
const READING: &str = "reading the state version";

/// One workspace, which is never created here.
pub struct Workspace {
    pub organization: Arc<Organization>,
    pub name: String,
    observed: Mutex<Observed>,
}

/// What earlier requests have shown.
#[derive(Default)]
pub struct Observed {
    description: Option<Description>,
    /// The lock that the server gave us, as it showed it.
    pub lock: Option<Lock>,
    /// The lineage of the state that is about to be replaced.
    lineage: Option<String>,
    sent: Option<Sent>,
    /// The server has refused a state within the request as too large.
    needs_upload: bool,
    refusals_as_too_many: u32,
    /// The user has agreed to a forced write.
    may_force: bool,
    /// The server has refused a write as a conflict.
    has_conflict: bool,
}

impl Observed {
    /// Force is the last resort, so a workspace that takes the write as it is never gets it.
    fn needs_force(&self) -> bool {
        self.may_force && self.has_conflict
    }
}

/// A version that we have sent. It may become the current one only when the workspace is unlocked.
struct Sent {
    serial: Value,
    /// The version's id. `None` if no answer has told it.
    id: Option<String>,
}

impl Workspace {
    /// A workspace, with the `description` that a listing has given of it.
    pub fn new(organization: Arc<Organization>, name: &str, description: Option<Description>) -> Self {
        let observed = Mutex::new(Observed { description, ..Observed::default() });
        Workspace { organization, name: name.into(), observed }
    }

    pub fn observed(&self) -> MutexGuard<'_, Observed> {
        self.observed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn url(&self) -> String {
        format!("hcp://{}/{}/{}", self.organization.api.host, self.organization.name, self.name)
    }

    /// The workspace as it is now.
    pub fn describe(&self) -> Result<Description> {
        let description = self.organization.describe(&self.name)?;
        Ok(self.observed().description.insert(description).clone())
    }

    /// The workspace as it was last seen.
    pub fn described(&self) -> Result<Description> {
        let known = self.observed().description.clone();
        known.map_or_else(|| self.describe(), Ok)
    }

    fn version_at(&self, path: &[&str]) -> Result<Option<Value>> {
        let found = unless(self.organization.api.get(READING, path, &[]), RequestError::is_not_found)?;
        Ok(found.map(|document| document["data"].clone()))
    }

    fn current_version(&self) -> Result<Option<Value>> {
        let Description { id, has_own_key, .. } = self.described()?;
        ensure!(
            !has_own_key,
            "this workspace encrypts its state with your own key (HYOK), which the native driver cannot read or write. In its working directory, --via-cli leaves that to Terraform"
        );
        let version = self.version_at(&["workspaces", &id, "current-state-version"])?;
        if version.is_none() {
            self.describe()?.check_not_hidden()?;
        }
        Ok(version)
    }

    /// Whether it is certain that there is no state. If that cannot be told, reading the state gives the reason.
    pub fn is_known_empty(&self) -> bool {
        let told = self.described().ok().and_then(|description| description.is_known_empty());
        told.unwrap_or_else(|| self.current_version().is_ok_and(|version| version.is_none()))
    }

    /// The finalized versions, newest first. `None` if the server shows no such list.
    fn newest_versions(&self, most: usize) -> Result<Option<Vec<Value>>> {
        let Organization { api, name, .. } = &*self.organization;
        let query = [
            pair("filter[organization][name]", name),
            pair("filter[workspace][name]", &self.name),
            pair("filter[status]", "finalized"),
        ];
        let all = api.list("listing the state versions", &["state-versions"], &query, most);
        // OTF ignores the filter.
        Ok(unless(all, RequestError::is_not_found)?.map(|all| all.into_iter().filter(is_finalized).collect()))
    }

    /// The version that we sent if the server has it, and otherwise the current one.
    fn sent_version(&self, Sent { serial, id }: Sent) -> Result<Option<Value>> {
        let is_ours = |version: &Value| version["attributes"]["serial"] == serial;
        let Some(id) = id else {
            let current = self.current_version()?;
            if current.as_ref().is_some_and(is_ours) {
                return Ok(current);
            }
            return Ok(self.newest_versions(1)?.into_iter().flatten().take(1).find(is_ours).or(current));
        };
        let deadline = Instant::now() + self.organization.api.net.timeout;
        loop {
            let version =
                self.version_at(&["state-versions", &id])?.context("the new state version is not found")?;
            if version["attributes"]["status"] != "pending" || Instant::now() >= deadline {
                return Ok(Some(version));
            }
            // Terrakube calls a version pending for ever, although it is the current one.
            if let Some(current) = self.current_version()?.filter(is_ours) {
                return Ok(Some(current));
            }
            std::thread::sleep(PENDING_PAUSE);
        }
    }

    fn download(&self, version: &Value) -> Result<Vec<u8>> {
        // In Terrakube, the address of such a version gives the current state.
        ensure!(is_finalized(version), "the server has not finalized this state version");
        let address = version["attributes"]["hosted-state-download-url"].as_str();
        self.organization.api.download(address.context("the server gives no address for the state. The token may not read it, or its data has been deleted")?)
    }
}

impl Service for Workspace {
    fn get(&self, _: Option<u64>) -> Result<Option<StoredObject>> {
        let sent = self.observed().sent.take();
        let version = sent.map_or_else(|| self.current_version(), |sent| self.sent_version(sent))?;
        let Some(version) = version else { return Ok(None) };
        let serial = version["attributes"]["serial"].as_u64();
        Ok(Some(StoredObject { bytes: self.download(&version)?, serial, ..StoredObject::default() }))
    }

    fn check_writable(&self, _: bool) -> Result<()> {
        let known = self.observed().description.clone();
        ensure!(
            known.is_none_or(|known| !known.is_read_only()),
            "the token may not write this workspace's state. That takes a user's or a team's token, with the right to write state versions"
        );
        Ok(())
    }

    fn abilities(&self) -> Abilities<'_> {
        Abilities {
            locks: Some(self),
            versions: Some(self),
            remote_runs: Some(self),
            lineage_record: Some(self),
            ..Abilities::default()
        }
    }

    fn lock_mode(&self) -> LockMode {
        LockMode::Known(format!("the workspace's own, at {}", self.organization.api.host))
    }

    fn unlocked_risk(&self) -> &'static str {
        ". HCP Terraform takes the write only if you have locked the workspace yourself"
    }

    fn lock(&self, claim: &Claim, _: &Seen) -> Result<LockAttempt<()>> {
        self.take_lock(claim)
    }

    fn unlock(&self, info: &LockInfo) -> Result<()> {
        self.release_lock(info)
    }

    fn prepare(&self, old: &[u8], _: &mut StoredObject, _: Option<&LockInfo>) -> Result<()> {
        self.observed().lineage = Remains::of(&old[..old.len().min(4096)]).lineage;
        Ok(())
    }

    /// Creates a state version. The state goes within the request, so the version is whole or not there at all.
    fn write(&self, _: &StoredObject, bytes: &[u8], _: Option<&LockInfo>) -> Result<()> {
        let (api, id, mut attributes) =
            (&self.organization.api, self.described()?.id, state_version::attributes(bytes)?);
        let (serial, needs_upload) = (attributes["serial"].clone(), self.observed().needs_upload);
        // Only `restore` changes the lineage, and only with consent. The check under the lock has ruled out the rest.
        let changes_lineage =
            self.observed().lineage.as_ref().is_some_and(|old| attributes["lineage"] != *old);
        let is_forced = changes_lineage || self.observed().needs_force();
        if is_forced {
            attributes["force"] = true.into();
        }
        if !needs_upload {
            attributes["state"] = base64(bytes).into();
        }
        let mut body = json!({"data": {"type": "state-versions"}});
        body["data"]["attributes"] = attributes;
        let created = api.post("writing the state", &["workspaces", &id, "state-versions"], &body);
        let id = created.as_ref().ok().and_then(|created| created["data"]["id"].as_str()).map(Into::into);
        self.observed().sent = Some(Sent { serial, id });
        let created = created.map_err(|error| explain_refusal(error, is_forced))?;
        if needs_upload {
            let address = created["data"]["attributes"]["hosted-state-upload-url"].as_str();
            api.upload(address.context("the server gives no address for the upload")?, bytes)?;
        }
        Ok(())
    }

    fn adapt(&self, refusal: &RequestError, _: &mut StoredObject) -> bool {
        let mut observed = self.observed();
        observed.refusals_as_too_many += u32::from(refusal.is_too_many());
        (refusal.is_too_many() && observed.refusals_as_too_many < MOST_TRIES)
            || (refusal.status == Some(413) && !std::mem::replace(&mut observed.needs_upload, true))
            || (refusal.status == Some(409)
                && !std::mem::replace(&mut observed.has_conflict, true)
                && observed.may_force)
    }
}

impl Versioning for Workspace {
    fn keeps_versions(&self) -> Result<bool> {
        Ok(true)
    }

    fn list_versions(&self, _: Option<u64>, _: Option<Timestamp>) -> Result<VersionList> {
        let all = self
            .newest_versions(MOST_VERSIONS)?
            .context("the server does not list state versions, or the token may not read them")?;
        let version = |(position, each): (usize, &Value)| {
            Some(Version {
                id: format!("version:{}", each["id"].as_str()?),
                kind: if position == 0 { VersionKind::Present } else { VersionKind::Older },
                time: each["attributes"]["created-at"].as_str().and_then(|time| time.parse().ok()),
                serial: each["attributes"]["serial"].as_u64(),
                ..Version::default()
            })
        };
        let gap = (all.len() >= MOST_VERSIONS)
            .then(|| format!("only its newest {MOST_VERSIONS} versions are listed"));
        Ok(VersionList { versions: all.iter().enumerate().filter_map(version).collect(), gap })
    }

    fn writers(&self, versions: &[&Version]) -> Result<Vec<Option<Writer>>> {
        let writer = |version: &&Version| {
            let id = version.id.strip_prefix("version:").filter(|id| super::is_name(id));
            let Some(id) = id else { return Ok(None) };
            let document = self.organization.api.get(
                READING,
                &["state-versions", id],
                &[pair("include", "created_by")],
            )?;
            Ok(state_version::writer(&document))
        };
        versions.iter().map(writer).collect()
    }

    fn read_version(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let Some(id) = id.strip_prefix("version:").filter(|id| super::is_name(id)) else { return Ok(None) };
        let workspace_id = self.described()?.id;
        // The versions of all workspaces are read at one address.
        let is_of_workspace = |version: &Value| {
            version["relationships"]["workspace"]["data"]["id"].as_str().is_none_or(|id| id == workspace_id)
        };
        let version = self.version_at(&["state-versions", id])?.filter(is_of_workspace);
        version.map(|version| self.download(&version)).transpose()
    }
}

impl LineageRecord for Workspace {
    fn allow_forced_write(&self) {
        self.observed().may_force = true;
    }
}

impl RemoteRuns for Workspace {
    fn remote_variables(&self) -> Option<RemoteVariables> {
        let id = self.described().ok().filter(|description| description.runs_remotely)?.id;
        let list = |name| {
            self.organization.api.list("listing the variables", &["workspaces", &id, name], &[], usize::MAX)
        };
        // Older servers list only those of the workspace itself, without the variable sets.
        let Ok(all) = list("all-vars").or_else(|_| list("vars")) else {
            return Some(RemoteVariables::Unknown);
        };
        let names = |category: &str| {
            let variables = all.iter().map(|each| &each["attributes"]);
            let in_category = variables.filter(|each| each["category"] == category);
            in_category.filter_map(|each| each["key"].as_str().map(Into::into)).collect()
        };
        Some(RemoteVariables::Known { inputs: names("terraform"), environment: names("env") })
    }
}

/// Whether a version has its state. Older servers show no status.
fn is_finalized(version: &Value) -> bool {
    version["attributes"]["status"].as_str().is_none_or(|status| status == "finalized")
}

fn explain_refusal(mut error: anyhow::Error, was_forced: bool) -> anyhow::Error {
    if let Some(refusal) = error.downcast_mut::<RequestError>() {
        refusal.detail += match refusal.status {
            Some(403 | 404) => "(the token may not write states; that of an organisation never may)",
            Some(409) if !was_forced => {
                "(the workspace must be locked by the token's user, and takes only a higher serial of the same lineage. If \
                 it refuses every write, the lineage that it has on record may not be that of its state. For that fault, \
                 wrong-lineage, run doctor on this state with `--agree forced-write`)"
            }
            Some(409 | 412 | 422) => {
                "(the workspace must be locked by the token's user, and takes only a higher serial of the same lineage)"
            }
            _ => "",
        };
    }
    error
}
