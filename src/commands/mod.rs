//! Planners, which turn a state into a proposal: findings to review, and a patch for those that were chosen.

pub mod doctor;
pub mod edit;
pub mod inspect;
pub mod recover;
pub mod refactor;
pub mod repair;
pub mod saved_plan;

pub use saved_plan::{ReplayProposer, SavedPlan};
