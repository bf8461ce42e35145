//! What the editing commands share.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{CommitArgs, CommonArgs, dry_run_goal};
use crate::cli::console::Console;
use crate::cli::reporter::Reporter;
use crate::run::{EditPlanner, GivenEvidence, Pipeline, SettingsFile};

/// The flags that every edit takes.
#[derive(Args)]
pub struct EditArgs {
    /// A file, a working directory, - or a URL, as for `apply` [default: .]
    #[arg(long = "state", value_name = "STATE")]
    pub states: Vec<PathBuf>,
    /// Show the diff, and write no state
    #[arg(long, conflicts_with_all = ["auto_approve", "output"])]
    pub dry_run: bool,
    #[command(flatten)]
    pub common: CommonArgs,
    #[command(flatten)]
    pub commit: CommitArgs,
    /// Write no state, and save the edit as a plan, without any secret, for `apply --plan`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["auto_approve", "output", "limit"], help_heading = "Report")]
    pub out: Option<PathBuf>,
}

impl EditArgs {
    /// Takes an edit through the pipeline. `check` is a last look at the planned edit, and its error stops every write.
    pub fn run(
        &self,
        planner: &EditPlanner,
        settings: &SettingsFile,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<ExitCode> {
        let EditArgs { common, commit, .. } = self;
        let goal = if self.dry_run || self.out.is_some() {
            dry_run_goal(self.out.as_deref())?
        } else {
            commit.goal()
        };
        let options = common.options(
            &commit.write.options,
            settings,
            GivenEvidence::read(common.evidence_files(), Vec::new())?,
        )?;
        let pipeline = Pipeline { options: &options, goal, ui: &Console };
        let mut changes = pipeline.plan_and_check(planner, common.find(&self.states, &pipeline)?)?;
        changes.stop_on(check());
        let mut reporter = Reporter::new(common.format, goal, commit.write.auto_approve);
        Ok(common.exit_code(&pipeline.finish(planner, changes, &mut reporter)?, planner))
    }
}
