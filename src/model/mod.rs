//! The words in which proposers, the journal and reports talk about a finding.

mod checkup;
mod consent;
mod diagnosis;
mod expectation;
mod finding;
mod forecast;
mod input;
mod intent;
mod objection;
mod origin;
mod proposal;
mod rewind;
mod verified;

pub use checkup::{Checkup, ErrorCause, ExplainedError, LogReport, Loss, LossAction, NotImported, Standing};
pub use consent::{Consent, KEEP};
pub use diagnosis::{Diagnosis, Effect, NotPatched, NotPatchedReason, Proof, Verdict};
pub use expectation::Expectation;
pub use finding::{Declaration, Finding};
pub use forecast::{Forecast, Note, NoteKind, PlanComparison, PlanDifference, Readiness, UpgradeError};
pub use input::{Input, InputUse, awaited_choice, first_choice, missing_inputs, with_several_keys};
pub use intent::{Intent, PlanCheck};
pub use objection::{Objection, ObjectionKind};
pub use origin::{About, Operation, OperationKind, Origin, Revision};
pub use proposal::{
    ActionFileId, Ignored, NeedsEvidence, Proposal, Remark, RuledOut, Transfer, check_changes,
};
pub use rewind::{Rewind, RewindSource};
pub use verified::{Diff, Verified, and_others};
