//! `tfstate-fix apply`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::args::{ApplyArgs, CommitArgs, CommonArgs};
use super::console::Reporter;
use super::examine::Keep;
use super::find::Found;
use super::run::Run;
use super::settings::{Project, Settings};
use super::write::Writer;
use super::{console, saved_plan, verify};
use crate::backend::is_url;
use crate::base::count;
use crate::plan::SavedPlan;
use crate::report::{NotPatched, NotPatchedReason, Status};
use crate::sys;
use crate::sys::interrupt;
use crate::team::SettingsFile;

pub fn run(args: &ApplyArgs, team: SettingsFile) -> Result<ExitCode> {
    let plan = args.plan.as_deref().map(saved_plan::load).transpose()?;
    let mut folders = args.examine.choice.migrations.clone();
    if let Some(plan) = plan.as_ref().filter(|_| folders.is_empty()) {
        folders.extend(plan.migration_folders.iter().filter(|folder| folder.is_dir()).cloned());
    }
    let project = Project::load(team, &folders)?;
    let settings = match &plan {
        Some(plan) => saved_plan::settings(plan, &args.examine, &project)?,
        None => Settings::new(&args.examine, &project)?,
    };
    let settings = Settings { lock_timeout: args.commit.write.options.lock_timeout, ..settings };
    patch(&settings, plan.as_ref(), &args.commit, &args.examine.common, &project.team, &mut |_| Ok(()))
}

/// A last look at the examined states. An error stops every write.
pub type Inspect<'a> = &'a mut dyn FnMut(&Run) -> Result<()>;

/// Previews, asks and writes.
pub fn patch(
    settings: &Settings,
    plan: Option<&SavedPlan>,
    args: &CommitArgs,
    common: &CommonArgs,
    team: &SettingsFile,
    inspect: Inspect,
) -> Result<ExitCode> {
    let mut writer = Writer::new(&args.write.options, team, &settings.resolver)?;
    writer.output =
        args.output.as_deref().map(|path| if sys::is_standard_output(path) { Path::new("-") } else { path });
    let found = plan.map_or_else(|| settings.find_states(), |plan| saved_plan::find_states(plan, settings));
    check_destination(&found, writer.output)?;
    let keep = if writer.output.is_some() { Keep::All } else { Keep::Patched };
    let mut run = match plan {
        Some(plan) => saved_plan::replay(plan, settings, found, &writer.backups),
        None => Run::by_policy(settings, settings.policy(), found, keep),
    };
    if plan.is_some_and(|plan| plan.states.is_empty()) {
        console::say("The saved plan has nothing to patch.\n");
    }
    args.limit.into_iter().for_each(|limit| leave_beyond(limit.get(), &mut run));
    if let Err(error) = writer.check_each(&run.pending, &mut run.report).and_then(|()| inspect(&run)) {
        run.report.error.get_or_insert(format!("{error:#}"));
    }
    verify::each(&mut run);
    if plan.is_some() && run.report.has_errors() {
        run.report.error.get_or_insert(saved_plan::NOT_AS_REVIEWED.into());
    }

    let mut reporter = Reporter::new(common.format);
    reporter.stdout_is_taken = writer.output == Some(Path::new("-"));
    reporter.preview(&run.report)?;
    let planned = run.report.summary().planned;
    if run.report.error.is_none() && planned > 0 {
        let question =
            format!("Patch {} in {}?", count(planned, "finding"), count(run.pending.len(), "state"));
        run.report.error =
            console::approve(&question, args.write.auto_approve).err().map(|error| format!("{error:#}"));
    }
    interrupt::deferred(|| {
        writer.write_each(&mut run);
        reporter.conclude(&run.report)
    })?;
    Ok(run.exit_code(common.detailed_exitcode))
}

fn leave_beyond(limit: usize, run: &mut Run) {
    for pending in run.pending.drain(limit.min(run.pending.len())..) {
        let state = &mut run.report.states[pending.number];
        state.status = Status::Skipped;
        let planned = state.findings.iter_mut().filter(|finding| finding.left.is_none());
        planned.for_each(|finding| {
            finding.leave(NotPatched::new(
                NotPatchedReason::Declined,
                "its state is beyond --limit; run again to go on",
            ))
        });
    }
}

fn check_destination(found: &[Found], output: Option<&Path>) -> Result<()> {
    let mut sources = found.iter().flatten();
    let Some(output) = output else {
        return sources
            .filter(|source| source.is_stream())
            .try_for_each(|source| source.backend.check_writable());
    };
    ensure!(
        !is_url(output),
        "--output takes a file, and not a URL; leave it out to patch a remote state in place"
    );
    ensure!(found.len() == 1, "--output takes one state, and this run has {}", found.len());
    let metadata = sources.find_map(|source| source.file()?.metadata().ok()).zip(output.metadata().ok());
    let is_source = metadata.is_some_and(|(source, output)| sys::is_same_file(&source, &output));
    ensure!(
        !is_source,
        "--output names the state itself; leave it out to patch in place, with a lock and a backup"
    );
    Ok(())
}
