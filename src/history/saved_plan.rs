//! The fields of a saved plan, in format 3.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::address::ObjectAddress;
use crate::model::{About, Finding};
use crate::redact::Change;

/// A reviewed plan. It pins all that the result depends on, and holds no secret.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedPlan {
    pub kind: String,
    pub format_version: u64,
    pub tool_version: String,
    pub now: Timestamp,
    /// The migrations that ran, in order.
    pub migrations: Vec<SavedMigration>,
    pub migration_folders: Vec<PathBuf>,
    /// The versions of providers, as `--provider-version` takes them.
    pub provider_versions: Vec<String>,
    #[serde(default)]
    pub evidence: SavedEvidence,
    /// The values of the variables that are no secrets.
    pub variables: Map<String, Value>,
    pub request: SavedRequest,
    /// For a command that carries out actions, its one action or each of its files, in order.
    pub parts: Vec<SavedPart>,
    /// The states that have something to patch.
    pub states: Vec<SavedState>,
}

/// The command that saved a plan, without its secrets and without the flags that name states.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedRequest {
    pub command: String,
    pub arguments: Vec<String>,
    pub flags: Vec<String>,
}

/// One action or one file of actions, with its states.
#[derive(Serialize, Deserialize)]
pub struct SavedPart {
    /// The checksum of the file. The file is read again, since it may take secrets from the environment.
    pub sha256: Option<String>,
    /// For states that are written together, the position in `states` of each source, and of its destination.
    pub routes: Vec<(usize, Option<usize>)>,
}

/// The version of a migration that was reviewed.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct SavedMigration {
    pub id: String,
    pub revision: u32,
    pub sha256: String,
}

/// The paths of the evidence. Its content is not saved, since plan JSON holds secrets.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedEvidence {
    pub config_dir: Option<PathBuf>,
    pub plan_json: Option<PathBuf>,
    pub schema_json: Option<PathBuf>,
    /// Whether the command got its evidence from Terraform, as `apply` then must.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gathered: bool,
}

/// One state as it was reviewed.
#[derive(Serialize, Deserialize)]
pub struct SavedState {
    pub location: String,
    #[serde(default)]
    pub reference: SavedReference,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workdir: Option<SavedWorkdir>,
    pub lineage: Option<String>,
    pub serial: u64,
    pub sha256: String,
    pub edits: Vec<SavedEdit>,
}

/// A STATE argument without its secrets. `--lock=false` is never saved, since it must be asked for each time.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedReference {
    pub argument: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub config: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub via_cli: bool,
}

/// The working directory by which a state was named.
#[derive(Serialize, Deserialize)]
pub struct SavedWorkdir {
    pub folder: PathBuf,
    pub workspace: String,
}

/// One finding that is to be patched.
#[derive(Serialize, Deserialize)]
pub struct SavedEdit {
    /// The id of its migration, or the name of the command.
    pub migration: String,
    /// The address without its secret keys. Up to version 0.2.0, it had them.
    pub address: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deposed: Option<String>,
    pub verdict: String,
    /// The names of the variables that it uses.
    pub inputs: Vec<String>,
    pub changes: Vec<SavedChange>,
}

/// One redacted change.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct SavedChange {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    pub path: String,
    pub action: String,
    pub before: Value,
    pub after: Value,
    pub sensitive: bool,
    pub pending: bool,
}

impl SavedPlan {
    pub const KIND: &str = "tfstate-fix plan";
    pub const FORMAT_VERSION: u64 = 3;

    pub fn edits(&self) -> impl Iterator<Item = &SavedEdit> {
        self.states.iter().flat_map(|state| &state.edits)
    }
}

impl From<&About> for SavedMigration {
    fn from(about: &About) -> Self {
        SavedMigration { id: about.id.clone(), revision: about.revision, sha256: about.sha256.clone() }
    }
}

impl From<&Finding> for SavedEdit {
    fn from(finding: &Finding) -> Self {
        SavedEdit {
            migration: finding.origin.name().into(),
            address: finding.masked_address().instance.to_string(),
            deposed: finding.address.deposed.clone(),
            verdict: finding.verdict().name().into(),
            inputs: finding.inputs.iter().map(|input| input.name.clone()).collect(),
            changes: finding
                .changes
                .iter()
                .map(|change| (&change.with_keys_masked(&finding.secrets)).into())
                .collect(),
        }
    }
}

impl From<&Change> for SavedChange {
    fn from(change: &Change) -> Self {
        SavedChange {
            address: change.address.as_ref().map(ObjectAddress::to_string),
            path: change.path.to_string(),
            action: change.action.name().into(),
            before: change.before().clone(),
            after: change.after().clone(),
            sensitive: change.sensitive,
            pending: change.pending,
        }
    }
}
