//! `plan --out` and `apply --plan`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::args::ExamineArgs;
use super::run::{Found, Keep, Run};
use super::settings::{Project, Settings};
use crate::apply::Store;
use crate::backend::{Source, Workspaces, discover};
use crate::evidence::ProviderVersion;
use crate::files::{Limit, write_private};
use crate::json::read_versioned;
use crate::migration::Revision;
use crate::plan::{Replay, SavedEdit, SavedPlan, SavedState};
use crate::report::{StateReport, Status, pretty_json};
use crate::state::Target;

fn is_plan(text: &str) -> bool {
    let top = crate::json::Node::parse(text).ok().and_then(crate::json::Node::members);
    top.is_some_and(|top| top.string("kind").is_some_and(|kind| kind == SavedPlan::KIND))
}

pub fn save(run: &Run, project: &Project, path: &Path) -> Result<()> {
    ensure!(!run.report.has_errors(), "no plan was saved, because of the errors above");
    let is_replaceable = || Limit::RECORD.read_text(path).is_ok_and(|text| text.is_empty() || is_plan(&text));
    ensure!(
        !path.exists() || (path.is_file() && is_replaceable()),
        "{} exists and is not a saved plan",
        path.display()
    );
    let settings = run.settings;
    let state = |(report, stamp): (&StateReport, &Option<_>)| {
        let edits: Vec<_> = report.planned().map(SavedEdit::from).collect();
        Some(SavedState {
            location: report.location.clone(),
            stamp: stamp.clone().filter(|_| !edits.is_empty())?,
            edits,
        })
    };
    // A variable that feeds a masked value is a secret, whatever its migration says.
    let masked =
        run.report.findings().filter(|finding| finding.changes.iter().any(|change| change.sensitive));
    let withheld: Vec<&str> =
        masked.flat_map(|finding| &finding.inputs).map(|input| input.name.as_str()).collect();
    let plan = SavedPlan {
        kind: SavedPlan::KIND.into(),
        format_version: SavedPlan::FORMAT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").into(),
        now: settings.now,
        migrations: run.report.migrations.iter().map(Revision::from).collect(),
        migration_folders: project.migration_folders.clone(),
        targets: settings.targets.iter().map(|target| target.text.clone()).collect(),
        provider_versions: settings
            .provider_versions
            .iter()
            .map(|v| format!("{}={}", v.provider, v.version))
            .collect(),
        variables: settings.inputs.without_secrets(&withheld),
        states: run.report.states.iter().zip(&run.stamps).filter_map(state).collect(),
    };
    let text = pretty_json(&serde_json::to_value(plan)?);
    write_private(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

pub fn load(path: &Path) -> Result<SavedPlan> {
    let not_ours = || format!("{} is not a plan that `tfstate-fix plan --out` saved", path.display());
    let bytes = Limit::RECORD.read(path)?;
    let text = crate::text::decode(&bytes).ok().filter(|text| is_plan(text)).with_context(not_ours)?;
    read_versioned(&text, SavedPlan::FORMAT_VERSION).with_context(|| format!("cannot use {}", path.display()))
}

/// The settings of the run that saved the plan, with today's secrets.
pub fn settings<'a>(plan: &SavedPlan, args: &'a ExamineArgs, project: &'a Project) -> Result<Settings<'a>> {
    plan.check_migrations(&project.catalogue)?;
    let mut settings = Settings::new(args, project, Some(plan.now))?;
    settings.migrations =
        plan.migrations.iter().filter_map(|saved| project.catalogue.get(&saved.id).ok()).collect();
    settings.targets = plan.targets.iter().map(|target| Target::new(target)).collect();
    settings.provider_versions =
        plan.provider_versions.iter().map(|text| ProviderVersion::parse(text)).collect::<Result<_>>()?;
    settings.inputs.fill_in(&plan.variables);
    Ok(settings)
}

pub fn find_states(plan: &SavedPlan) -> Vec<Found> {
    let find = |saved: &SavedState| {
        discover(Path::new(&saved.location), Workspaces::Current)?.pop().context("it names no state")
    };
    plan.states
        .iter()
        .map(|saved| find(saved).map_err(|error| Box::new(StateReport::failed(&saved.location, &error))))
        .collect()
}

/// Examines the plan's states. If any is not as it was reviewed, the run as a whole fails.
pub fn replay<'a>(
    plan: &SavedPlan,
    settings: &'a Settings,
    found: Vec<Found>,
    backup_dir: Option<&Path>,
) -> Run<'a> {
    let mut run = Run::new(settings, Keep::Stamped);
    let mut done = 0;
    for (saved, found) in plan.states.iter().zip(found) {
        let written = found.as_ref().ok().and_then(|source| written_by(saved, source, backup_dir));
        run.add(found, &mut Replay { saved, inputs: &settings.inputs });
        let number = run.report.states.len() - 1;
        let (report, stamp) = (&mut run.report.states[number], &run.stamps[number]);
        let Some(stamp) = stamp else { continue };
        let checked = match saved.stamp.difference(stamp) {
            None => saved.check_findings(&report.findings),
            // An earlier run of this plan got this far, so running it again finishes the job.
            Some(_) if written.as_ref() == Some(&stamp.sha256) => {
                done += 1;
                report.warnings.push(format!(
                    "already patched: its serial was {} and is now {}",
                    saved.stamp.serial, stamp.serial
                ));
                Ok(())
            }
            Some(difference) => {
                Err(anyhow!("the state has changed since the plan: {difference}. Plan again"))
            }
        };
        if let Err(error) = checked {
            report.fail(Status::Failed, &error);
        }
    }
    run.pending
        .retain(|pending| !pending.patch.is_empty() && run.report.states[pending.number].error.is_none());
    let checked = || {
        ensure!(
            !run.report.has_errors(),
            "the plan cannot be applied as it was reviewed, so nothing was written"
        );
        if done > 0 && done == plan.states.len() {
            bail!("the plan has been applied already, and its states have changed since it was saved");
        }
        settings.inputs.check_single_values(run.input_uses.iter())
    };
    run.report.error = checked().err().map(|error| format!("{error:#}"));
    run
}

/// The checksum of what our last write made of the reviewed state, if it made the reviewed edits.
fn written_by(saved: &SavedState, source: &Source, backup_dir: Option<&Path>) -> Option<String> {
    let last = Store::of(source, backup_dir).ok()?.journal().ok()?.entries.pop()?;
    let made = |edit: &SavedEdit| {
        last.record
            .patches
            .iter()
            .any(|patch| patch.migration.as_ref().is_some_and(|by| edit.is_at(&by.id, &patch.address)))
    };
    (last.before_sha256 == saved.stamp.sha256 && saved.edits.iter().all(made)).then_some(last.after_sha256)
}
