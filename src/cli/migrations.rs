//! `tfstate-fix migrations list | show | new | test`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::args::{MigrationsArgs, MigrationsCommand, PlainFormat};
use super::console;
use super::new_migration::NewMigration;
use super::settings::Project;
use crate::authoring::scaffold;
use crate::base::{printable, printable_lines};
use crate::migration::{About, Catalogue, Migration};
use crate::report::{BOLD, GREEN, JSON_FORMAT_VERSION, RED, field, paint, pretty_json, wrap};
use crate::sys::Disk;
use crate::team::SettingsFile;

pub fn run(args: &MigrationsArgs, team: SettingsFile) -> Result<ExitCode> {
    let catalogue = |team| Project::load(team, &args.folders).map(|project| project.catalogue);
    match &args.command {
        MigrationsCommand::List { format } => console::print(&list(&catalogue(team)?, *format))?,
        MigrationsCommand::Show { id } => console::print(&show(catalogue(team)?.get(id)?))?,
        MigrationsCommand::New { id } => {
            NewMigration::place(id, args.folders.first().map(AsRef::as_ref), &team)?
                .write(&scaffold::start(id)?)?
        }
        MigrationsCommand::Test { dir: None } => return test(&catalogue(team)?.migrations),
        MigrationsCommand::Test { dir: Some(folder) } => {
            let mut own = Catalogue::default();
            own.add_folder(&Disk, folder)?;
            return test(&own.migrations);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(catalogue: &Catalogue, format: PlainFormat) -> String {
    let all: Vec<&About> = catalogue.migrations.iter().map(|migration| &migration.about).collect();
    match format {
        PlainFormat::Json => pretty_json(&json!({"format_version": JSON_FORMAT_VERSION, "migrations": all})),
        PlainFormat::Text => all.into_iter().map(heading).collect(),
    }
}

fn show(migration: &Migration) -> String {
    let Migration { about, source, .. } = migration;
    format!(
        "{}\n{}\n# {}\n# sha256 {}\n{}",
        heading(about),
        explanation(migration),
        printable(&source.name),
        about.sha256,
        printable_lines(&source.text.replace('\t', "  "))
    )
}

fn heading(about: &About) -> String {
    format!(
        "{} (revision {}, {})\n{}",
        paint(BOLD, &about.id),
        about.revision,
        about.effect.name(),
        wrap("    ", &about.summary)
    )
}

pub fn explanation(Migration { about, caution, proven, .. }: &Migration) -> String {
    let mut out = field("Why", &about.why);
    out.extend(caution.iter().map(|caution| field("Caution", caution)));
    out.extend(proven.iter().map(|proven| field("Proven", proven)));
    out.extend(about.links.iter().map(|link| format!("    {}\n", printable(link))));
    out
}

fn test(migrations: &[Migration]) -> Result<ExitCode> {
    let (mut passed, mut failed) = (0, 0);
    for migration in migrations {
        let id = &migration.about.id;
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
