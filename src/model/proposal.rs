//! What a command proposes for one state: findings to review, and a patch for those that were chosen.

use std::any::Any;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::{Checkup, Finding, Forecast, InputUse, Objection, PlanCheck, Readiness, Rewind, Standing};
use crate::address::ObjectAddress;
use crate::evidence::Need;
use crate::state::{Holdings, MOST_CHANGES, Patch};

/// What a proposer makes of one state.
#[derive(Default)]
pub struct Proposal {
    pub findings: Vec<Finding>,
    /// How many changes have come with [`Proposal::add`].
    pub changes: usize,
    pub ruled_out: Vec<RuledOut>,
    pub ignored: Vec<Ignored>,
    pub needs_evidence: Vec<NeedsEvidence>,
    pub input_uses: Vec<InputUse>,
    pub warnings: Vec<String>,
    /// What speaks against writing the patch.
    pub objections: Vec<Objection>,
    /// The sentence with a command that does what the user wants without any of those harms, if there is one.
    pub better_way: Option<String>,
    /// The copy to which the patch goes back, if it is a way back.
    pub rewind: Option<Rewind>,
    pub patch: Patch,
    pub transfer: Transfer,
    /// The files of actions that the patch carries out.
    pub files: Vec<ActionFileId>,
    pub plan_check: Option<PlanCheck>,
    /// With `--print-blocks`, the blocks that do the same as the patch.
    pub blocks: Vec<String>,
    pub remarks: Vec<Remark>,
    /// The outputs that stay in the state, and that its next apply will remove or cannot compute.
    pub doomed_outputs: Vec<String>,
    /// Terraform cannot use the state as it is stored, or must not until the user has chosen between its copies.
    pub is_unusable: bool,
    /// The checksum of the `errored.tfstate` that the patch takes in.
    pub errored_sha256: Option<String>,
    /// What the command has learnt of this state, for its look at the run as a whole. Only that command knows the type.
    pub details: Option<Box<dyn Any + Send + Sync>>,
    /// The objects of the state, until they have been compared with those of the other states of the run.
    pub holdings: Option<Holdings>,
    /// What the plan of the current state does, if that plan is the evidence of a command other than `doctor`.
    pub standing: Option<Standing>,
    /// What `doctor` has learnt from real plans.
    pub checkup: Option<Checkup>,
    /// What other versions of the providers make of the state, beyond the findings.
    pub forecast: Option<Box<Forecast>>,
}

/// The part that a state has in a move between states.
#[derive(Default)]
pub struct Transfer {
    /// The checksum of each of its moves.
    pub requests: Vec<String>,
    /// The locations of the states from which it takes instances.
    pub from: Vec<String>,
    /// The locations of the states to which it gives instances.
    pub to: Vec<String>,
    /// The commands that move back what it takes.
    pub way_back: Vec<String>,
}

/// Something that the preview says of a state as a whole, and that is no warning.
pub struct Remark {
    pub text: String,
    /// The configuration that the text introduces. It may be empty.
    pub block: String,
}

/// One exact version of a file of actions.
#[derive(Clone)]
pub struct ActionFileId {
    pub path: PathBuf,
    pub sha256: String,
    /// A checksum of its addresses, if any of them came from the environment.
    pub addresses_sha256: Option<String>,
}

pub fn check_changes(number: usize) -> Result<()> {
    ensure!(
        number <= MOST_CHANGES,
        "this makes more changes in one state than the limit of {MOST_CHANGES}. Take a part of it at a time"
    );
    Ok(())
}

impl Proposal {
    /// Adds the findings of a proposal that has no patch, before its own.
    pub fn prepend(&mut self, other: Proposal) {
        self.findings.splice(..0, other.findings);
        self.ignored.extend(other.ignored);
        self.is_unusable |= other.is_unusable;
    }

    /// Adds a finding, unless the state then has more changes than fit in memory.
    pub fn add(&mut self, finding: Finding) -> Result<()> {
        self.changes += finding.changes.len().max(1);
        check_changes(self.changes)?;
        self.findings.push(finding);
        Ok(())
    }

    /// Whether it has nothing to show that could name a secret. Its details must be masked already.
    pub fn is_silent(&self) -> bool {
        self.findings.is_empty()
            && self.warnings.is_empty()
            && self.checkup.is_none()
            && self.rewind.is_none()
    }

    pub fn with_details(self, details: impl Any + Send + Sync) -> Self {
        Proposal { details: Some(Box::new(details)), ..self }
    }

    pub fn details<T: Any>(&self) -> Option<&T> {
        self.details.as_ref()?.downcast_ref()
    }

    /// Where the state stands before an upgrade, if this is a forecast.
    pub fn readiness(&self) -> Option<Readiness> {
        Some(self.forecast.as_ref()?.readiness(!self.findings.is_empty()))
    }

    /// Whether a finding comes to light only once other suspected ones are patched.
    pub fn is_hidden(&self, finding: &Finding) -> bool {
        self.checkup.as_ref().is_some_and(|checkup| checkup.hidden_findings.contains(&finding.name()))
    }

    /// The findings that are to be patched.
    pub fn chosen(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.not_patched.is_none())
    }
}

/// A match that its migration found to be no fault. Its address is masked.
pub struct RuledOut {
    pub migration: String,
    pub address: ObjectAddress,
    pub because: String,
}

/// A finding that an `ignore` block covers. Its address is masked.
pub struct Ignored {
    pub migration: String,
    pub address: ObjectAddress,
    pub reason: String,
    pub expires: Option<Timestamp>,
}

/// An instance with a migration's symptom, for which the evidence is missing. Its address is masked.
pub struct NeedsEvidence {
    pub migration: String,
    pub need: Need,
    pub address: ObjectAddress,
}
