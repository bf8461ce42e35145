//! Setting Terraform up for the real plans of one state.

use anyhow::Result;

use super::RunOptions;
use crate::backend::{StateHandle, is_hosted, recorded};
use crate::base::printable;
use crate::proof::{PlanMaker, Progress};
use crate::run::Ui;
use crate::sys::interrupt::after_cleaning_up;
use crate::terraform::{PlanArguments, PlanRunner, Upstream, Workdir};

/// The [`Progress`] of the plans of one state.
struct StateProgress<'a> {
    ui: &'a dyn Ui,
    location: &'a str,
}

impl Progress for StateProgress<'_> {
    fn say(&self, line: &str) {
        self.ui.say(&printable(&format!("{}: {line}", self.location)));
    }

    fn show(&self, activity: Option<&str>) {
        self.ui.show_activity(activity);
    }
}

impl RunOptions {
    pub fn plan_arguments(&self) -> &PlanArguments {
        &self.resolver.access.plan_arguments
    }

    /// What makes the real plans of a state. `purpose` is what needs them, as messages name that.
    pub fn plan_maker<'a>(
        &self,
        purpose: &'static str,
        (handle, workdir): (&'a StateHandle, &'a Workdir),
        has_state: bool,
        ui: &'a dyn Ui,
    ) -> Result<PlanMaker<'a>> {
        self.plan_maker_reading(purpose, (handle, workdir), has_state, &Upstream::default(), ui)
    }

    /// The same, for plans that read the outputs of `upstream` in place of the stored ones.
    pub fn plan_maker_reading<'a>(
        &self,
        purpose: &'static str,
        (handle, workdir): (&'a StateHandle, &'a Workdir),
        has_state: bool,
        upstream: &Upstream,
        ui: &'a dyn Ui,
    ) -> Result<PlanMaker<'a>> {
        let program = self.program(handle, workdir);
        let is_terragrunt = program.is_terragrunt();
        let runner = after_cleaning_up(|| {
            PlanRunner::new(purpose, program, workdir, self.plan_arguments(), upstream)
        })?;
        let runner = if handle.is_encrypted { runner.encrypting()? } else { runner };
        // An environment is planned with a record of its own, which has nothing of the flags.
        let record =
            if workdir.environment.is_some() { None } else { recorded(runner.root_module()).ok().flatten() };
        let recorded = record.map(|backend| backend.config).unwrap_or_default();
        let is_hosted_unit = || is_terragrunt && is_hosted(runner.root_module());
        let obstacle = if handle.backend.remote_variables().is_some() || is_hosted_unit() {
            Some("it would start a run in HCP Terraform")
        } else if !upstream.is_empty() {
            Some("it would read the stored outputs of the other states")
        } else if !has_state {
            Some("it might create the state")
        } else if handle.arg.config.first_difference(&recorded).is_some() {
            Some("it would not have the settings of --backend-config")
        } else {
            None
        };
        Ok(PlanMaker::new(runner, obstacle, StateProgress { ui, location: &handle.location }))
    }
}
