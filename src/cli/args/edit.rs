//! What the editing commands share.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::common::{CommonArgs, Format, dry_run_goal};
use super::write::CommitArgs;
use crate::cli::console::{self, Console};
use crate::cli::reporter::Reporter;
use crate::commands::refactor::{Action, ActionProposer};
use crate::model::Operation;
use crate::report::{Report, blocks};
use crate::run::{ChangeSet, Gathering, GivenEvidence, Goal, Pipeline, Proposer, RunOptions, SettingsFile};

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
    /// `retypes` says that it is an action which needs the schemas.
    pub fn options(
        &self,
        operation: Operation,
        retypes: bool,
        settings: &SettingsFile,
    ) -> Result<RunOptions> {
        let EditArgs { common, commit, .. } = self;
        common.check_verify_arg(operation)?;
        let gathering = match operation {
            Operation::Adopt if common.plan_json.is_none() => Gathering::NeedsPlan,
            _ if retypes => Gathering::Schemas,
            _ if operation.is_action() => Gathering::Nothing,
            _ => common.gathering(self.out.is_some()),
        };
        common.options(
            &commit.write.options,
            settings,
            GivenEvidence::read(common.evidence_files(), Vec::new())?,
            gathering,
        )
    }

    pub fn pipeline<'a>(&'a self, options: &'a RunOptions) -> Result<Pipeline<'a>> {
        let goal = if self.dry_run || self.out.is_some() {
            dry_run_goal(self.out.as_deref())?
        } else {
            self.commit.goal()
        };
        Ok(Pipeline { options, goal, ui: &Console })
    }

    /// Takes an edit through the pipeline. `check` is a last look at the planned edit, and its error stops every write.
    pub fn run(
        &self,
        proposer: &dyn Proposer,
        settings: &SettingsFile,
        check: impl FnOnce(&ChangeSet) -> Result<()>,
    ) -> Result<ExitCode> {
        let options = self.options(proposer.operation(), proposer.needs_schemas(), settings)?;
        let pipeline = self.pipeline(&options)?;
        let mut changes = pipeline.propose_and_check(proposer, self.common.find(&self.states, &pipeline)?)?;
        let checked = check(&changes);
        changes.stop_on(checked);
        self.finish(&pipeline, proposer, changes)
    }

    /// Takes a planned edit through the rest of the pipeline.
    pub fn finish(
        &self,
        pipeline: &Pipeline,
        proposer: &dyn Proposer,
        changes: ChangeSet,
    ) -> Result<ExitCode> {
        let mut reporter = Reporter::new(self.common.format, pipeline.goal, self.commit.write.auto_approve);
        Ok(self.common.exit_code(&pipeline.finish(proposer, changes, &mut reporter)?, proposer))
    }

    /// Carries out one action on each state or, with `prints_blocks`, prints the blocks that do the same.
    pub fn run_action(
        &self,
        action: Action,
        prints_blocks: bool,
        settings: &SettingsFile,
    ) -> Result<ExitCode> {
        let mut proposer = ActionProposer::new(action.operation(), vec![action.into()]);
        if !prints_blocks {
            return self.run(&proposer, settings, |_| Ok(()));
        }
        proposer.prints_blocks = true;
        let options = self.options(proposer.operation(), false, settings)?;
        let pipeline = Pipeline { options: &options, goal: Goal::Show, ui: &Console };
        let changes = pipeline.propose_and_check(&proposer, self.common.find(&self.states, &pipeline)?)?;
        Reporter::new(Format::Text, pipeline.goal, false).problems(&Report::from(&changes));
        if changes.error.is_none() {
            console::print(&blocks::render(&changes))?;
        }
        Ok(if changes.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
