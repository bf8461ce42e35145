//! Which states a run takes, with what evidence, and how it reports.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use super::plan_flags::PlanFlags;
use super::{AccessArgs, StateSelection, WriteOptions};
use crate::backend::Place;
use crate::cli::console;
use crate::cli::format::Format;
use crate::cli::reporter::Reporter;
use crate::commands::repair::APPLY;
use crate::commands::{Replayable, Request, save_plan};
use crate::model::{Consent, Finding, Readiness, with_several_keys};
use crate::run::{
    ChangeSet, EvidenceFiles, GivenEvidence, Goal, Pipeline, Proposer, RunOptions, SettingsFile, StateRun,
};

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
    pub selection: StateSelection,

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
pub fn dry_run_goal(out: Option<&Path>) -> Result<Goal<'static>> {
    let Some(path) = out else { return Ok(Goal::Show) };
    match Place::parse(path) {
        Place::Standard => bail!("--out takes a file; the report has standard output"),
        Place::Url(_) => bail!("--out takes a file, and not a URL"),
        Place::Path(_) => Ok(Goal::Save),
    }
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
        consent: Consent,
    ) -> Result<RunOptions> {
        let plan_arguments = self.plans.arguments()?;
        let mut options = write.options(&self.access, settings)?;
        options.resolver.access.plan_arguments = plan_arguments;
        options.batch = self.selection.batch.get();
        Ok(RunOptions { evidence, verify: self.verify, consent, ..options })
    }

    /// Takes the proposals of a run through the rest of the pipeline, and saves them if `out` names a file.
    pub fn finish_or_save(
        &self,
        pipeline: &Pipeline,
        proposer: &dyn Replayable,
        changes: ChangeSet,
        out: Option<&Path>,
    ) -> Result<ExitCode> {
        let changes = pipeline.finish(proposer, changes, &mut Reporter::new(self.format, pipeline))?;
        if let Some(path) = out {
            save_plan(path, proposer, &changes, pipeline.options)?;
            if let Some((name, keys)) = with_several_keys(changes.input_uses()) {
                let per = keys.values().find_map(|input| input.per.as_deref()).unwrap_or_default();
                console::warn(&format!(
                    "this plan needs {name} for more than one {per}, so `apply` will need a map in a --var-file"
                ));
            }
            // A command that runs Terraform does so again, and its plan holds no variable of the configuration.
            let mut request = Request::of(APPLY).with("plan", [path.display()]);
            if changes.operation.runs_terraform
                && let Some(handle) = changes.states.iter().find_map(|state| state.handle.as_ref())
            {
                request = request.with_plan_flags(handle, pipeline.options);
            }
            let command = request.line();
            console::say(&format!("\nSaved the plan. To apply exactly this:\n  {command}\n"));
        }
        Ok(self.exit_code(&changes, pipeline.options))
    }

    /// Takes states through the whole pipeline.
    pub fn run(
        &self,
        pipeline: &Pipeline,
        proposer: &dyn Proposer,
        states: Vec<StateRun>,
    ) -> Result<ExitCode> {
        let changes = pipeline.run(proposer, states, &mut Reporter::new(self.format, pipeline))?;
        Ok(self.exit_code(&changes, pipeline.options))
    }

    /// The exit code: 1 after an error, or while `doctor` sees a plan fail. With `--detailed-exitcode`, 2 while a finding remains that the flags include.
    fn exit_code(&self, changes: &ChangeSet, options: &RunOptions) -> ExitCode {
        let has_remaining = |state: &StateRun| {
            let remains = |finding: &&Finding| finding.not_patched.is_some() || !state.is_written();
            state.proposal.findings.iter().filter(remains).any(|finding| options.consent.includes(finding))
                || state.proposal.readiness() == Some(Readiness::NeedsWork)
        };
        if changes.has_errors() || changes.states.iter().any(StateRun::has_failing_plan) {
            return ExitCode::FAILURE;
        }
        ExitCode::from(if self.detailed_exitcode && changes.states.iter().any(has_remaining) { 2 } else { 0 })
    }
}
