//! `tfstate-fix migrations list | show | test`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::args::{MigrationsArgs, MigrationsCommand, PlainFormat};
use super::console;
use super::settings::Project;
use crate::migration::{About, Catalogue, Migration};
use crate::report::{BOLD, GREEN, JSON_FORMAT_VERSION, RED, field, paint, pretty_json, wrap};
use crate::team::Team;
use crate::text::{printable, printable_lines};

pub fn run(args: &MigrationsArgs, team: Team) -> Result<ExitCode> {
    let mut catalogue = Catalogue::default();
    match &args.command {
        MigrationsCommand::Test { dir: Some(folder) } => catalogue.add_folder(folder)?,
        _ => catalogue = Project::load(team, &args.folders)?.catalogue,
    }
    let all: Vec<&About> = catalogue.migrations.iter().map(|migration| &migration.about).collect();
    console::print(&match &args.command {
        MigrationsCommand::Test { .. } => return test(&catalogue.migrations),
        MigrationsCommand::List { format: PlainFormat::Json } => {
            pretty_json(&json!({"format_version": JSON_FORMAT_VERSION, "migrations": all}))
        }
        MigrationsCommand::List { format: PlainFormat::Text } => all.into_iter().map(heading).collect(),
        MigrationsCommand::Show { id } => {
            let Migration { about, source, .. } = catalogue.get(id)?;
            let file = printable_lines(&source.text.replace('\t', "  "));
            format!(
                "{}\n{}\n# {}\n# sha256 {}\n{file}",
                heading(about),
                explanation(about),
                printable(&source.name),
                about.sha256
            )
        }
    })?;
    Ok(ExitCode::SUCCESS)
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

pub fn explanation(about: &About) -> String {
    let links = about.links.iter().map(|link| format!("    {}\n", printable(link)));
    field("Why", &about.why) + &links.collect::<String>()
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
