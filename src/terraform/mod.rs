//! Everything that runs Terraform, OpenTofu or Terragrunt, or reads what they keep in a working directory.

mod archives;
mod arguments;
mod cli_config;
mod copy;
mod dependencies;
mod environment;
mod failure;
mod fetch;
mod flags;
mod given_outputs;
mod given_values;
mod installation;
mod key_keeper;
mod lock_info;
mod named_paths;
mod other_version;
mod plan;
mod probe;
mod program;
mod progress;
mod release;
mod run_log;
mod runner;
mod shared_source;

mod scratch_dir;
mod setting_argument;
mod stderr;
mod storage;
mod terragrunt;
mod token;
mod upstream;
mod variables;
mod workdir;
mod wrapper;

pub use arguments::{GivenArgument, LEFT_OUT, PlanArguments};
pub use dependencies::{Dependency, dependents_below};
pub use environment::Environment;
pub use failure::{FailedPlan, PlanError, is_about_access};
pub use fetch::Fetcher;
pub use given_outputs::GivenOutputs;
pub use installation::{Checksums, Installation, Package};
pub use key_keeper::KeyKeeper;
pub use lock_info::LockInfo;
pub use plan::{Hang, PlanOutput, PlanSite};
pub use probe::{Import, Locator, Lookup, Probe, Probed};
pub use program::{Program, is_opentofu, secrets_in_environment};
pub use progress::Activity;
pub use release::{Release, TeamVersion};
pub use run_log::{LoggedError, LoggedOperation, RunLog, Verb};
pub use runner::PlanRunner;
pub use setting_argument::SettingArgument;
pub use shared_source::units_with_source_of;
pub use stderr::Stderr;
pub use storage::BACKEND_BLOCK;
pub use terragrunt::{StopsBeforePlan, Unit};
pub use token::{has_host_block, normal_host, token_for, token_variable};
pub use upstream::Upstream;
pub use variables::VariableFile;
pub use workdir::{Workdir, current_workspace, data_folder, is_unit};

/// Does another program's part, if Terragrunt or OpenTofu has started this one in its place.
pub fn stand_in() -> Option<anyhow::Result<std::process::ExitCode>> {
    key_keeper::stand_in().or_else(terragrunt::stand_in)
}
