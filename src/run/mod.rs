//! The one pipeline: find, load, propose, account, ask the providers, check, verify, preview, approve, commit, report.

mod accounting;
mod batch;
mod change_set;
mod commit;
mod evidence;
mod group;
mod links;
mod loaded;
mod open_state;
mod options;
mod pipeline;
mod proposer;
mod provider_check;
mod readers;
pub mod remote_variables;
mod settings_file;
mod target_match;
mod ui;

pub use batch::{Batch, Job};
pub use change_set::{ChangeSet, Stage, StateRun};
pub use commit::Written;
pub use evidence::{EvidenceFiles, GatheredEvidence, GivenEvidence};
pub use group::{Group, MoveRecord};
pub use links::{Directory, Link};
pub use loaded::{Loaded, configured_workdir, has_configuration};
pub use options::{Gathering, Goal, NamedCopy, RunOptions, unreadable};
pub use pipeline::Pipeline;
pub use proposer::{Cancelled, Profile, Proposer};
pub use settings_file::SettingsFile;
pub use target_match::{TargetMatch, match_targets};
pub use ui::{Presenter, Ui};
