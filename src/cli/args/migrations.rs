//! `migrations` and its subcommands.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::PlainFormat;

#[derive(Args)]
pub struct MigrationsArgs {
    #[command(subcommand)]
    pub command: MigrationsCommand,
    /// A folder of your own migrations
    #[arg(long = "migrations", value_name = "DIR", global = true)]
    pub folders: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum MigrationsCommand {
    /// List the migrations in the order in which they run
    #[command(after_help = "Example:\n  tfstate-fix migrations list --migrations fixes/")]
    List {
        /// The form of the list
        #[arg(long, value_enum, default_value_t)]
        format: PlainFormat,
    },
    /// Explain a migration and print its file
    #[command(after_help = "Example:\n  tfstate-fix migrations show aks-stale-start-date")]
    Show {
        /// The migration's id
        id: String,
    },
    /// Write a working migration to start from
    #[command(
        after_help = "It goes into the first folder of --migrations or of the team settings, or into migrations/.

Example:
  tfstate-fix migrations new stale-tag --migrations fixes/"
    )]
    New {
        /// Its id, such as stale-tag
        id: String,
    },
    /// Run the inline tests of a folder of migrations, or of all
    #[command(after_help = "Example:\n  tfstate-fix migrations test fixes/")]
    Test {
        /// A folder of migrations
        dir: Option<PathBuf>,
    },
}
