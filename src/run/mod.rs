//! The one pipeline: find, load, plan, check, verify, preview, approve, commit, report.

mod batch;
mod change_set;
mod commit;
mod evidence;
mod find;
mod pipeline;
mod planner;
mod planners;
mod project;
mod saved_plan;
mod settings_file;
mod ui;
mod verification;
mod writing;

pub use batch::Batch;
pub use change_set::{ChangeSet, Stage, StatePlan};
pub use commit::Written;
pub use evidence::{EvidenceFiles, GivenEvidence};
pub use pipeline::{Goal, Pipeline, RunOptions};
pub use planner::{Cancelled, Loaded, Planner};
pub use planners::{EditPlanner, MigrationPlanner, ReplayPlanner, RestorePlanner};
pub use project::Project;
pub use saved_plan::SavedPlan;
pub use settings_file::SettingsFile;
pub use ui::{Presenter, Ui};
