//! What the editing commands share.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{CommitArgs, CommonArgs, dry_run_goal};
use crate::cli::console::{self, Console};
use crate::cli::exit_code;
use crate::cli::format::Format;
use crate::cli::reporter::Reporter;
use crate::commands::refactor::ActionProposer;
use crate::commands::{Replayable, Request, proposer_of};
use crate::model::Consent;
use crate::report::{Report, blocks};
use crate::run::{ChangeSet, GivenEvidence, Goal, Pipeline, RunOptions, SettingsFile, StateRun};

/// The flags that every edit takes.
#[derive(Args)]
pub struct EditArgs {
    /// The state to edit: a file, a working directory, - or a URL [default: .]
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
    pub fn options(&self, settings: &SettingsFile) -> Result<RunOptions> {
        let EditArgs { common, commit, .. } = self;
        let evidence = GivenEvidence::read(common.evidence_files(), Vec::new())?;
        let consent = Consent { writes: commit.write.auto_approve, ..Consent::default() };
        let mut result_flags = commit.result_flags();
        result_flags.extend(self.out.iter().map(|path| format!("--out={}", path.display())));
        Ok(RunOptions { result_flags, ..common.options(&commit.write.options, settings, evidence, consent)? })
    }

    pub fn pipeline<'a>(&'a self, options: &'a RunOptions) -> Result<Pipeline<'a>> {
        let is_dry_run = self.dry_run || self.out.is_some();
        let goal = if is_dry_run { dry_run_goal(self.out.as_deref())? } else { self.commit.goal() };
        Ok(Pipeline { options, goal, ui: &Console })
    }

    /// Takes an edit through the pipeline.
    pub fn run(&self, request: &Request, settings: &SettingsFile) -> Result<ExitCode> {
        self.run_checked(request, settings, |_| Ok(()))
    }

    /// The same, where `check` is a last look at the proposals. Its error stops every write.
    pub fn run_checked(
        &self,
        request: &Request,
        settings: &SettingsFile,
        check: impl FnOnce(&ChangeSet) -> Result<()>,
    ) -> Result<ExitCode> {
        let (proposer, options) = (proposer_of(request)?, self.options(settings)?);
        let pipeline = self.pipeline(&options)?;
        let states = self.common.selection.find_all(&self.states, &pipeline)?;
        let mut changes = pipeline.propose_and_check(&*proposer, states)?;
        let checked = check(&changes);
        changes.stop_on(checked);
        self.common.finish_or_save(&pipeline, &*proposer, changes, self.out.as_deref())
    }

    /// Takes an edit through the pipeline, on states that the command has found itself.
    pub fn run_on(
        &self,
        pipeline: &Pipeline,
        proposer: &dyn Replayable,
        states: Vec<StateRun>,
    ) -> Result<ExitCode> {
        let changes = pipeline.propose_and_check(proposer, states)?;
        self.common.finish_or_save(pipeline, proposer, changes, self.out.as_deref())
    }

    /// Prints the blocks that do the same as an action.
    pub fn print_blocks(&self, request: &Request, settings: &SettingsFile) -> Result<ExitCode> {
        let (mut proposer, options) = (ActionProposer::of(request)?, self.options(settings)?);
        proposer.prints_blocks = true;
        let pipeline = Pipeline { options: &options, goal: Goal::Show, ui: &Console };
        let states = self.common.selection.find_all(&self.states, &pipeline)?;
        let changes = pipeline.propose_and_check(&proposer, states)?;
        Reporter::new(Format::Text, &pipeline).problems(&Report::from(&changes));
        if changes.error.is_none() {
            console::print(&blocks::render(&changes))?;
        }
        Ok(exit_code(changes.has_errors()))
    }
}
