//! `tfstate-fix apply`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{CommitArgs, MigrateArgs, ValueSource, value};
use super::console::{self, Console};
use super::prompt;
use super::reporter::Reporter;
use crate::commands::edit::ValueArg;
use crate::commands::repair::Project;
use crate::commands::{ReplayProposer, SavedPlan};
use crate::model::Operation;
use crate::run::{Pipeline, Proposer, SettingsFile, StateRun};

/// The arguments of `apply`.
#[derive(Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    pub migrate: MigrateArgs,
    #[command(flatten)]
    pub commit: CommitArgs,
    /// Apply exactly what --out saved, or refuse; it names the states, so give no STATE
    #[arg(long, value_name = "FILE", help_heading = "Writing")]
    #[arg(conflicts_with_all = ["states", "states_from", "recursive", "workspace", "all_workspaces", "only", "skip", "target"])]
    #[arg(conflicts_with_all = ["include_suspected", "agree", "provider_version", "now"])]
    pub plan: Option<PathBuf>,
    /// The secret of a saved `set`, as `set` takes it: - for standard input [default: a hidden prompt]
    #[arg(
        long,
        value_name = "VALUE",
        requires = "plan",
        allow_hyphen_values = true,
        help_heading = "Writing"
    )]
    pub value: Option<String>,
    /// Take that secret from a file, or from standard input with -. Several lines are taken exactly
    #[arg(long, value_name = "FILE", requires = "plan", conflicts_with = "value", help_heading = "Writing")]
    pub value_file: Option<PathBuf>,
}

pub fn run(args: &ApplyArgs, settings: SettingsFile) -> Result<ExitCode> {
    let ApplyArgs { migrate, commit, .. } = args;
    if let Some(path) = &args.plan {
        return run_saved(&SavedPlan::read(path)?, args, settings);
    }
    let project = Project::load(settings, &migrate.choice.migrations)?;
    let proposer = migrate.proposer(&project, None)?;
    let pipeline = Pipeline {
        options: &migrate.options(&commit.write.options, &project, false)?,
        goal: commit.goal(),
        ui: &Console,
    };
    write(&pipeline, &proposer, migrate.common.find(&migrate.states, &pipeline)?, args)
}

fn run_saved(plan: &SavedPlan, args: &ApplyArgs, settings: SettingsFile) -> Result<ExitCode> {
    let ApplyArgs { migrate, commit, .. } = args;
    let mut folders = migrate.choice.migrations.clone();
    if folders.is_empty() {
        folders.extend(plan.migration_folders.iter().filter(|folder| folder.is_dir()).cloned());
    }
    let project = Project::load(settings, &folders)?;
    let evidence = plan.evidence(migrate.common.evidence_files())?;
    let options =
        migrate.common.options(&commit.write.options, &project.settings, evidence, plan.gathering())?;
    let value = saved_value(plan, args)?;
    let proposer = match &plan.command {
        Some(command) => ReplayProposer::of_edit(plan, command, value, &options)?,
        None => ReplayProposer::of_migrations(plan, migrate.proposer(&project, Some(plan.now))?, &options)?,
    };
    migrate.common.check_verify_arg(proposer.operation())?;
    let pipeline = Pipeline { options: &options, goal: commit.goal(), ui: &Console };
    let states = plan.find_states(&pipeline)?;
    if states.is_empty() {
        console::say("The saved plan has nothing to patch.\n");
    }
    write(&pipeline, &proposer, states, args)
}

/// The value of a saved `set`. A secret is not in the plan, so the user gives it again.
fn saved_value(plan: &SavedPlan, args: &ApplyArgs) -> Result<Option<ValueArg>> {
    let set = plan.command.as_ref().filter(|command| command.name == Operation::Set.name());
    let Some(command) = set.filter(|command| command.value.is_none()) else {
        ensure!(
            args.value.is_none() && args.value_file.is_none(),
            "this plan lacks no value, so it takes no --value or --value-file"
        );
        let saved = set.and_then(|command| Some((command.value.clone()?, command.json)));
        return saved
            .map(|(text, is_json)| value::parse(text, is_json).map(ValueArg::into_content))
            .transpose();
    };
    let (argument, file) = (args.value.as_deref(), args.value_file.as_deref());
    if plan.states.is_empty() {
        return Ok(None);
    }
    ensure!(
        argument.is_some() || file.is_some() || prompt::has_terminal(),
        "the plan sets a secret, which it does not hold. Give that again with --value-file FILE, or with \
         --value - on standard input"
    );
    let is_input_taken = plan.states.iter().any(|state| state.location == "-");
    Ok(Some(
        value::new_value(&ValueSource { argument, file, is_json: command.json, is_input_taken })?
            .0
            .into_content(),
    ))
}

fn write(
    pipeline: &Pipeline,
    proposer: &dyn Proposer,
    states: Vec<StateRun>,
    args: &ApplyArgs,
) -> Result<ExitCode> {
    let common = &args.migrate.common;
    let mut reporter = Reporter::new(common.format, pipeline.goal, args.commit.write.auto_approve);
    Ok(common.exit_code(&pipeline.run(proposer, states, &mut reporter)?, proposer))
}
