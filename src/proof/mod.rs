//! Real plans, and the one judge of a patch by them, for `doctor`, `--verify` and the plan check of `run`.
//!
//! The plan of the current state is the user's own. A patched state is planned in a private copy, which is believed only
//! as far as its plan of the unpatched state equals the user's own.

mod control;
mod copy_paths;
mod doubts;
mod downstream;
mod edits;
mod fetching;
mod intents;
mod judge;
mod maker;
mod other_version;
mod outcome;
mod plan_check;
mod plan_pair;
mod plan_result;
mod prover;
mod summary;
#[cfg(test)]
mod tests;

pub use downstream::{NoPlan, judge_outputs, updates_warning};
pub use judge::{Ground, Rejection, judge_patch};
pub use maker::{PlanMaker, Progress};
pub use other_version::compare_versions;
pub use outcome::{proof_warnings, record_proofs};
pub use plan_check::check_plan;
pub use plan_result::{PlanResult, hint_on_variables, shown_error, shown_errors};
pub use prover::{PlanCache, PlanSource, Prover, Trial};

/// Items on lines of their own, for the end of a message.
pub fn list(mut items: Vec<String>) -> String {
    const SHOWN: usize = 8;
    items.sort();
    items.dedup();
    let more = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    items.into_iter().take(SHOWN).chain(more).map(|item| format!("\n  {item}")).collect()
}
