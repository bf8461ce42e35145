//! Which states a run takes, with what evidence, and how it reports.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};

use super::plan_flags::PlanFlags;
use super::selection::Selection;
use super::write::{AccessArgs, WriteOptions};
use crate::backend::Place;
use crate::model::{Finding, Operation};
use crate::run::{
    Batch, ChangeSet, EvidenceFiles, Gathering, GivenEvidence, Goal, Pipeline, Proposer, RunOptions,
    SettingsFile, Stage, StateRun,
};

/// Each is a thread.
const MAX_JOBS: usize = 256;

/// The forms of a report.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Diff,
    Markdown,
    Json,
    Sarif,
}

/// The flags that migrations and edits share.
#[derive(Args)]
pub struct CommonArgs {
    /// The root module of the state; a working directory is its own
    #[arg(long, value_name = "DIR", help_heading = "Evidence and inputs")]
    pub config_dir: Option<PathBuf>,
    /// A saved Terraform plan, or its JSON, for what the configuration cannot tell
    #[arg(long, value_name = "FILE", help_heading = "Evidence and inputs")]
    pub plan_json: Option<PathBuf>,
    /// The output of `terraform providers schema -json`, to mask secrets and check types
    #[arg(long, value_name = "FILE", help_heading = "Evidence and inputs")]
    pub schema_json: Option<PathBuf>,
    /// Prove the patch with real plans in the working directory, before anything is written
    #[arg(long, help_heading = "Evidence and inputs")]
    pub verify: bool,
    #[command(flatten)]
    pub plans: PlanFlags,
    #[command(flatten)]
    pub selection: Selection,
    /// How many states to work on at once
    #[arg(short, long, value_name = "N", default_value = "8", help_heading = "Many states")]
    pub jobs: NonZeroUsize,
    /// Start no more states once this many have failed or were locked
    #[arg(long, value_name = "N", help_heading = "Many states")]
    pub max_failures: Option<NonZeroUsize>,
    #[command(flatten)]
    pub access: AccessArgs,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t, help_heading = "Report")]
    pub format: Format,
    /// Exit with 2 while a confirmed finding remains, or a suspected one that is included
    #[arg(long, help_heading = "Report")]
    pub detailed_exitcode: bool,
    /// Also say which matches were ruled out, and why
    #[arg(short, long, help_heading = "Report")]
    pub verbose: bool,
}

/// The goal of a run that writes no state, and saves its plan if `--out` names a file.
pub fn dry_run_goal(out: Option<&Path>) -> Result<Goal<'_>> {
    let Some(path) = out else { return Ok(Goal::Show) };
    match Place::parse(path) {
        Place::Standard => bail!("--out takes a file; the report has standard output"),
        Place::Url(_) => bail!("--out takes a file, and not a URL"),
        Place::Path(_) => Ok(Goal::Save(path)),
    }
}

pub fn batch(jobs: NonZeroUsize, max_failures: Option<NonZeroUsize>) -> Batch {
    Batch { jobs: jobs.get().min(MAX_JOBS), failures_left: max_failures.map_or(usize::MAX, usize::from) }
}

impl CommonArgs {
    pub fn evidence_files(&self) -> EvidenceFiles {
        EvidenceFiles {
            config_dir: self.config_dir.clone(),
            plan_json: self.plan_json.clone(),
            schema_json: self.schema_json.clone(),
        }
    }

    pub fn options(
        &self,
        write: &WriteOptions,
        settings: &SettingsFile,
        evidence: GivenEvidence,
        gathering: Gathering,
    ) -> Result<RunOptions> {
        let plan_arguments = self.plans.arguments()?;
        if self.verify || gathering == Gathering::NeedsPlan || self.plans.has_plan_arg() {
            plan_arguments.check()?;
        }
        let mut options = write.options(&self.access, settings)?;
        options.resolver.access.plan_arguments = plan_arguments;
        Ok(RunOptions {
            batch: batch(self.jobs, self.max_failures),
            evidence,
            gathering,
            verify: self.verify,
            ..options
        })
    }

    /// Fails if `--verify-arg` is given to a command that has no use for it.
    pub fn check_verify_arg(&self, operation: Operation) -> Result<()> {
        ensure!(
            self.verify
                || !self.plans.has_plan_arg()
                || matches!(
                    operation,
                    Operation::Reimport | Operation::Run | Operation::Doctor | Operation::Adopt
                ),
            "--verify-arg needs --verify, and so does --plan-arg"
        );
        Ok(())
    }

    /// What `--verify` gathers. A saved plan is applied with the evidence of its files, and so is made with only that.
    pub fn gathering(&self, is_saved: bool) -> Gathering {
        if self.verify && !is_saved { Gathering::ForProof } else { Gathering::Nothing }
    }

    pub fn find(&self, states: &[PathBuf], pipeline: &Pipeline) -> Result<Vec<StateRun>> {
        self.selection.find(&self.selection.state_args(states)?, pipeline)
    }

    /// 1 after an error, or while `doctor` sees a plan fail. With `--detailed-exitcode`, 2 while a finding remains that the flags include.
    pub fn exit_code(&self, changes: &ChangeSet, proposer: &dyn Proposer) -> ExitCode {
        let is_included =
            |finding: &Finding| proposer.migrations().is_none_or(|all| all.policy().includes(finding));
        let has_remaining = |state: &StateRun| {
            let is_written = matches!(state.stage, Stage::Written(_));
            state
                .proposal
                .findings
                .iter()
                .any(|finding| (finding.not_patched.is_some() || !is_written) && is_included(finding))
        };
        if changes.has_errors() || changes.states.iter().any(StateRun::has_failing_plan) {
            ExitCode::FAILURE
        } else {
            ExitCode::from(if self.detailed_exitcode && changes.states.iter().any(has_remaining) {
                2
            } else {
                0
            })
        }
    }
}
