//! `history` and `restore`, which take one state.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{AccessArgs, BackupArgs, WriteArgs};

#[derive(Args)]
pub struct OneState {
    /// A file, a working directory or a URL
    #[arg(value_name = "STATE", default_value = ".")]
    pub state: PathBuf,
    /// A working directory's workspace, in place of its current one
    #[arg(long, value_name = "NAME")]
    pub workspace: Option<String>,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    pub format: PlainFormat,
    #[command(flatten)]
    pub access: AccessArgs,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PlainFormat {
    #[default]
    Text,
    Json,
}

#[derive(Args)]
pub struct HistoryArgs {
    #[command(flatten)]
    pub one: OneState,
    #[command(flatten)]
    pub backups: BackupArgs,
}

#[derive(Args)]
pub struct RestoreArgs {
    #[command(flatten)]
    pub one: OneState,
    /// A backup's id, or the number that begins it [default: the latest]
    #[arg(long, value_name = "ID")]
    pub backup: Option<String>,
    /// Restore even though something else has written since, and discard that
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub write: WriteArgs,
}
