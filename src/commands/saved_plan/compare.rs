//! Comparing what a proposer proposes now with what was reviewed.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use crate::address::object_text;
use crate::base::{count, distinct, sha256};
use crate::history::{Entry, Patched, SavedChange, SavedEdit, SavedState};
use crate::model::{Finding, Proof, Proposal, Verdict, missing_inputs};
use crate::redact::{Change, MASK, MaskedAddresses};
use crate::run::StateRun;

/// The saved edits of one state, by the address of their object.
#[derive(Default)]
pub struct ReviewedEdits<'a>(HashMap<String, Vec<&'a SavedEdit>>);

impl SavedEdit {
    fn object(&self) -> String {
        object_text(&self.address, self.deposed.as_deref())
    }

    /// Whether this edit is about a finding at its address. Better evidence than at the review is no obstacle, and worse evidence is.
    fn is_about(&self, finding: &Finding) -> bool {
        self.migration == finding.origin.name()
            && ([Verdict::Confirmed.name(), &self.verdict].contains(&finding.verdict().name())
                // The plans that proved it were made at the review.
                || finding.proof() != Proof::NotEnough)
    }
}

/// How a plan may spell the address of a finding's object: as it is, or without its secret keys.
fn spellings(finding: &Finding) -> Vec<String> {
    distinct([finding.address.to_string(), finding.masked_address().to_string()])
}

/// How a plan may have one of a finding's changes.
fn saved_forms(finding: &Finding, change: &Change) -> [SavedChange; 2] {
    [change, &change.with_keys_masked(&finding.secrets)].map(SavedChange::from)
}

impl SavedChange {
    /// Whether `actual` is what this showed. What was masked or pending can only be matched by its path.
    fn is_fulfilled_by(&self, actual: &SavedChange) -> bool {
        if self.pending {
            let rest = actual.path.strip_prefix(&self.path);
            return rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        }
        let is_masked = self.sensitive || actual.sensitive || actual.pending;
        self == actual || (is_masked && self.path == actual.path && self.action == actual.action)
    }
}

impl<'a> ReviewedEdits<'a> {
    pub fn of(saved: &'a SavedState) -> Self {
        let mut edits = ReviewedEdits::default();
        for edit in &saved.edits {
            edits.0.entry(edit.object()).or_default().push(edit);
        }
        edits
    }

    pub fn objects(&self) -> MaskedAddresses {
        self.0.keys().collect()
    }

    /// Whether every change of a finding was reviewed.
    pub fn covers(&self, finding: &Finding) -> bool {
        let of_object = spellings(finding).into_iter().filter_map(|address| self.0.get(&address)).flatten();
        let edits = of_object.filter(|edit| edit.is_about(finding));
        let mut saved: HashMap<_, Vec<_>> = HashMap::new();
        for change in edits.flat_map(|edit| &edit.changes) {
            saved.entry(&change.address).or_default().push(change);
        }
        let is_saved = |actual: SavedChange| {
            saved.get(&actual.address).into_iter().flatten().any(|saved| saved.is_fulfilled_by(&actual))
        };
        finding.changes.iter().all(|change| saved_forms(finding, change).into_iter().any(is_saved))
    }
}

impl SavedState {
    /// How a state differs from the one that was reviewed, if it does.
    pub fn difference(&self, state: &StateRun) -> Option<String> {
        let patch = &state.proposal.patch;
        if self.lineage != patch.serial_before.and(patch.lineage.clone()) && self.sha256 != sha256(b"") {
            Some("its lineage has changed, so it is another state".into())
        } else if let Some(serial) = patch.serial_before.filter(|serial| *serial != self.serial) {
            Some(format!("its serial was {} and is now {serial}", self.serial))
        } else {
            (self.sha256 != state.sha256())
                .then(|| "its content (SHA-256) has changed under the same serial".into())
        }
    }

    /// Fails unless the findings that are to be patched make every saved change, and no other.
    pub fn check_findings(&self, proposal: &Proposal) -> Result<()> {
        let mut by_object: HashMap<_, Vec<_>> = HashMap::new();
        for finding in &proposal.findings {
            for address in spellings(finding) {
                by_object.entry(address).or_default().push(finding);
            }
        }
        for edit in &self.edits {
            let (id, address) = (&edit.migration, edit.object());
            let related = Vec::from_iter(
                by_object.get(&address).into_iter().flatten().filter(|finding| edit.is_about(finding)),
            );
            let planned = related.iter().filter(|finding| finding.not_patched.is_none());
            let made =
                Vec::from_iter(planned.flat_map(|finding| {
                    finding.changes.iter().flat_map(|change| saved_forms(finding, change))
                }));
            let is_made = |saved: &SavedChange| made.iter().any(|actual| saved.is_fulfilled_by(actual));
            let Some(unmade) = edit.changes.iter().find(|saved| !is_made(saved)) else { continue };
            if let Some(missing) = related.iter().find_map(|finding| missing_inputs(&finding.inputs)) {
                bail!("the plan's {id} cannot patch {address}: {missing}");
            }
            bail!(
                "{id} no longer makes the reviewed change to {} of {address}: the evidence, a variable or \
                 an `ignore` has changed. Plan again",
                unmade.path
            );
        }
        let reviewed = ReviewedEdits::of(self);
        if let Some(Finding { origin, address, .. }) =
            proposal.chosen().find(|finding| !reviewed.covers(finding))
        {
            bail!("{} now changes more of {address} than was reviewed. Plan again", origin.name());
        }
        // Objects whose keys are secrets look alike in the plan, so only their number tells them apart.
        let saved = self.edits.iter().filter(|edit| edit.address.contains(MASK)).count();
        let chosen = proposal.chosen().filter(|finding| finding.masked_address() != finding.address).count();
        ensure!(
            saved == 0 || saved == chosen,
            "the plan has {} to objects whose keys are secrets, and there would now be {chosen}. Plan again",
            count(saved, "edit")
        );
        Ok(())
    }

    /// Whether a journal entry is of a write that made these edits in this state.
    pub fn was_written_by(&self, Entry { before_sha256, record, .. }: &Entry) -> bool {
        // Of the actions in a file, the journal does not say which made which change.
        let origin = |name: &String| record.files.is_empty().then(|| name.clone());
        let of_patch =
            |patch: &Patched| origin(patch.migration.as_ref().map_or(&record.operation, |by| &by.id));
        let made =
            HashSet::<_>::from_iter(record.patches.iter().map(|patch| (of_patch(patch), patch.object())));
        let masked = MaskedAddresses::from_iter(
            record.patches.iter().map(Patched::object).filter(|object| object.contains(MASK)),
        );
        *before_sha256 == self.sha256
            && self.edits.iter().all(|edit| {
                // An older plan has the secret keys that the journal lacks.
                made.contains(&(origin(&edit.migration), edit.object())) || masked.contains(&edit.object())
            })
    }
}
