//! Everything that runs Terraform, OpenTofu or Terragrunt, or reads what they keep in a working directory.

mod lock_info;
mod plan;
mod program;
mod scratch_dir;
mod stderr;
mod storage;
mod workdir;

pub use lock_info::LockInfo;
pub use plan::{PlanOutput, PlanRunner, check_plan_arguments};
#[cfg(feature = "cloud")]
pub use program::is_opentofu;
pub use program::{Program, secrets_in_environment};
pub use stderr::Stderr;
pub use storage::BACKEND_BLOCK;
pub use workdir::{Workdir, current_workspace, data_folder};
