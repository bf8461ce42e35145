//! The one-off edits.

use std::path::PathBuf;

use clap::Args;

use super::{CommitArgs, CommonArgs};

#[derive(Args)]
pub struct SetArgs {
    #[command(flatten)]
    pub assign: AssignArgs,
    /// It takes the type that is there. A secret can come from standard input with -, or from a hidden prompt if
    /// this is left out
    #[arg(allow_hyphen_values = true)]
    pub value: Option<String>,
    /// Take the value from a file, or from standard input with -, exactly and with its last line break
    #[arg(long, value_name = "FILE", conflicts_with = "value")]
    pub value_file: Option<PathBuf>,
    /// Add the last key of PATH where it is missing
    #[arg(long)]
    pub create: bool,
}

#[derive(Args)]
pub struct AssignArgs {
    /// An instance, a resource, a module or a glob
    pub address: String,
    /// As in block[0].name or tags["a.b"]; (instance).NAME is a field beside the attributes
    pub path: String,
    /// Read the values as JSON, which can be null, a list, a map or another type
    #[arg(long)]
    pub json: bool,
    /// Edit only where the value is this one
    #[arg(long, value_name = "OLD", allow_hyphen_values = true)]
    pub expect: Option<String>,
    /// The same, with a secret from a file
    #[arg(long, value_name = "FILE", conflicts_with = "expect")]
    pub expect_file: Option<PathBuf>,
    /// Mask the values, although nothing marks them as secret
    #[arg(long)]
    pub sensitive: bool,
    /// Also write the edit as a migration, with a test and without any secret
    #[arg(long, value_name = "ID")]
    pub save_as: Option<String>,
    /// The folder for it [default: the first of the team settings, or migrations]
    #[arg(long, value_name = "DIR", requires = "save_as")]
    pub migrations: Option<PathBuf>,
    #[command(flatten)]
    pub edit: EditArgs,
}

#[derive(Args)]
pub struct AdoptArgs {
    /// An instance, a resource, a module or a glob
    pub address: String,
    /// The attributes to adopt [default: those that force the replacement]
    #[arg(value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub edit: EditArgs,
}

// What every one-off edit takes.
#[derive(Args)]
pub struct EditArgs {
    /// A file, a working directory, - or a URL, as for `apply` [default: .]
    #[arg(long = "state", value_name = "STATE")]
    pub states: Vec<PathBuf>,
    /// Show the diff, and write no state
    #[arg(long, conflicts_with_all = ["auto_approve", "output"])]
    pub dry_run: bool,
    #[command(flatten)]
    pub common: CommonArgs,
    #[command(flatten)]
    pub commit: CommitArgs,
}
