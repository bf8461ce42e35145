//! `plan --out` and `apply --plan`.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::args::ExamineArgs;
use super::examine::{Keep, Pending};
use super::find::Found;
use super::run::Run;
use super::settings::{Project, Settings};
use super::{console, find};
use crate::backend::{StateArg, StateHandle, Workspaces};
use crate::base::{Limit, decode};
use crate::evidence::{EvidenceFiles, ProviderVersion};
use crate::history::{BackupPlace, History};
use crate::migration::Revision;
use crate::plan::{Replay, SavedEdit, SavedPlan, SavedState, with_several_keys};
use crate::report::{Report, Status, pretty_json};
use crate::state::AddressPattern;
use crate::sys;
use crate::sys::write_private;

pub const NOT_AS_REVIEWED: &str = "the plan cannot be applied as it was reviewed, so nothing was written";

fn is_plan(text: &str) -> bool {
    let top = crate::json::Node::parse(text).ok().and_then(crate::json::Node::members);
    top.is_some_and(|top| top.string("kind").is_some_and(|kind| kind == SavedPlan::KIND))
}

pub fn save(run: &Run, project: &Project, path: &Path) -> Result<()> {
    // As in a write, one unreadable state does not hold up the rest.
    let has_read_any = run.report.states.iter().any(|state| state.error.is_none());
    ensure!(run.report.error.is_none() && has_read_any, "no plan was saved, because of the errors above");
    let is_replaceable =
        || sys::read_text(path, Limit::RECORD).is_ok_and(|text| text.is_empty() || is_plan(&text));
    ensure!(
        !path.exists() || (path.is_file() && is_replaceable()),
        "{} exists and is not a saved plan",
        path.display()
    );
    let settings = run.settings;
    let state = |pending: &Pending| {
        let edits: Vec<_> = run.report.states[pending.number].planned().map(SavedEdit::from).collect();
        let (location, reference) = (pending.source.location.clone(), Some(pending.reference()));
        (!edits.is_empty()).then(|| SavedState {
            location,
            reference,
            workdir: pending.source.workdir.clone(),
            stamp: pending.stamp.clone(),
            edits,
        })
    };
    if let Some((name, keys)) = with_several_keys(run.input_uses.iter()) {
        let per = keys.values().find_map(|input| input.per.as_deref()).unwrap_or_default();
        console::warn(&format!(
            "this plan needs {name} for more than one {per}, so `apply` will need a map in a --var-file"
        ));
    }
    let plan = SavedPlan {
        kind: SavedPlan::KIND.into(),
        format_version: SavedPlan::FORMAT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").into(),
        now: settings.now,
        migrations: run.report.migrations.iter().map(Revision::from).collect(),
        migration_folders: project.migration_folders.clone(),
        targets: settings.targets.iter().map(|target| target.text.clone()).collect(),
        evidence: settings.evidence.files.clone(),
        provider_versions: settings
            .evidence
            .provider_versions
            .iter()
            .map(|v| format!("{}={}", v.provider, v.version))
            .collect(),
        variables: settings.inputs.without_secrets(&needed_variables(&run.report)),
        states: run.pending.iter().filter_map(state).collect(),
    };
    let text = pretty_json(&serde_json::to_value(plan)?);
    write_private(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}

/// The variables that the planned findings use. One that feeds a masked value is a secret, whatever its migration says.
fn needed_variables(report: &Report) -> Vec<&str> {
    let masked = report.findings().filter(|finding| finding.changes.iter().any(|change| change.sensitive));
    let withheld: Vec<&String> =
        masked.flat_map(|finding| &finding.inputs).map(|input| &input.name).collect();
    let used = report.states.iter().flat_map(|state| state.planned()).flat_map(|finding| &finding.inputs);
    used.map(|input| &input.name).filter(|name| !withheld.contains(name)).map(String::as_str).collect()
}

pub fn load(path: &Path) -> Result<SavedPlan> {
    let not_ours = || format!("{} is not a plan that `tfstate-fix plan --out` saved", path.display());
    let bytes = sys::read(path, Limit::RECORD)?;
    let text = decode(&bytes).ok().filter(|text| is_plan(text)).with_context(not_ours)?;
    SavedPlan::parse(&text).with_context(|| format!("cannot use {}", path.display()))
}

/// The settings of the run that saved the plan, with today's secrets.
pub fn settings<'a>(plan: &SavedPlan, args: &'a ExamineArgs, project: &'a Project) -> Result<Settings<'a>> {
    plan.check_migrations(&project.catalogue)?;
    let (given, saved) = (args.common.evidence.clone(), plan.evidence.clone());
    let files = EvidenceFiles {
        config_dir: given.config_dir.or(saved.config_dir),
        plan_json: given.plan_json.or(saved.plan_json),
        schema_json: given.schema_json.or(saved.schema_json),
    };
    let mut settings = Settings::as_of(args, project, plan.now, files)?;
    settings.migrations =
        plan.migrations.iter().filter_map(|saved| project.catalogue.get(&saved.id).ok()).collect();
    let edits = plan.states.iter().flat_map(|state| &state.edits);
    settings.named = BTreeSet::from_iter(edits.map(|edit| edit.migration.clone())).into_iter().collect();
    settings.targets = plan.targets.iter().map(|target| AddressPattern::new(target)).collect();
    settings.evidence.provider_versions =
        plan.provider_versions.iter().map(|text| ProviderVersion::parse(text)).collect::<Result<_>>()?;
    settings.inputs.fill_in(&plan.variables);
    Ok(settings)
}

pub fn find_states(plan: &SavedPlan, settings: &Settings) -> Vec<Found> {
    let reference = |saved: &SavedState| {
        let mut reference = saved.reference.clone().unwrap_or_else(|| StateArg::to(&saved.location));
        reference.config.extend(&settings.resolver.access.config);
        reference
    };
    let mut found = find::find_states(
        &settings.resolver,
        &Vec::from_iter(plan.states.iter().map(reference)),
        Workspaces::One,
        settings.batch.jobs,
    );
    // A local state is saved as its file, which does not lead to its configuration.
    let workdirs: HashMap<_, _> = plan.states.iter().map(|saved| (&saved.location, &saved.workdir)).collect();
    for source in found.iter_mut().flatten().filter(|source| source.workdir.is_none()) {
        source.workdir = workdirs.get(&source.location).and_then(|workdir| (*workdir).clone());
    }
    found
}

/// Examines the plan's states. If any is not as it was reviewed, the run as a whole fails.
pub fn replay<'a>(
    plan: &SavedPlan,
    settings: &'a Settings,
    found: Vec<Found>,
    backups: &BackupPlace,
) -> Run<'a> {
    let by_location: HashMap<&str, &SavedState> =
        plan.states.iter().map(|saved| (saved.location.as_str(), saved)).collect();
    let mut run = Run::in_parallel(settings, found, Keep::All, |location| {
        Replay::new(by_location.get(location).copied(), &settings.inputs)
    });
    let mut done = 0;
    for Pending { number, source, stamp, .. } in &run.pending {
        let report = &mut run.report.states[*number];
        let saved = by_location
            .get(source.location.as_str())
            .context("the plan was made for a state in another place. Plan again");
        let checked = saved.and_then(|saved| match saved.stamp.difference(stamp) {
            None => saved.check_findings(&report.findings),
            // An earlier run of this plan got this far, so running it again finishes the job.
            Some(_) if written_by(saved, source, backups).as_ref() == Some(&stamp.sha256) => {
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
        });
        if let Err(error) = checked {
            report.fail(Status::Failed, &error);
        }
    }
    let is_complete = run.pending.len() == plan.states.len();
    run.pending
        .retain(|pending| !pending.patch.is_empty() && run.report.states[pending.number].error.is_none());
    let checked = || {
        ensure!(is_complete && !run.report.has_errors(), NOT_AS_REVIEWED);
        if done > 0 && done == plan.states.len() {
            bail!("the plan has been applied already, and its states have changed since it was saved");
        }
        settings.inputs.check_single_values(run.input_uses.iter())
    };
    run.report.error = checked().err().map(|error| format!("{error:#}"));
    run
}

/// The checksum of what our last write made of the reviewed state, if it made the reviewed edits.
fn written_by(saved: &SavedState, source: &StateHandle, backups: &BackupPlace) -> Option<String> {
    let last = History::of(source, backups).ok()?.journal().ok()?.entries.pop()?;
    let made = |edit: &SavedEdit| {
        last.record
            .patches
            .iter()
            .any(|patch| patch.migration.as_ref().is_some_and(|by| edit.is_at(&by.id, &patch.address)))
    };
    (last.before_sha256 == saved.stamp.sha256 && saved.edits.iter().all(made)).then_some(last.after_sha256)
}
