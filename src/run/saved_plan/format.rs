//! The file of a saved plan. Format 1 is for migrations, and format 2 adds `command`, for an edit.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::address::ObjectAddress;
use crate::json::stored;
use crate::model::About;
use crate::plan::Finding;
use crate::redact::Change;

/// A reviewed plan. It pins all that the result depends on, and holds no secret.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedPlan {
    pub kind: String,
    pub format_version: u64,
    pub tool_version: String,
    pub now: Timestamp,
    /// Those that ran, in order.
    pub migrations: Vec<SavedMigration>,
    pub migration_folders: Vec<PathBuf>,
    pub targets: Vec<String>,
    /// As `--provider-version` takes them.
    pub provider_versions: Vec<String>,
    #[serde(default)]
    pub evidence: SavedEvidence,
    /// Only those that are not secret.
    pub variables: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<SavedCommand>,
    /// Those with something to patch.
    pub states: Vec<SavedState>,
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
    /// The command got its evidence from Terraform, and so must `apply`. Only in format 2.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gathered: bool,
}

/// The arguments of an editing command. The objects of `set`, `unset` and `adopt` are those that the states list.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedCommand {
    pub name: String,
    pub paths: Vec<String>,
    /// The text of VALUE, unless that is a secret.
    pub value: Option<String>,
    pub json: bool,
    pub create: bool,
    pub sensitive: bool,
    /// What a command that works on whole instances does, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<SavedPart>,
}

/// One action or one file of actions, with its states.
#[derive(Serialize, Deserialize)]
pub struct SavedPart {
    pub action: Option<SavedAction>,
    pub file: Option<SavedFile>,
    /// For states that are written together, the place in `states` of each source, and of its destination.
    pub routes: Vec<(usize, Option<usize>)>,
}

/// The arguments of `mv`, `rm`, `taint`, `untaint`, `replace-provider` or `reimport`.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedAction {
    /// The addresses, or FROM and TO, or the address and any ID.
    pub arguments: Vec<String>,
    pub targets: Vec<String>,
    pub key: Option<String>,
    pub provider: Option<String>,
    pub deposed: Option<String>,
    pub retype: bool,
    pub no_keep: bool,
}

/// A file of actions as it was reviewed. It is read again, since it may take secrets from the environment.
#[derive(Serialize, Deserialize)]
pub struct SavedFile {
    pub path: PathBuf,
    pub sha256: String,
}

/// One state as it was reviewed.
#[derive(Serialize, Deserialize)]
pub struct SavedState {
    pub location: String,
    /// How to reach it, where the location alone does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<SavedReference>,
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
    pub(super) const KIND: &str = "tfstate-fix plan";

    pub(super) fn parse(text: &str) -> Result<Self> {
        let version = stored::format_version(text)?;
        ensure!(matches!(version, 1 | 2), stored::unknown_version(version));
        let plan: SavedPlan = stored::read_whole(text)?;
        let is_known = match &plan.command {
            Some(command) => {
                let names: &[&str] = if command.parts.is_empty() {
                    &["set", "unset", "adopt"]
                } else {
                    &["mv", "rm", "taint", "untaint", "replace-provider", "reimport", "run"]
                };
                version == 2 && names.contains(&command.name.as_str())
            }
            None => version == 1,
        };
        ensure!(
            is_known,
            "it is of a command that this release cannot apply, so it needs a newer tfstate-fix"
        );
        for edit in plan.edits() {
            ensure!(
                ["confirmed", "suspected"].contains(&edit.verdict.as_str()),
                "it has a verdict that needs a newer tfstate-fix"
            );
        }
        Ok(plan)
    }

    /// Only the plan of an edit has format 2, so that older releases can still apply the plans of migrations.
    pub fn set_command(&mut self, command: SavedCommand) {
        (self.format_version, self.command) = (2, Some(command));
    }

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
            address: finding.address.instance.to_string(),
            deposed: finding.address.deposed.clone(),
            verdict: finding.verdict().name().into(),
            inputs: finding.inputs.iter().map(|input| input.name.clone()).collect(),
            changes: finding.changes.iter().map(SavedChange::from).collect(),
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
