//! Having Terragrunt prepare a plan that we then make ourselves.
//!
//! Terragrunt is given this very program in place of Terraform. That passes every command on but `plan`, which it records.
//! It then waits until we are done, since Terragrunt and its hooks remove files that a plan needs as soon as it returns.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use super::arguments::{check_added_arguments, value_of};
use super::program::is_secret_variable;
use super::{Program, Workdir};
use crate::base::Limit;
use crate::sys;
use crate::sys::process::{Asked, Paused, Stop};
use crate::sys::{from_here, process, write_private};

/// The variables that make this program stand in for Terraform: the folder through which it talks to us, and the real
/// program.
const EXCHANGE: &str = "TFSTATE_FIX_RECORD_PLAN";
const REAL: &str = "TFSTATE_FIX_REAL_PROGRAM";
/// The file in that folder with the [`RecordedPlan`].
const RECORD: &str = "plan.json";
/// The file that we keep locked for as long as the stand-in is to wait.
const HOLD: &str = "hold";
/// The file without which the stand-in fails, as a plan does that has errors or is stopped.
const PASSED: &str = "passed";

/// How Terraform or OpenTofu is run for a plan of one working directory.
pub struct Invocation {
    pub program: Program,
    pub folder: PathBuf,
    /// The variables that Terragrunt adds to the environment, such as its `inputs`.
    pub environment: Vec<(OsString, OsString)>,
    pub arguments: Vec<String>,
    terragrunt: Option<WaitingTerragrunt>,
}

/// A run of Terragrunt that has got to its plan. It goes on to its end when this is dropped, or when this process dies.
struct WaitingTerragrunt {
    exchange: TempDir,
    hold: File,
    process: Option<Box<Paused>>,
    timeout: Duration,
    has_failed: Cell<bool>,
}

impl Drop for WaitingTerragrunt {
    fn drop(&mut self) {
        if !self.has_failed.get() {
            _ = File::create(self.exchange.path().join(PASSED));
        }
        _ = self.hold.unlock();
        // A hook that fails after the plan changes nothing in what the plan has shown.
        _ = self.process.take().map(|process| process.answer(b"", self.timeout));
    }
}

/// The `plan` that Terragrunt asked for.
#[derive(Serialize, Deserialize)]
struct RecordedPlan {
    folder: PathBuf,
    environment: Vec<(OsString, OsString)>,
    arguments: Vec<String>,
}

impl Invocation {
    /// Finds out how the plan is run, from Terragrunt if that is the program. `timeout` is for each of its runs.
    pub fn of(program: Program, workdir: &Workdir, timeout: Duration) -> Result<Self> {
        if !program.is_terragrunt() {
            let (folder, environment, arguments) = (workdir.folder.clone(), Vec::new(), Vec::new());
            return Ok(Invocation { program, folder, environment, arguments, terragrunt: None });
        }
        let mut real = real_program(&program, workdir, timeout)?;
        if real.components().count() > 1 {
            real = std::path::absolute(workdir.folder.join(real))?;
        }

        let exchange = sys::private_scratch()?;
        let (file, hold) = (exchange.path().join(RECORD), File::create(exchange.path().join(HOLD))?);
        hold.lock()?;
        let variables = [
            ("TG_TF_PATH", std::env::current_exe()?),
            (EXCHANGE, exchange.path().into()),
            (REAL, real.clone()),
        ];
        let mut command = terragrunt(&program, workdir, &["plan"]);
        let asked = process::watch(command.envs(variables.clone()), timeout, Stop::AtOnce, |_| file.exists());
        let process = match asked.context("`terragrunt plan` did not get to its plan")? {
            Asked::Waiting(process) => Some(process),
            Asked::Ended(output) if output.status.success() => {
                bail!("`terragrunt plan` ran no plan in this directory")
            }
            Asked::Ended(_) => bail!("`terragrunt plan` fails before it gets to a plan. Run it to see why"),
        };
        let terragrunt =
            Some(WaitingTerragrunt { exchange, hold, process, timeout, has_failed: Cell::new(false) });
        let RecordedPlan { folder, mut environment, arguments } =
            serde_json::from_slice(&sys::read(&file, Limit::RECORD)?)?;
        check_added_arguments(&arguments)?;
        environment.retain(|(name, value)| {
            variables.iter().all(|(ours, _)| name != ours) && std::env::var_os(name).as_ref() != Some(value)
        });
        let (program, folder) = (Program::at(real), from_here(&folder));
        Ok(Invocation { program, folder, environment, arguments, terragrunt })
    }

    pub fn is_through_terragrunt(&self) -> bool {
        self.terragrunt.is_some()
    }

    /// A variable of the environment, as the plan gets it.
    pub fn variable(&self, name: &str) -> Option<String> {
        let added = self.environment.iter().find(|(variable, _)| variable == name);
        added.map(|(_, value)| value.to_string_lossy().into_owned()).or_else(|| sys::variable(name))
    }

    /// Leaves for Terragrunt's hooks what the user's own plan would: its failure, and the plan where they ask for it.
    pub fn hand_over(&self, saved: &Path, has_failed: bool) -> Result<()> {
        let Some(terragrunt) = &self.terragrunt else { return Ok(()) };
        terragrunt.has_failed.set(has_failed);
        if let Some(wanted) = value_of(&self.arguments, "out")
            && saved.exists()
        {
            let wanted = self.folder.join(wanted);
            std::fs::copy(saved, &wanted)
                .with_context(|| format!("Terragrunt asks for the plan in {}", wanted.display()))?;
        }
        Ok(())
    }

    /// The values that Terragrunt adds to the environment, and that an error must not repeat.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let secret = self.environment.iter().filter(|(name, _)| is_secret_variable(&name.to_string_lossy()));
        secret.map(|(_, value)| value.to_string_lossy().into_owned())
    }
}

impl Program {
    /// The folder in which Terraform runs for a working directory. Terragrunt has one of its own, once it has run.
    pub fn module_folder(&self, workdir: &Workdir, timeout: Duration) -> Option<PathBuf> {
        if !self.is_terragrunt() {
            return Some(workdir.folder.clone());
        }
        let output = self.run(workdir, &["info", "print"], b"", timeout).ok()?;
        let printed: Value = serde_json::from_slice(&output.stdout).ok()?;
        Some(workdir.folder.join(printed["working_dir"].as_str()?))
    }
}

/// The Terraform or OpenTofu that Terragrunt would run. `info print` does not know what the configuration chooses.
fn real_program(program: &Program, workdir: &Workdir, timeout: Duration) -> Result<PathBuf> {
    let named_by = |arguments: &[&str]| -> Result<Option<PathBuf>> {
        let printed: Value =
            serde_json::from_slice(&ask(program, workdir, arguments, timeout)?.stdout).unwrap_or_default();
        Ok(printed["terraform_binary"].as_str().filter(|name| !name.is_empty()).map(PathBuf::from))
    };
    let chosen = sys::variable("TG_TF_PATH").map(PathBuf::from);
    let chosen = chosen.or_else(|| named_by(&["render", "--json"]).ok().flatten());
    chosen.map_or_else(|| named_by(&["info", "print"])?.context("Terragrunt does not name its program"), Ok)
}

fn terragrunt(program: &Program, workdir: &Workdir, arguments: &[&str]) -> Command {
    let mut command = program.command(&workdir.folder);
    command.args(arguments);
    command.envs((workdir.workspace != "default").then_some(("TF_WORKSPACE", &workdir.workspace)));
    command
}

/// Runs a command of Terragrunt. Its messages are not passed on, since they quote inputs.
fn ask(program: &Program, workdir: &Workdir, arguments: &[&str], timeout: Duration) -> Result<Output> {
    let line = format!("`{} {}`", program.name(), arguments.join(" "));
    let output = process::run_until_interrupted(&mut terragrunt(program, workdir, arguments), timeout)
        .with_context(|| format!("{line} could not be run"))?;
    ensure!(output.status.success(), "{line} fails before it gets to a plan. Run it to see why");
    Ok(output)
}

/// Does Terraform's part if Terragrunt has started this program in its place.
pub fn stand_in() -> Option<Result<ExitCode>> {
    let (exchange, real) = std::env::var_os(EXCHANGE).map(PathBuf::from).zip(std::env::var_os(REAL))?;
    let mut arguments = Vec::from_iter(std::env::args_os().skip(1));
    if arguments.first().is_none_or(|verb| verb != "plan") {
        return Some(Program::at(real.into()).pass_on(&arguments, &[EXCHANGE, REAL]));
    }
    let arguments = arguments.drain(1..).map(|word| word.to_string_lossy().into()).collect();
    let record_and_wait = || {
        let environment = std::env::vars_os().collect();
        let record = RecordedPlan { folder: std::env::current_dir()?, environment, arguments };
        let hold = File::open(exchange.join(HOLD))?;
        write_private(&exchange.join(RECORD), &serde_json::to_vec(&record)?)?;
        hold.lock_shared()?;
        Ok(if exchange.join(PASSED).exists() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    };
    Some(record_and_wait())
}
