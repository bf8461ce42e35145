//! What to read, which migrations to run on it, and how to report.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use jiff::Timestamp;

use super::{AccessArgs, CommitArgs};
use crate::base::parse_time;
use crate::evidence::{EvidenceFiles, ProviderVersion};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Diff,
    Markdown,
    Json,
    Sarif,
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub examine: ExamineArgs,
    /// Save the plan, without any secret, for `apply --plan`
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    pub examine: ExamineArgs,
    #[command(flatten)]
    pub commit: CommitArgs,
    /// Apply exactly what `plan --out` saved, or refuse; it names the states, so give no STATE
    #[arg(long, value_name = "FILE", help_heading = "Writing")]
    #[arg(conflicts_with_all = ["states", "states_from", "recursive", "workspace", "all_workspaces", "only", "skip", "target"])]
    #[arg(conflicts_with_all = ["include_suspected", "provider_version", "now"])]
    pub plan: Option<PathBuf>,
}

#[derive(Args)]
pub struct ExamineArgs {
    /// A file, a working directory, -, or a URL: s3://, azurerm://, gs:// or https://; a bucket URL that ends
    /// in / means every state below it [default: .]
    #[arg(value_name = "STATE")]
    pub states: Vec<PathBuf>,
    #[command(flatten)]
    pub choice: ChoiceArgs,
    #[command(flatten)]
    pub common: CommonArgs,
}

#[derive(Args, Default)]
pub struct ChoiceArgs {
    /// Run only this migration, with its suspected findings too
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Choosing")]
    pub only: Vec<String>,
    /// Leave this migration out
    #[arg(long, value_name = "ID", value_delimiter = ',', help_heading = "Choosing")]
    pub skip: Vec<String>,
    /// Look only at this resource, module or glob
    #[arg(long, value_name = "ADDRESS", help_heading = "Choosing")]
    pub target: Vec<String>,
    /// Patch suspected findings too
    #[arg(long, help_heading = "Choosing")]
    pub include_suspected: bool,
    /// Disregard the `ignore` blocks of the team settings
    #[arg(long, help_heading = "Choosing")]
    pub no_ignore: bool,
    /// A folder of your own migrations, run after the built-in ones
    #[arg(long, value_name = "DIR", help_heading = "Choosing")]
    pub migrations: Vec<PathBuf>,

    // Plain strings: clap would print a value that it rejects, and this one may be a secret.
    /// A migration's variable; TFSTATE_FIX_VAR_name keeps a secret out of the shell's history
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true, help_heading = "Evidence and inputs")]
    pub var: Vec<String>,
    /// Variables in a file, as in a .tfvars or .tfvars.json file
    #[arg(long, value_name = "FILE", help_heading = "Evidence and inputs")]
    pub var_file: Vec<PathBuf>,
    /// A provider's version, in place of the one in .terraform.lock.hcl
    #[arg(long, value_name = "NAME=VERSION", value_delimiter = ',', value_parser = ProviderVersion::parse)]
    #[arg(help_heading = "Evidence and inputs")]
    pub provider_version: Vec<ProviderVersion>,
    /// The time against which dates are judged
    #[arg(long, value_name = "RFC3339", value_parser = parse_time, help_heading = "Evidence and inputs")]
    pub now: Option<Timestamp>,
}

// What migrations and one-off edits share.
#[derive(Args, Clone)]
pub struct CommonArgs {
    #[command(flatten)]
    pub evidence: EvidenceFiles,
    /// Prove the patch with real plans in the working directory, before anything is written
    #[arg(long, help_heading = "Evidence and inputs")]
    pub verify: bool,
    /// An argument for those plans, as in --verify-arg=-var-file=prod.tfvars
    #[arg(long, value_name = "ARG", requires = "verify", allow_hyphen_values = true)]
    #[arg(help_heading = "Evidence and inputs")]
    pub verify_arg: Vec<String>,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME", help_heading = "Choosing")]
    pub workspace: Option<String>,
    /// Every workspace of a working directory
    #[arg(long, conflicts_with = "workspace", help_heading = "Choosing")]
    pub all_workspaces: bool,
    /// More states, one on each line, each followed by its own KEY=VALUE backend settings
    #[arg(long, value_name = "FILE", help_heading = "Many states")]
    pub states_from: Vec<PathBuf>,
    /// Every working directory and state file below each directory
    #[arg(short, long, help_heading = "Many states")]
    pub recursive: bool,
    /// How many states to work on at once
    #[arg(short, long, value_name = "N", default_value = "8", help_heading = "Many states")]
    pub jobs: NonZeroUsize,
    /// Start no more states once this many have failed or were locked
    #[arg(long, value_name = "N", help_heading = "Many states")]
    pub max_failures: Option<NonZeroUsize>,
    #[command(flatten)]
    pub access: AccessArgs,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    pub format: Format,
    /// Exit with 2 while a confirmed finding remains, or a suspected one that is included
    #[arg(long, help_heading = "Report")]
    pub detailed_exitcode: bool,
    /// Also say which matches were ruled out, and why
    #[arg(short, long, help_heading = "Report")]
    pub verbose: bool,
}
