//! Everything that runs Terraform, OpenTofu or Terragrunt, or reads what they keep in a working directory.

mod arguments;
mod cli_config;
mod encryption;
mod failure;
mod lock_info;
mod plan;
mod program;
mod release;
mod schemas;
mod scratch_dir;
mod stderr;
mod storage;
mod terragrunt;
mod token;
mod workdir;
mod wrapper;

pub use arguments::{check_plan_arguments, without_variables};
pub use encryption::{asks_for_encryption, environment_asks_for_encryption};
pub use failure::{FailedPlan, PlanError};
pub use lock_info::LockInfo;
pub use plan::{PlanOutput, PlanRunner};
pub use program::{Program, is_opentofu, secrets_in_environment};
pub use release::{Release, TeamVersion};
pub use schemas::{Caching, mask_by_cached_schemas};
pub use stderr::Stderr;
pub use storage::BACKEND_BLOCK;
pub use terragrunt::stand_in;
pub use token::{has_host_block, normal_host, token_for, token_variable};
pub use workdir::{Workdir, current_workspace, data_folder};
