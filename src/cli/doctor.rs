//! `tfstate-fix doctor`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::args::{CommitArgs, MigrateArgs, UpgradeArgs, read_input};
use super::console::Console;
use super::{Command, session};
use crate::base::{Limit, WORKSPACE_FOLDER};
use crate::commands::doctor::DoctorProposer;
use crate::commands::repair::Project;
use crate::migration::DoctorCheck;
use crate::run::{Goal, Pipeline, SettingsFile, has_configuration};
use crate::terraform::RunLog;

pub const COMMAND: Command = Command {
    name: "doctor",
    about: "Find why a plan fails or replaces something, and repair it\nIt writes only with --fix. It runs your own plan, without a lock, and tries each repair in a private copy of the directory. It exits with 1 while the plan fails.",
    examples: &[
        "tfstate-fix doctor prod/ --var-file prod/prod.tfvars",
        "tfstate-fix doctor prod/ --fix --include-suspected",
        "tfstate-fix doctor prod/ --log apply.log",
        "tfstate-fix doctor app/ data/",
        "tfstate-fix doctor prod/ --upgrade aws=6.46.0",
    ],
    main_flags: &[
        "fix",
        "log",
        "find-existing",
        "var-file",
        "var",
        "workspace",
        "include-suspected",
        "agree",
        "upgrade",
        "auto-approve",
    ],
    page: "doctor.md",
    arguments: DoctorArgs::augment_args,
    run: |call| run(&call.args()?, call.settings()?),
};

/// The arguments of `doctor`.
#[derive(Args)]
struct DoctorArgs {
    #[command(flatten)]
    migrate: MigrateArgs,
    /// Write the patch that the plans have proven, after a confirmation and a backup
    #[arg(long, help_heading = "Writing")]
    fix: bool,
    /// Also read what a failed or killed plan or apply has printed, as text or JSON. - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "upgrade")]
    log: Option<PathBuf>,
    /// Try to import each object that the plan would create
    #[arg(long, conflicts_with = "upgrade")]
    find_existing: bool,
    #[command(flatten)]
    commit: CommitArgs,
    #[command(flatten)]
    upgrade: UpgradeArgs,
}

fn run(
    DoctorArgs { migrate: args, fix, log, find_existing, commit, upgrade }: &DoctorArgs,
    settings: SettingsFile,
) -> Result<ExitCode> {
    let common = &args.common;
    let is_unattended = commit.write.auto_approve || commit.output.is_some() || commit.limit.is_some();
    if !upgrade.upgrade.is_empty() {
        ensure!(
            !fix && !is_unattended,
            "--upgrade only forecasts, so it takes no --fix, -y, --output or --limit. A patch for a version that is not \
             installed could break today's plan. Install the version, and then run `tfstate-fix doctor --fix`"
        );
        return upgrade.forecast(args, &commit.write.options, settings, true);
    }
    ensure!(
        *fix || !is_unattended,
        "doctor writes nothing without --fix, so add that, or leave out -y, --output and --limit"
    );
    let project = Project::load(settings, &args.choice.migrations)?;
    let migrations = &args.proposer(&project)?;
    let mut options = args.options(&commit.write.options, migrations, commit.write.auto_approve)?;
    options.result_flags = commit.result_flags();
    let mut proposer = DoctorProposer::new(migrations);
    let read = |path: &PathBuf| {
        let name = path.to_string_lossy().into_owned();
        let log = RunLog::parse(&read_input(path, Limit::LOG)?).with_context(|| format!("--log {name}"))?;
        anyhow::Ok((name, log))
    };
    (proposer.log, proposer.finds_existing) = (log.as_ref().map(read).transpose()?, *find_existing);
    let imports = migrations.checks.of_doctor.contains(&DoctorCheck::ExistingObject);
    ensure!(
        imports || !find_existing,
        "--find-existing runs the check existing-object, which --only or --skip leaves out"
    );
    let asks = !is_unattended && session::is_possible(common);
    let goal = if *fix || asks { commit.goal() } else { Goal::Show };
    let pipeline = Pipeline { options: &options, goal, ui: &Console };

    let mut named = common.selection.state_args(&args.states)?;
    // Of several directories, one may be the new half of a split. A single one may have lost its state.
    proposer.is_split = named.len() > 1 && !common.selection.recursive;
    let may_lack_state = |folder: &Path| {
        // Otherwise the user has more likely forgotten to name a workspace.
        let is_meant =
            proposer.is_split || *find_existing || log.is_some() || !folder.join(WORKSPACE_FOLDER).exists();
        is_meant && has_configuration(folder) && !common.selection.recursive
    };
    for arg in &mut named {
        arg.may_be_new = arg.place.folder().is_some_and(may_lack_state);
    }
    // Without --fix, a search takes every workspace. A session then asks about each finding.
    let goal = if common.selection.recursive && !fix { Goal::Show } else { pipeline.goal };
    let states = common.selection.find(&named, &Pipeline { goal, ..pipeline })?;
    if asks {
        return session::go_through(&pipeline, &proposer, states);
    }
    common.run(&pipeline, &proposer, states)
}
