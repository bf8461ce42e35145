//! `tfstate-fix doctor`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{CommitArgs, MigrateArgs};
use super::console::Console;
use super::session;
use crate::commands::doctor::DoctorProposer;
use crate::commands::repair::Project;
use crate::run::{Goal, Pipeline, SettingsFile, has_configuration};

/// The arguments of `doctor`.
#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    pub migrate: MigrateArgs,
    /// Write the patch that the plans have proven, after a confirmation and a backup
    #[arg(long, help_heading = "Writing")]
    pub fix: bool,
    #[command(flatten)]
    pub commit: CommitArgs,
}

pub fn run(
    DoctorArgs { migrate: args, fix, commit }: &DoctorArgs,
    settings: SettingsFile,
) -> Result<ExitCode> {
    let (common, is_unattended) =
        (&args.common, commit.write.auto_approve || commit.output.is_some() || commit.limit.is_some());
    ensure!(
        *fix || !is_unattended,
        "doctor writes nothing without --fix, so add that, or leave out -y, --output and --limit"
    );
    let project = Project::load(settings, &args.choice.migrations)?;
    let migrations = &args.proposer(&project)?;
    let options = args.options(&commit.write.options, migrations, commit.write.auto_approve)?;
    let (proposer, asks) = (DoctorProposer { migrations }, !is_unattended && session::is_possible(common));
    let pipeline = Pipeline {
        options: &options,
        goal: if *fix || asks { commit.goal() } else { Goal::Show },
        ui: &Console,
    };

    let mut named = common.selection.state_args(&args.states)?;
    // Of several directories, one may be the new half of a split.
    let is_one_of_several = named.len() > 1 && !common.selection.recursive;
    for arg in &mut named {
        arg.may_be_new = is_one_of_several && arg.place.folder().is_some_and(has_configuration);
    }
    // Without --fix, a search takes every workspace. A session then asks about each finding.
    let goal = if common.selection.recursive && !fix { Goal::Show } else { pipeline.goal };
    let states = common.selection.find(&named, &Pipeline { goal, ..pipeline })?;
    if asks {
        return session::go_through(&pipeline, &proposer, states);
    }
    common.run(&pipeline, &proposer, states)
}
