//! The words in which planners, the journal and reports talk about a finding.

mod diagnosis;
mod input;
mod intent;
mod origin;
mod verified;

pub use diagnosis::{Diagnosis, Effect, NotPatched, NotPatchedReason, Proof, Verdict};
pub use input::{Input, awaited_choice, missing_inputs};
pub use intent::{Intent, PlanCheck};
pub use origin::{About, Operation, Origin, Revision};
pub use verified::{Diff, Verified};
