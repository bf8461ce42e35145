//! Journal format 1. An entry names paths and checksums, and holds no value.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StoredState;
use crate::address::object_text;
use crate::base::{PATCH_ENDING, name_of, portable_text};
use crate::json::stored;
use crate::model::{ActionFileId, Finding, Operation, Origin, Proposal, Revision, RewindSource, Transfer};
use crate::redact::{Change, KnownSecrets};
use crate::sys;

pub const FORMAT_VERSION: u64 = 1;

/// What one write did.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// The folder in which the entry lies.
    #[serde(skip)]
    pub(super) folder: String,
    pub format_version: u64,
    /// The id of the write, which also names its backup.
    pub id: String,
    pub time: Timestamp,
    pub who: String,
    pub tool_version: String,
    pub status: EntryStatus,
    pub state: String,
    /// The mark of the entry's state, which tells that state from another with the same folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) owner: Option<String>,
    /// Whether the state was written encrypted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub encrypted: bool,
    /// Whether the backup and the patch file are encrypted as the state is. The checksums are those of the plain texts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub backup_encrypted: bool,
    /// Whether the backup came from `state pull`, which rewrites the state's text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pulled: bool,
    /// Whether the server refused the write, and the state read back unchanged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    pub before_sha256: String,
    pub after_sha256: String,
    #[serde(flatten)]
    pub record: Record,
}

/// How far a write got.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryStatus {
    /// The status before the write. If it stays, the run was cut short, before or after writing.
    Started,
    Written,
    /// A status of a later release. It is taken for a write that may have happened.
    #[serde(untagged)]
    Other(String),
}

impl Entry {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (entry, patches): (Entry, _) = stored::read_with_long_list(text, "patches")?;
        Ok(Entry { record: Record { patches, ..entry.record }, ..entry })
    }

    pub(super) fn name(&self) -> String {
        format!("{}/{}.json", self.folder, self.id)
    }

    pub(super) fn backup_name(&self) -> String {
        format!("{}/{}.tfstate.backup", self.folder, self.id)
    }

    pub(super) fn patch_name(&self) -> String {
        format!("{}/{}{PATCH_ENDING}", self.folder, self.id)
    }

    /// Whether a state with this checksum and this serial is what the write left. If either text has been through a
    /// pull, only the serials can tell.
    pub fn has_left(&self, sha256: &str, serial: Option<u64>, is_pulled: bool) -> bool {
        self.after_sha256 == sha256 || (self.pulled != is_pulled && serial == Some(self.record.after_serial))
    }

    /// Whether the write was made by this run, or by one that finished a move of this run.
    pub fn is_of_run(&self, run: &str) -> bool {
        let Audit { run: made_by, resumes, .. } = &self.record.audit;
        [made_by, resumes].iter().any(|id| id.as_deref() == Some(run))
    }
}

/// The part of an entry that says what changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// The name of a command, which may be one of a later release.
    pub operation: String,
    pub lineage: Option<String>,
    /// The serial of the backup, or `None` if the file was not a readable state.
    pub before_serial: Option<u64>,
    pub after_serial: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<String>,
    /// The copy that `restore --from` put back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<String>,
    /// The first of the writes that this one took back, by putting a whole copy in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub back_before: Option<String>,
    /// The write that `undo` took back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undid: Option<String>,
    /// The `errored.tfstate` that `doctor` took in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errored_sha256: Option<String>,
    #[serde(flatten)]
    pub audit: Audit,
    #[serde(default)]
    pub patches: Vec<Patched>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfer: Option<JournalTransfer>,
    /// The states with which this one was in a move at the time. Their paths start at this state's directory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<StoredState>,
    /// The files of actions that the write carried out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<JournalFile>,
}

/// Why and where a write was made.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Audit {
    /// The id of its run.
    #[serde(rename = "run_id", default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The run that began the move which this one finished.
    #[serde(rename = "resumes_run_id", default, skip_serializing_if = "Option::is_none")]
    pub resumes: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ci_url: Option<String>,
}

/// The part that a write had in a move between states.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JournalTransfer {
    /// The checksum of each move, as in [`super::UnfinishedMove`].
    pub requests: Vec<String>,
    /// The states from which it took instances.
    pub from: Vec<String>,
    /// The states to which it gave instances.
    pub to: Vec<String>,
    /// The commands that move back what it took.
    pub way_back: Vec<String>,
    /// The directory at which the paths in those commands start, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
}

fn current_directory() -> Option<String> {
    sys::start_directory().map(|here| portable_text(&here))
}

/// The version of a file of actions.
#[derive(Clone, Serialize, Deserialize)]
pub struct JournalFile {
    pub name: String,
    pub sha256: String,
    /// A checksum of its addresses, if any of them came from the environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub addresses_sha256: Option<String>,
}

impl JournalTransfer {
    /// The commands of the way back as one line, unless they are too many for that.
    pub fn undo(&self) -> Option<String> {
        (1..=20).contains(&self.way_back.len()).then(|| self.way_back.join(" && "))
    }

    /// The way back in backquotes, with the directory in which to run it if that is not the current one.
    pub fn way_back_in_words(&self) -> Option<String> {
        let undo = self.undo()?;
        Some(match &self.directory {
            Some(directory) if self.directory != current_directory() => format!("`{undo}` in {directory}"),
            _ => format!("`{undo}`"),
        })
    }
}

/// What a write changed in one object.
#[derive(Clone, Serialize, Deserialize)]
pub struct Patched {
    /// The migration that made the change, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub migration: Option<JournalMigration>,
    /// The address without its secret keys. Up to version 0.2.0, it had them.
    pub address: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deposed: Option<String>,
    /// The address as reports show it, if it has a key that could be a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub masked_address: Option<String>,
    #[serde(default)]
    pub paths: Vec<String>,
    /// The paths whose values were masked, so that a restore masks them too.
    #[serde(default)]
    pub sensitive_paths: Vec<String>,
}

/// The version of the migration that made a change.
#[derive(Clone, Serialize, Deserialize)]
pub struct JournalMigration {
    pub id: String,
    pub revision: u32,
    pub sha256: String,
}

impl Patched {
    fn new((address, deposed): (String, Option<String>), changes: &[Change], secrets: &KnownSecrets) -> Self {
        let place = |change: &Change| change.with_keys_masked(secrets).place();
        let address = secrets.mask_keys(&address);
        Patched {
            migration: None,
            masked_address: address.contains("[\"").then(|| address.clone()),
            address,
            deposed,
            paths: changes.iter().map(place).collect(),
            sensitive_paths: changes.iter().filter(|change| change.sensitive).map(place).collect(),
        }
    }

    /// The address of the object, as [`ObjectAddress`] prints it.
    pub fn object(&self) -> String {
        object_text(&self.address, self.deposed.as_deref())
    }
}

impl Record {
    /// Whether the write was a restore or an undo.
    pub fn is_way_back(&self) -> bool {
        ["restore", "undo"].contains(&self.operation.as_str())
    }

    /// The record of writing a proposal. `secrets` are the secrets of the state, and of the backup that may replace it.
    pub fn of(operation: Operation, proposal: &Proposal, secrets: &KnownSecrets, audit: Audit) -> Self {
        let rewind = proposal.rewind.as_ref();
        let copy = |source| rewind.filter(|back| back.source == source).map(|back| back.copy.clone());
        let of_finding = |finding: &Finding| {
            let migration = match finding.origin.clone() {
                Origin::Migration(Revision { id, revision, sha256 }) => {
                    Some(JournalMigration { id, revision, sha256 })
                }
                Origin::Command(_) => None,
            };
            let subject = (finding.address.instance.to_string(), finding.address.deposed.clone());
            Patched { migration, ..Patched::new(subject, &finding.changes, &finding.secrets) }
        };
        // The finding of a repair has its differences already.
        let restoration = rewind.filter(|back| back.source != RewindSource::Repair);
        let differences = restoration.iter().flat_map(|back| &back.differences);
        let differences =
            differences.map(|difference| Patched::new(difference.subject(), &difference.changes, secrets));
        let Transfer { requests, from, to, way_back } = &proposal.transfer;
        let file = |file: &ActionFileId| JournalFile {
            name: name_of(&file.path),
            sha256: file.sha256.clone(),
            addresses_sha256: file.addresses_sha256.clone(),
        };
        Record {
            operation: operation.name.into(),
            lineage: proposal.patch.lineage.clone(),
            before_serial: proposal.patch.serial_before,
            after_serial: proposal.patch.serial_after,
            restored: copy(RewindSource::Backup),
            restored_from: copy(RewindSource::Copy),
            undid: copy(RewindSource::Undo),
            back_before: rewind
                .filter(|back| back.is_whole)
                .and_then(|back| back.later_writes.first().cloned()),
            peers: Vec::new(),
            errored_sha256: proposal.errored_sha256.clone(),
            audit,
            patches: proposal.chosen().map(of_finding).chain(differences).collect(),
            transfer: (!from.is_empty() || !to.is_empty()).then(|| JournalTransfer {
                requests: requests.clone(),
                from: from.clone(),
                to: to.clone(),
                way_back: way_back.clone(),
                directory: current_directory(),
            }),
            files: proposal.files.iter().map(file).collect(),
        }
    }
}
