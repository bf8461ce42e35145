//! `tfstate-fix migrations list | show | new | test`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::args::PlainFormat;
use super::console;
use crate::authoring::{NewMigration, scaffold};
use crate::base::{folder_of, printable, printable_lines, shell_line};
use crate::migration::{Catalogue, Migration};
use crate::report::{GREEN, RED, migrations, paint};
use crate::run::{Project, SettingsFile};
use crate::sys::Disk;

/// The arguments of `migrations`.
#[derive(Args)]
pub struct MigrationsArgs {
    #[command(subcommand)]
    pub command: MigrationsCommand,
    /// A directory of your own migrations
    #[arg(long = "migrations", value_name = "DIR", global = true)]
    pub folders: Vec<PathBuf>,
}

/// The subcommands of `migrations`.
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
        after_help = "It goes into the first directory of --migrations or of the team settings, or into migrations/.

Example:
  tfstate-fix migrations new stale-tag --migrations fixes/"
    )]
    New {
        /// Its id, such as stale-tag
        id: String,
    },
    /// Run the inline tests of a directory of migrations, or of all
    #[command(after_help = "Example:\n  tfstate-fix migrations test fixes/")]
    Test {
        /// A directory of migrations
        dir: Option<PathBuf>,
    },
}

pub fn run(args: &MigrationsArgs, settings: SettingsFile) -> Result<ExitCode> {
    let catalogue = |settings| Project::load(settings, &args.folders).map(|project| project.catalogue);
    match &args.command {
        MigrationsCommand::List { format: PlainFormat::Text } => {
            console::print(&migrations::list(&catalogue(settings)?))?
        }
        MigrationsCommand::List { format: PlainFormat::Json } => {
            console::print(&migrations::list_json(&catalogue(settings)?))?
        }
        MigrationsCommand::Show { id } => console::print(&migrations::show(catalogue(settings)?.get(id)?))?,
        MigrationsCommand::New { id } => write_new(
            &NewMigration::place(id, args.folders.first().map(AsRef::as_ref), &settings)?,
            &scaffold::start(id)?,
        )?,
        MigrationsCommand::Test { dir: None } => return test(&catalogue(settings)?.migrations),
        MigrationsCommand::Test { dir: Some(folder) } => {
            let mut own = Catalogue::default();
            own.add_folder(&Disk, folder)?;
            return test(&own.migrations);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes a new migration, and says what to do with it.
pub fn write_new(file: &NewMigration, text: &str) -> Result<()> {
    file.write(text)?;
    let folder = folder_of(&file.0).to_string_lossy();
    console::say(&format!(
        "Wrote {}. To test it, and to run it:\n  {}\n  {}\n",
        printable(&file.0.to_string_lossy()),
        shell_line(&["tfstate-fix", "migrations", "test", &folder]),
        shell_line(&["tfstate-fix", "plan", "--migrations", &folder]),
    ));
    Ok(())
}

fn test(migrations: &[Migration]) -> Result<ExitCode> {
    let (mut passed, mut failed) = (0, 0);
    for migration in migrations {
        let id = &migration.about.id;
        for warning in &migration.warnings {
            console::warn(warning);
        }
        if migration.tests.is_empty() {
            console::warn(&format!("{id} has no test"));
        }
        for test in &migration.tests {
            let name = printable(&test.name);
            console::print(&match migration.run_test(test) {
                Ok(()) => {
                    passed += 1;
                    format!("{}   {id}: {name}\n", paint(GREEN, "ok"))
                }
                Err(error) => {
                    failed += 1;
                    let detail = printable_lines(&format!("{}: {error:#}", test.at));
                    format!(
                        "{} {id}: {name}\n{}\n",
                        paint(RED.bold(), "FAIL"),
                        textwrap::indent(&detail, "     ")
                    )
                }
            })?;
        }
    }
    console::print(&format!("\n{passed} passed, {failed} failed\n"))?;
    anyhow::ensure!(passed + failed > 0, "there is no test to run");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
