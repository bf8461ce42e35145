//! Saved plans of formats 1 and 2, which are read as plans of the present format.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::history::{SavedEvidence, SavedMigration, SavedPart, SavedPlan, SavedRequest, SavedState};
use crate::json::stored;

/// A saved plan of format 1, which runs migrations, or of format 2, which has an editing command.
#[derive(Serialize, Deserialize)]
struct OlderPlan {
    kind: String,
    format_version: u64,
    tool_version: String,
    now: Timestamp,
    migrations: Vec<SavedMigration>,
    migration_folders: Vec<PathBuf>,
    targets: Vec<String>,
    provider_versions: Vec<String>,
    #[serde(default)]
    evidence: SavedEvidence,
    variables: Map<String, Value>,
    command: Option<OlderCommand>,
    states: Vec<SavedState>,
}

/// The arguments of an editing command. The objects of `set`, `unset` and `adopt` are those that the states list.
#[derive(Default, Serialize, Deserialize)]
struct OlderCommand {
    name: String,
    paths: Vec<String>,
    /// The text of VALUE, unless that is a secret.
    value: Option<String>,
    json: bool,
    create: bool,
    sensitive: bool,
    /// What a command that works on whole instances does, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<OlderPart>,
}

/// One action or one file of actions, with its states.
#[derive(Serialize, Deserialize)]
struct OlderPart {
    action: Option<OlderAction>,
    file: Option<OlderFile>,
    /// For states that are written together, the position in `states` of each source, and of its destination.
    routes: Vec<(usize, Option<usize>)>,
}

/// The arguments of `mv`, `rm`, `taint`, `untaint`, `replace-provider` or `reimport`.
#[derive(Default, Serialize, Deserialize)]
struct OlderAction {
    /// The addresses, or FROM and TO, or the address and any ID.
    arguments: Vec<String>,
    targets: Vec<String>,
    key: Option<String>,
    provider: Option<String>,
    deposed: Option<String>,
    retype: bool,
    no_keep: bool,
}

/// A file of actions as it was reviewed. It is read again, since it may take secrets from the environment.
#[derive(Serialize, Deserialize)]
struct OlderFile {
    path: PathBuf,
    sha256: String,
}

pub fn read_saved_plan(text: &str) -> Result<SavedPlan> {
    let mut older: OlderPlan = stored::read_whole(text)?;
    ensure!(
        older.command.is_some() == (older.format_version == 2),
        "it is of a command that this release cannot apply, so it needs a newer tfstate-fix"
    );
    // The first plans named a state only by its location.
    for state in older.states.iter_mut().filter(|state| state.reference.argument.as_os_str().is_empty()) {
        state.reference.argument = state.location.clone().into();
    }
    let part = |part: &OlderPart| SavedPart {
        sha256: part.file.as_ref().map(|file| file.sha256.clone()),
        routes: part.routes.clone(),
    };
    let flags = valued("target", &older.targets);
    let of_migrations = SavedRequest { command: "apply".into(), arguments: Vec::new(), flags };
    Ok(SavedPlan {
        parts: older.command.iter().flat_map(|command| &command.parts).map(part).collect(),
        request: older.command.map_or(of_migrations, OlderCommand::into_request),
        kind: older.kind,
        format_version: older.format_version,
        tool_version: older.tool_version,
        now: older.now,
        migrations: older.migrations,
        migration_folders: older.migration_folders,
        provider_versions: older.provider_versions,
        evidence: older.evidence,
        variables: older.variables,
        states: older.states,
    })
}

fn valued<'a>(name: &str, values: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    values.into_iter().map(|value| format!("--{name}={value}")).collect()
}

fn switches<const N: usize>(all: [(&str, bool); N]) -> Vec<String> {
    all.into_iter().filter(|(_, is_given)| *is_given).map(|(name, _)| format!("--{name}")).collect()
}

impl OlderCommand {
    fn into_request(self) -> SavedRequest {
        let mut flags =
            switches([("json", self.json), ("create", self.create), ("sensitive", self.sensitive)]);
        // The address of an edit was not saved. The states list its objects.
        let address = self.parts.is_empty().then(|| "*".to_owned());
        let mut arguments = Vec::from_iter(address.into_iter().chain(self.paths).chain(self.value));
        for OlderPart { action, file, .. } in self.parts {
            arguments.extend(file.map(|file| file.path.to_string_lossy().into_owned()));
            let Some(action) = action else { continue };
            arguments.extend(action.arguments);
            // The checksum of a move depends on this order.
            flags.extend(valued("key", &action.key));
            flags.extend(switches([("retype", action.retype), ("no-keep", action.no_keep)]));
            flags.extend(valued("provider", &action.provider));
            flags.extend(valued("deposed", &action.deposed));
            flags.extend(valued("target", &action.targets));
        }
        SavedRequest { command: self.name, arguments, flags }
    }
}
