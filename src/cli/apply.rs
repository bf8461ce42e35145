//! `tfstate-fix apply`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::args::{CommitArgs, MigrateArgs, ValueSource, value};
use super::console::{self, Console};
use super::{Command, prompt};
use crate::commands::edit::lacks_value;
use crate::commands::repair::{APPLY, Project};
use crate::commands::{ReplayProposer, Replayable, Request, proposer_of, request_of};
use crate::history::SavedPlan;
use crate::model::Consent;
use crate::run::{Pipeline, SettingsFile};

pub const COMMAND: Command = Command {
    name: "apply",
    about: "Patch the known faults, after a diff and a backup",
    examples: &[
        "tfstate-fix apply prod/ --only aks-stale-start-date",
        "tfstate-fix apply s3://states/ --backend-config dynamodb_table=locks --limit 5",
        "tfstate-fix apply --plan reviewed.json -y",
        "terraform state pull | tfstate-fix apply - --output patched.tfstate -y",
    ],
    main_flags: &[
        "recursive",
        "workspace",
        "only",
        "target",
        "include-suspected",
        "var",
        "verify",
        "plan",
        "auto-approve",
    ],
    page: "repairing.md",
    arguments: ApplyArgs::augment_args,
    run: |call| run(&call.args()?, call.settings()?),
};

/// The arguments of `apply`.
#[derive(Args)]
struct ApplyArgs {
    #[command(flatten)]
    migrate: MigrateArgs,
    #[command(flatten)]
    commit: CommitArgs,
    /// Apply exactly what --out saved, or refuse; it names the states, so give no STATE
    #[arg(long, value_name = "FILE", help_heading = "Writing")]
    #[arg(conflicts_with_all = ["states", "states_from", "recursive", "workspace", "all_workspaces", "only", "skip", "target"])]
    #[arg(conflicts_with_all = ["include_suspected", "agree", "provider_version", "now"])]
    plan: Option<PathBuf>,
    /// The secret of a saved `set`, as `set` takes it: - for standard input [default: a hidden prompt]
    #[arg(long, value_name = "VALUE", requires = "plan", allow_hyphen_values = true)]
    #[arg(help_heading = "Writing")]
    value: Option<String>,
    /// Take that secret from a file, or from standard input with -. Several lines are taken exactly
    #[arg(long, value_name = "FILE", requires = "plan", conflicts_with = "value", help_heading = "Writing")]
    value_file: Option<PathBuf>,
}

fn run(args: &ApplyArgs, settings: SettingsFile) -> Result<ExitCode> {
    let ApplyArgs { migrate, commit, .. } = args;
    if let Some(path) = &args.plan {
        return run_saved(path, args, settings);
    }
    let project = Project::load(settings, &migrate.choice.migrations)?;
    let proposer = migrate.proposer(&project)?;
    let options = migrate.options(&commit.write.options, &proposer, commit.write.auto_approve)?;
    let pipeline = Pipeline { options: &options, goal: commit.goal(), ui: &Console };
    migrate.common.run(&pipeline, &proposer, migrate.common.selection.find_all(&migrate.states, &pipeline)?)
}

fn run_saved(path: &Path, args: &ApplyArgs, settings: SettingsFile) -> Result<ExitCode> {
    let (ApplyArgs { migrate, commit, .. }, plan) = (args, SavedPlan::read(path)?);
    let mut request = request_of(&plan.request).with_context(|| format!("cannot use {}", path.display()))?;
    let mut folders = migrate.choice.migrations.clone();
    if folders.is_empty() {
        folders.extend(plan.migration_folders.iter().filter(|folder| folder.is_dir()).cloned());
    }
    let project = Project::load(settings, &folders)?;
    let evidence = plan.evidence(migrate.common.evidence_files())?;
    let consent = Consent { writes: commit.write.auto_approve, ..Consent::default() };
    let options = migrate.common.options(&commit.write.options, &project.settings, evidence, consent)?;
    request.secret = secret_again(&request, &plan, args)?;
    let original: Box<dyn Replayable> = if request.operation == APPLY {
        Box::new(migrate.proposer(&project)?)
    } else {
        proposer_of(&request)?
    };
    let proposer = ReplayProposer::new(&plan, original, &options)?;
    let pipeline = Pipeline { options: &options, goal: commit.goal(), ui: &Console };
    let states = plan.find_states(&pipeline)?;
    if states.is_empty() {
        console::say("The saved plan has nothing to patch.\n");
    }
    migrate.common.run(&pipeline, &proposer, states)
}

/// The value of a saved `set` that was a secret. It is not in the plan, so the user gives it again.
fn secret_again(request: &Request, plan: &SavedPlan, args: &ApplyArgs) -> Result<Option<String>> {
    let (argument, file) = (args.value.as_deref(), args.value_file.as_deref());
    let is_given = argument.is_some() || file.is_some();
    if !lacks_value(request) {
        ensure!(!is_given, "this plan lacks no value, so it takes no --value or --value-file");
        return Ok(None);
    }
    // No state would get the value, so any will do.
    if plan.states.is_empty() {
        return Ok(Some("null".into()));
    }
    ensure!(
        is_given || prompt::has_terminal(),
        "the plan sets a secret, which it does not hold. Give that again with --value-file FILE"
    );
    let is_input_taken = plan.states.iter().any(|state| state.location == "-");
    let source =
        ValueSource { argument, file, is_json: request.has("json"), is_input_taken, is_sought: false };
    Ok(Some(value::new_value(&source)?.0))
}
