//! `tfstate-fix migrations list | search | show | new | test`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::format::PlainFormat;
use super::{Command, console, exit_code};
use crate::authoring::{NewMigration, scaffold};
use crate::base::{Limit, decode, folder_of, printable, printable_lines};
use crate::commands::repair::Project;
use crate::migration::{Catalogue, Migration, search};
use crate::report::{GREEN, RED, migrations, paint};
use crate::run::SettingsFile;
use crate::sys::{Disk, command_line};

pub const COMMAND: Command = Command {
    name: "migrations",
    about: "Look up the known faults, or describe one of your own",
    examples: &[
        "tfstate-fix migrations show aks-stale-start-date",
        "terraform plan 2>&1 | tfstate-fix migrations search -",
    ],
    main_flags: &["migrations"],
    page: "tutorial.md",
    arguments: MigrationsArgs::augment_args,
    run: |call| run(&call.args()?, call.settings()?),
};

/// The arguments of `migrations`.
#[derive(Args)]
struct MigrationsArgs {
    #[command(subcommand)]
    command: MigrationsCommand,
    /// A directory of your own migrations
    #[arg(long = "migrations", value_name = "DIR", global = true)]
    folders: Vec<PathBuf>,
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
    /// Find the migrations for an error or a resource type
    #[command(after_help = "Examples:
  tfstate-fix migrations search aws_s3_bucket_object
  tfstate-fix migrations search 'Unable to Upgrade Resource State'
  terraform plan 2>&1 | tfstate-fix migrations search -")]
    Search {
        /// An error as Terraform printed it, a type, or a few words; - reads standard input
        #[arg(value_name = "TEXT", required = true)]
        text: Vec<String>,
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

fn run(args: &MigrationsArgs, settings: SettingsFile) -> Result<ExitCode> {
    let catalogue = |settings| Project::load(settings, &args.folders).map(|project| project.catalogue);
    match &args.command {
        MigrationsCommand::List { format: PlainFormat::Text } => {
            console::print(&migrations::list(&catalogue(settings)?))?
        }
        MigrationsCommand::List { format: PlainFormat::Json } => {
            console::print(&migrations::list_json(&catalogue(settings)?))?
        }
        MigrationsCommand::Search { text, format } => {
            let (catalogue, text) = (catalogue(settings)?.with_tests()?, searched_text(text)?);
            let hits = search(&catalogue, &text);
            console::print(&match format {
                PlainFormat::Text => migrations::hits(&hits),
                PlainFormat::Json => migrations::hits_json(&hits),
            })?
        }
        MigrationsCommand::Show { id } => console::print(&migrations::show(catalogue(settings)?.get(id)?))?,
        MigrationsCommand::New { id } => write_new(
            &NewMigration::place(id, args.folders.first().map(AsRef::as_ref), &settings)?,
            &scaffold::start(id)?,
        )?,
        MigrationsCommand::Test { dir: None } => return test(&catalogue(settings)?.with_tests()?.migrations),
        MigrationsCommand::Test { dir: Some(folder) } => {
            let mut of_folder = Catalogue::default();
            of_folder.add_folder(&Disk, folder)?;
            return test(&of_folder.migrations);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn searched_text(words: &[String]) -> Result<String> {
    let text = match words {
        [dash] if dash == "-" => {
            let bytes = Limit::SOURCE.read_from(std::io::stdin(), 0).context("cannot read standard input")?;
            decode(&bytes).context("standard input")?.into_owned()
        }
        _ => words.join(" "),
    };
    ensure!(
        !text.trim().is_empty(),
        "there is no text to search for. Terraform prints errors to standard error, so pipe them with `2>&1 |`"
    );
    Ok(text)
}

/// Writes a new migration, and says what to do with it.
pub fn write_new(file: &NewMigration, text: &str) -> Result<()> {
    file.write(text)?;
    let folder = folder_of(&file.0).to_string_lossy();
    console::say(&format!(
        "Wrote {}. To test it, and to run it:\n  {}\n  {}\n",
        printable(&file.0.to_string_lossy()),
        command_line(&["migrations", "test", &folder]),
        command_line(&["plan", "--migrations", &folder]),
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
                    let detail = textwrap::indent(&detail, "     ");
                    format!("{} {id}: {name}\n{detail}\n", paint(RED.bold(), "FAIL"))
                }
            })?;
        }
    }
    console::print(&format!("\n{passed} passed, {failed} failed\n"))?;
    ensure!(passed + failed > 0, "there is no test to run");
    Ok(exit_code(failed > 0))
}
