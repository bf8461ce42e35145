//! `tfstate-fix apply`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::args::ApplyArgs;
use super::console::{self, Reporter};
use super::run::{Found, Keep, Run, find_states};
use super::saved_plan;
use super::settings::{Project, Settings};
use super::write::Writer;
use crate::interrupt;
use crate::team::Team;
use crate::text::count;

pub fn run(args: &ApplyArgs, team: Team) -> Result<ExitCode> {
    let plan = args.plan.as_deref().map(saved_plan::load).transpose()?;
    let mut folders = args.examine.migrations.clone();
    if let Some(plan) = plan.as_ref().filter(|_| folders.is_empty()) {
        folders.extend(plan.migration_folders.iter().filter(|folder| folder.is_dir()).cloned());
    }
    let project = Project::load(team, &folders)?;
    let settings = match &plan {
        Some(plan) => saved_plan::settings(plan, &args.examine, &project)?,
        None => Settings::new(&args.examine, &project, args.examine.now)?,
    };
    let found = plan
        .as_ref()
        .map_or_else(|| find_states(&settings.states, settings.workspaces), saved_plan::find_states);
    let mut writer = Writer::new(&args.write.options, &project.team);
    writer.output = args.output.as_deref();
    check_destination(&found, writer.output)?;
    let mut run = match &plan {
        Some(plan) => saved_plan::replay(plan, &settings, found, writer.backup_dir),
        None => Run::by_policy(
            &settings,
            settings.policy(),
            found,
            if writer.output.is_some() { Keep::All } else { Keep::Patched },
        ),
    };
    if plan.is_some_and(|plan| plan.states.is_empty()) {
        console::say("The saved plan has nothing to patch.\n");
    }

    let mut reporter = Reporter::new(args.examine.format);
    reporter.stdout_is_taken =
        writer.output.is_some_and(|path| path == Path::new("-") || path == Path::new("/dev/stdout"));
    reporter.preview(&run.report)?;
    let planned = run.report.summary().planned;
    if run.report.error.is_none() && planned > 0 {
        let question =
            format!("Patch {} in {}?", count(planned, "finding"), count(run.pending.len(), "state"));
        run.report.error =
            console::approve(&question, args.write.auto_approve).err().map(|error| format!("{error:#}"));
    }
    interrupt::deferred(|| {
        writer.write_each(&run.pending, &mut run.report);
        reporter.conclude(&run.report)
    })?;
    Ok(run.exit_code(args.examine.detailed_exitcode))
}

fn check_destination(found: &[Found], output: Option<&Path>) -> Result<()> {
    let mut backends = found.iter().flatten().map(|source| &source.backend);
    let Some(output) = output else {
        let hint = "give --output FILE, or --output -";
        ensure!(
            backends.all(|backend| backend.is_writable()),
            "a state from a pipe cannot be written back; {hint}"
        );
        return Ok(());
    };
    ensure!(found.len() == 1, "--output takes one state, and this run has {}", found.len());
    let metadata = backends.find_map(|backend| backend.file()?.metadata().ok()).zip(output.metadata().ok());
    let is_source = metadata.is_some_and(|(source, output)| crate::unix::is_same_file(&source, &output));
    ensure!(
        !is_source,
        "--output names the state itself; leave it out to patch in place, with a lock and a backup"
    );
    Ok(())
}
