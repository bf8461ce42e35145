//! Running the user's `terraform plan`, `show` and `import`.

use std::fmt;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Result, bail};
use semver::Version;

use super::arguments::{pass_in_environment, variable_flags};
use super::copy::DirectoryCopy;
use super::flags::is_flag;
use super::{Activity, FailedPlan, PlanError, PlanRunner};
use crate::address::InstanceAddress;
use crate::base::some_of;
use crate::sys::process;
use crate::sys::process::{Asked, Stop, Stopped};

/// Where a plan is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PlanSite {
    /// In the user's directory, of the state that its backend has.
    Real,
    /// In the private copy, of any state.
    Copy,
    /// In the same copy under another absolute path.
    MovedCopy,
}

/// What came of one `plan`. All of it may hold secrets.
pub enum PlanOutput {
    Json(Vec<u8>),
    /// The printed plan of Terraform 0.11, which has no plan JSON.
    Text(String),
    Failed(FailedPlan),
}

/// The error for a plan that was stopped while it waited for nothing but the refresh of a few entries.
#[derive(thiserror::Error)]
#[error("{message}")]
pub struct Hang {
    message: String,
    /// An error for each of those entries.
    pub errors: Vec<PlanError>,
}

impl fmt::Debug for Hang {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Hang")
    }
}

impl PlanRunner<'_> {
    /// The state after importing an object into `state` in the copy, or why that failed.
    pub fn import(&self, state: &str, address: &str, id: &str) -> Result<Result<String, Vec<PlanError>>> {
        let (copy, mut import) = (self.copy()?, self.copy_command("import")?);
        // Any other flag of the user's could lead it to another state.
        let inherited = self.invocation.variable("TF_CLI_ARGS_import").and_then(|words| shlex::split(&words));
        import.env_remove("TF_CLI_ARGS_import");
        pass_in_environment(&mut import, &["import"], &variable_flags(&inherited.unwrap_or_default()))?;
        import.args(["-input=false", "-lock=false", "-no-color", address, id]);
        self.pass_variables(&mut import, &["import"])?;
        self.with_state_in(copy, state, || match self.output_or_errors(import, Some(copy))? {
            Ok(_) => match &self.encryption {
                Some(encryption) => Ok(Ok(String::from_utf8(encryption.open(copy.state()?.as_bytes())?)?)),
                None => copy.state().map(Ok),
            },
            Err(errors) => Ok(Err(errors)),
        })
    }

    /// Plans without a lock. Only a copy gets `state`. `watch` is called many times a second while the plan runs.
    ///
    /// For a copy, the result comes with how an absolute path starts there, and how the same path starts in the real
    /// directory.
    pub fn plan(
        &self,
        (site, state): (PlanSite, &str),
        refresh: bool,
        watch: &mut dyn FnMut(&Activity),
    ) -> Result<(PlanOutput, Option<[String; 2]>)> {
        let mut in_copy = |copy: &DirectoryCopy| {
            let output = self.with_state_in(copy, state, || self.plan_in(Some(copy), refresh, watch))?;
            Ok((output, Some(copy.roots()?)))
        };
        let result = match site {
            PlanSite::Copy => in_copy(self.copy()?),
            PlanSite::MovedCopy => self.copy()?.elsewhere(in_copy),
            PlanSite::Real => self.plan_in(None, refresh, watch).map(|output| (output, None)),
        };
        if let Ok((PlanOutput::Json(json) | PlanOutput::Failed(FailedPlan { json: Some(json), .. }), None)) =
            &result
        {
            self.archives.learn(json);
        }
        // The saved plan holds secrets, and the runner may be kept while the user is asked something.
        _ = std::fs::remove_file(self.scratch_dir.plan_file());
        result
    }

    /// Runs `work` while the copy has this state, and leaves the user's archives as they were.
    pub(super) fn with_state_in<T>(
        &self,
        copy: &DirectoryCopy,
        state: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.archives.learn(state.as_bytes());
        let sealed = self
            .encryption
            .as_ref()
            .filter(|_| !state.is_empty())
            .map(|encryption| encryption.seal(state))
            .transpose()?;
        self.archives.kept_during(self.scratch_dir.path(), || {
            copy.with_state(sealed.as_deref().unwrap_or(state), work)
        })
    }

    fn command_in(&self, copy: Option<&DirectoryCopy>, verb: &str) -> Result<Command> {
        match copy {
            Some(copy) => Ok(self.private_command(&copy.folder()?, verb)),
            None => {
                let mut command = self.real_command(verb)?;
                self.encrypt_plan(&mut command);
                Ok(command)
            }
        }
    }

    /// Runs a plan, and leaves it saved in the scratch folder.
    pub(super) fn run_plan(
        &self,
        copy: Option<&DirectoryCopy>,
        refresh: bool,
        watch: &mut dyn FnMut(&Activity),
    ) -> Result<Output> {
        let (mut plan, saved) = (self.command_in(copy, "plan")?, self.scratch_dir.plan_file());
        // Our own flags come last and so override these, but no flag turns `-json` off in every version.
        let mut arguments = self.plan_arguments();
        arguments.retain(|word| !is_flag(word, "json") && !is_flag(word, "json-into"));
        pass_in_environment(&mut plan, &["plan"], &arguments)?;
        plan.args(["-input=false", "-lock=false", "-no-color", "-detailed-exitcode=false"]);
        plan.arg(format!("-refresh={refresh}")).arg("-out").arg(&saved);
        // Only this log gives the address of each error, and the end of each refresh.
        plan.args((self.is_at_least(Version::new(0, 15, 3)) == Some(true)).then_some("-json"));
        let output = self.run_watched(plan, watch);
        if copy.is_none() {
            self.invocation
                .hand_over(&saved, !output.as_ref().is_ok_and(|output| output.status.success()))?;
        }
        output
    }

    fn plan_in(
        &self,
        copy: Option<&DirectoryCopy>,
        refresh: bool,
        watch: &mut dyn FnMut(&Activity),
    ) -> Result<PlanOutput> {
        let (output, saved) = (self.run_plan(copy, refresh, watch)?, self.scratch_dir.plan_file());
        if output.status.success() && !self.has_json() {
            return Ok(PlanOutput::Text(String::from_utf8_lossy(&output.stdout).into_owned()));
        }
        if output.status.success() {
            let shown = self.show_in(copy, &saved)?;
            return Ok(shown.map_or_else(|errors| PlanOutput::Failed(errors.into()), PlanOutput::Json));
        }
        // A release that saves a plan with errors also logs the changes that it could plan.
        let mut failed = self.failure(&output, saved.exists(), copy)?;
        if saved.exists() && failed.errors.iter().all(PlanError::is_from_prevent_destroy) {
            failed.json = self.show_in(copy, &saved)?.ok();
        }
        Ok(PlanOutput::Failed(failed))
    }

    /// Runs a plan and follows its log. If it is stopped, the error names the entries that it was waiting for.
    fn run_watched(&self, mut plan: Command, watch: &mut dyn FnMut(&Activity)) -> Result<Output> {
        let mut activity = Activity::default();
        let ended = process::watch(&mut plan, self.timeout, Stop::AtOnce, |log| {
            activity.follow(log);
            watch(&activity);
            false
        });
        let (is_late, error) = match ended {
            Ok(Asked::Ended(output)) => return Ok(output),
            Ok(Asked::Waiting(_)) => bail!("the plan waits for an answer"),
            Err(error) => {
                (matches!(error.downcast_ref(), Some(Stopped::TimedOut(_))), self.explain(&plan, error))
            }
        };
        let open = activity.waiting_for();
        if open.is_empty() {
            return Err(error);
        }
        let addresses = some_of(open.iter().map(|(address, _)| address));
        let message = format!("{error:#}. The refresh never finished for {addresses}");
        // A plan that is only slow has refreshes that have just begun, and a silent server hangs them all.
        let hung = |(address, time): &(&str, Duration)| {
            let address = InstanceAddress::parse(address)?;
            (is_late
                && *time >= self.timeout / 4
                && !address.resource.is_data
                && activity.has_answered(&address))
            .then(|| PlanError::of_hang(address, self.timeout))
        };
        match open.iter().map(hung).collect() {
            Some(errors) => bail!(Hang { message, errors }),
            None => bail!(message),
        }
    }

    /// The JSON of a plan that was saved in the user's directory.
    pub fn show(&self, saved: &Path) -> Result<Result<Vec<u8>, Vec<PlanError>>> {
        self.show_with(self.real_command("show")?, None, &std::path::absolute(saved)?)
    }

    fn show_in(&self, copy: Option<&DirectoryCopy>, saved: &Path) -> Result<Result<Vec<u8>, Vec<PlanError>>> {
        self.show_with(self.command_in(copy, "show")?, copy, saved)
    }

    fn show_with(
        &self,
        mut show: Command,
        copy: Option<&DirectoryCopy>,
        saved: &Path,
    ) -> Result<Result<Vec<u8>, Vec<PlanError>>> {
        self.pass_variables(show.args(["-no-color", "-json"]).arg(saved), &["show"])?;
        self.output_or_errors(show, copy)
    }
}
