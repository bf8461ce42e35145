//! The words in which proposers, the journal and reports talk about a finding.

mod checkup;
mod diagnosis;
mod expectation;
mod finding;
mod input;
mod intent;
mod objection;
mod origin;
mod proposal;
mod rewind;
mod verified;

pub use checkup::{Checkup, ErrorCause, ExplainedError, Loss, LossAction, Standing};
pub use diagnosis::{Diagnosis, Effect, NotPatched, NotPatchedReason, Proof, Verdict};
pub use expectation::Expectation;
pub use finding::{Declaration, Finding};
pub use input::{Input, InputUse, awaited_choice, missing_inputs, with_several_keys};
pub use intent::{Intent, PlanCheck};
pub use objection::{Consent, Objection, ObjectionKind};
pub use origin::{About, Operation, Origin, Revision};
pub use proposal::{
    ActionFileId, Details, Ignored, NeedsEvidence, Proposal, RuledOut, Transfer, check_changes,
};
pub use rewind::{Rewind, RewindSource};
pub use verified::{Diff, Verified};
