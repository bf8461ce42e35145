//! A reviewed plan in a file.
//!
//! It holds only redacted changes, so it cannot be replayed as it is. It pins everything that the result
//! depends on; `apply` works the edits out again, and holds them against these.

use std::collections::HashMap;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Decision, InputUse, Inputs, Reviewer};
use crate::json::stored;
use crate::migration::{Catalogue, Revision};
use crate::redact::Change;
use crate::report::{Finding, NotPatched, NotPatchedReason, Verdict};
use crate::state::Address;

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    pub kind: String,
    pub format_version: u64,
    pub tool_version: String,
    pub now: Timestamp,
    /// Those that ran, in order.
    pub migrations: Vec<Revision>,
    pub migration_folders: Vec<std::path::PathBuf>,
    pub targets: Vec<String>,
    /// As `--provider-version` takes them.
    pub provider_versions: Vec<String>,
    /// Their paths only: plan JSON holds secrets.
    #[serde(default)]
    pub evidence: crate::evidence::EvidenceFiles,
    /// Only those that are not secret.
    pub variables: Map<String, Value>,
    /// Those with something to patch.
    pub states: Vec<SavedState>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedState {
    pub location: String,
    /// How to reach it, where the location alone does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<crate::backend::StateArg>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workdir: Option<crate::backend::Workdir>,
    #[serde(flatten)]
    pub stamp: Stamp,
    pub edits: Vec<SavedEdit>,
}

/// Which state, at which moment.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stamp {
    pub lineage: Option<String>,
    pub serial: u64,
    pub sha256: String,
}

#[derive(Serialize, Deserialize)]
pub struct SavedEdit {
    pub migration: String,
    #[serde(flatten)]
    address: Address,
    verdict: Verdict,
    /// The names of the variables that it uses.
    inputs: Vec<String>,
    changes: Vec<Change>,
}

impl SavedPlan {
    pub const KIND: &str = "tfstate-fix plan";
    pub const FORMAT_VERSION: u64 = 1;

    pub fn parse(text: &str) -> Result<Self> {
        match stored::format_version(text)? {
            1 => stored::read_whole(text),
            other => Err(stored::unknown_version(other)),
        }
    }

    /// Fails unless each migration behind an edit is the one that was reviewed.
    pub fn check_migrations(&self, catalogue: &Catalogue) -> Result<()> {
        let edits = || self.states.iter().flat_map(|state| &state.edits);
        for saved in self.migrations.iter().filter(|saved| edits().any(|edit| edit.migration == saved.id)) {
            let Ok(current) = catalogue.get(&saved.id).map(|migration| Revision::from(&migration.about))
            else {
                bail!(
                    "the plan uses migration {}, which is not loaded; give its folder with --migrations",
                    saved.id
                );
            };
            if current != *saved {
                bail!(
                    "migration {} has changed since the plan: it was revision {} ({:.12}), and is revision {} ({:.12}). Plan again",
                    saved.id,
                    saved.revision,
                    saved.sha256,
                    current.revision,
                    current.sha256
                );
            }
        }
        Ok(())
    }
}

impl Stamp {
    /// What has changed from this to `current`, if anything.
    pub fn difference(&self, current: &Stamp) -> Option<String> {
        if self.lineage != current.lineage {
            Some("its lineage has changed, so it is another state".into())
        } else if self.serial != current.serial {
            Some(format!("its serial was {} and is now {}", self.serial, current.serial))
        } else {
            (self.sha256 != current.sha256)
                .then(|| "its content (SHA-256) has changed under the same serial".into())
        }
    }
}

impl From<&Finding> for SavedEdit {
    fn from(finding: &Finding) -> Self {
        SavedEdit {
            migration: finding.migration.clone(),
            address: finding.exact_address().clone(),
            verdict: finding.verdict,
            inputs: finding.inputs.iter().map(|input| input.name.clone()).collect(),
            changes: finding.exact_changes().to_vec(),
        }
    }
}

impl SavedEdit {
    pub fn is_at(&self, migration: &str, address: &Address) -> bool {
        self.migration == migration && self.address == *address
    }

    /// Better evidence than at the review is no obstacle, and worse evidence is.
    fn is_about(&self, finding: &Finding) -> bool {
        self.is_at(&finding.migration, finding.exact_address()) && finding.verdict <= self.verdict
    }
}

/// Whether `actual` is what `saved` showed. What was masked or pending can only be matched by its path.
fn fulfils(saved: &Change, actual: &Change) -> bool {
    if saved.pending {
        return actual
            .path
            .strip_prefix(&saved.path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    }
    let is_masked = saved.sensitive || actual.sensitive || actual.pending;
    saved == actual || (is_masked && saved.path == actual.path && saved.action == actual.action)
}

fn by_address<T>(items: &[T], address: fn(&T) -> &Address) -> HashMap<&Address, Vec<&T>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    items.iter().for_each(|item| groups.entry(address(item)).or_default().push(item));
    groups
}

impl SavedState {
    /// Fails unless the findings that are to be patched make every saved change.
    pub fn check_findings(&self, findings: &[Finding]) -> Result<()> {
        let findings = by_address(findings, Finding::exact_address);
        for edit in &self.edits {
            let (id, address) = (&edit.migration, &edit.address);
            let related: Vec<&Finding> = findings
                .get(address)
                .into_iter()
                .flatten()
                .copied()
                .filter(|finding| edit.is_about(finding))
                .collect();
            let planned = || {
                related
                    .iter()
                    .filter(|finding| finding.left.is_none())
                    .flat_map(|finding| finding.exact_changes())
            };
            let Some(unmade) =
                edit.changes.iter().find(|saved| !planned().any(|actual| fulfils(saved, actual)))
            else {
                continue;
            };
            match related.iter().find_map(|finding| finding.missing_inputs()) {
                Some(missing) => bail!("the plan's {id} cannot patch {address}: {missing}"),
                None => bail!(
                    "{id} no longer makes the reviewed change to {} of {address}: the evidence, a variable or an `ignore` has changed. Plan again",
                    unmade.path
                ),
            }
        }
        Ok(())
    }
}

/// Patches what the plan has for one state, and nothing else.
pub struct Replay<'a> {
    edits: HashMap<&'a Address, Vec<&'a SavedEdit>>,
    inputs: &'a Inputs,
}

impl<'a> Replay<'a> {
    /// `saved` is `None` for a state that the plan does not have.
    pub fn new(saved: Option<&'a SavedState>, inputs: &'a Inputs) -> Self {
        Replay { edits: by_address(saved.map_or(&[], |saved| &saved.edits), |edit| &edit.address), inputs }
    }

    fn has(&self, finding: &Finding) -> bool {
        let edits = self
            .edits
            .get(finding.exact_address())
            .into_iter()
            .flatten()
            .filter(|edit| edit.is_about(finding));
        let mut saved: HashMap<_, Vec<_>> = HashMap::new();
        edits
            .flat_map(|edit| &edit.changes)
            .for_each(|change| saved.entry(&change.address).or_default().push(change));
        finding.exact_changes().iter().all(|actual| {
            saved.get(&actual.address).is_some_and(|saved| saved.iter().any(|saved| fulfils(saved, actual)))
        })
    }
}

impl Reviewer for Replay<'_> {
    fn inputs(&self) -> &Inputs {
        self.inputs
    }

    fn review(&mut self, finding: &Finding, _: &[InputUse]) -> Result<Decision> {
        Ok(match finding.missing_inputs() {
            _ if !self.has(finding) => {
                Decision::Leave(NotPatched::new(NotPatchedReason::Declined, "it is not in the saved plan"))
            }
            Some(missing) => Decision::Leave(NotPatched::new(NotPatchedReason::Input, missing)),
            None => Decision::Patch,
        })
    }
}
