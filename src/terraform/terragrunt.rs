//! Having Terragrunt prepare a unit whose state we then read ourselves, or a plan that we then make ourselves.
//!
//! Terragrunt is given this very program in place of Terraform. That passes every command on but the one that we have
//! asked for, of which it records how it was started. At a plan, it then waits until we are done, since Terragrunt and its
//! hooks remove files that a plan needs as soon as it returns.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::arguments::{check_added_arguments, value_of};
use super::dependencies::{Dependency, PLACEHOLDER};
use super::given_outputs::{ANSWERS, Answers, GivenOutputs, answer, check_backend_is_real};
use super::program::is_secret_variable;
use super::{Program, Stderr, Workdir};
use crate::base::Limit;
use crate::sys::process::{Asked, Paused, Stop, Stopped};
use crate::sys::{self, Scratch};
use crate::sys::{from_here, process, write_private};

/// The variables that make this program stand in for Terraform: the folder through which it talks to us, and the real
/// program.
const EXCHANGE: &str = "TFSTATE_FIX_RECORD_PLAN";
const REAL: &str = "TFSTATE_FIX_REAL_PROGRAM";
/// The variable that makes it answer `state pull` with a [`RecordedCommand`], on a line that starts with this name.
const DESCRIBE: &str = "TFSTATE_FIX_DESCRIBE_UNIT";
/// The file in that folder with the [`RecordedCommand`].
const RECORD: &str = "plan.json";
/// The file that we keep locked for as long as the stand-in is to wait.
const HOLD: &str = "hold";
/// The file without which the stand-in fails, as a plan does that has errors or is stopped.
const PASSED: &str = "passed";

/// The error for a unit in which Terragrunt does not get as far as Terraform's plan.
#[derive(Debug, thiserror::Error)]
#[error("`terragrunt plan` fails before it gets to a plan. Run it to see why")]
pub struct StopsBeforePlan;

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
    exchange: Scratch,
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

/// A command that Terragrunt asked for.
#[derive(Serialize, Deserialize)]
struct RecordedCommand {
    folder: PathBuf,
    environment: Vec<(OsString, OsString)>,
    arguments: Vec<String>,
}

impl RecordedCommand {
    /// The command that this process is.
    fn of_this_process(arguments: &[OsString]) -> Result<Vec<u8>> {
        let arguments = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
        let (folder, environment) = (std::env::current_dir()?, std::env::vars_os().collect());
        Ok(serde_json::to_vec(&RecordedCommand { folder, environment, arguments })?)
    }

    /// Reads a record, and keeps of its environment only what Terragrunt has added.
    fn read(bytes: &[u8]) -> Result<Self> {
        let mut record: RecordedCommand = serde_json::from_slice(bytes)?;
        record.environment.retain(|(name, value)| {
            ["TG_TF_PATH", EXCHANGE, REAL, DESCRIBE, ANSWERS].iter().all(|ours| name != ours)
                && std::env::var_os(name).as_ref() != Some(value)
        });
        Ok(record)
    }
}

/// A unit of Terragrunt, as Terraform finds it when it is to read the state: downloaded, generated and initialised.
pub struct Unit {
    /// The folder of its root module, which is in Terragrunt's cache.
    pub folder: PathBuf,
    /// The variables that Terragrunt adds to the environment, such as its `inputs` and the credentials of a role.
    pub environment: Vec<(OsString, OsString)>,
    /// The arguments that it gives to `state`.
    pub arguments: Vec<String>,
    /// The Terraform or OpenTofu that Terragrunt runs.
    pub program: PathBuf,
}

impl Unit {
    /// Has Terragrunt, which `program` is, go as far as `state pull`. `timeout` is for each of its runs.
    pub fn prepare(program: &Program, workdir: &Workdir, timeout: Duration) -> Result<Self> {
        // The first run initialises the unit, and might create a workspace that it is told of.
        let first = Workdir { workspace: "default".into(), ..workdir.clone() };
        let real = real_program(program, &first, timeout)?;
        let describe_with = |workdir: &Workdir, given: &[GivenOutputs]| {
            let mut command = terragrunt(program, workdir, &["state", "pull"]);
            let _answers = Answers::give(given, &mut command)?;
            command.env("TG_TF_PATH", std::env::current_exe()?).env(REAL, &real).env(DESCRIBE, "1");
            let output =
                process::run_until_interrupted(command.env("TG_TF_FORWARD_STDOUT", "true"), timeout)?;
            let mut lines = output.stdout.split(|byte| *byte == b'\n');
            let record = lines.rfind(|line| line.starts_with(DESCRIBE.as_bytes()));
            RecordedCommand::read(
                &record.context("`terragrunt state pull` does not get to the state")?[DESCRIBE.len()..],
            )
        };
        // Terragrunt stops at an input whose output is missing, as before a split. The state does not depend on that.
        let describe = |workdir: &Workdir| {
            describe_with(workdir, &[]).or_else(|error: anyhow::Error| {
                let dependencies = if error.is::<Stopped>() {
                    Vec::new()
                } else {
                    Dependency::all_of(program, workdir, timeout)
                };
                let with_placeholders = |leaf: &Value| {
                    let given = |each: &Dependency| {
                        GivenOutputs::placeholders(&each.folder, &each.placeholders(leaf)).ok()
                    };
                    let given = Vec::from_iter(dependencies.iter().filter_map(given));
                    if given.is_empty() { None } else { describe_with(workdir, &given).ok() }
                };
                [json!(PLACEHOLDER), json!([PLACEHOLDER]), json!({})]
                    .iter()
                    .find_map(with_placeholders)
                    .ok_or(error)
            })
        };
        let mut record = describe(&first)?;
        if workdir.workspace != first.workspace {
            record = describe(workdir)?;
        }
        Ok(Unit {
            folder: from_here(&record.folder),
            environment: record.environment,
            arguments: record.arguments,
            program: real,
        })
    }

    /// A variable that Terragrunt adds to the environment.
    pub fn variable(&self, name: &str) -> Option<String> {
        let added = self.environment.iter().find(|(variable, _)| variable == name);
        added.map(|(_, value)| value.to_string_lossy().into_owned())
    }
}

impl Invocation {
    /// Finds out how the plan is run, from Terragrunt if that is the program. `timeout` is for each of its runs.
    /// Terragrunt gets the outputs of some dependencies from `given`.
    pub fn of(
        program: Program,
        workdir: &Workdir,
        timeout: Duration,
        given: &[GivenOutputs],
    ) -> Result<Self> {
        if !program.is_terragrunt() {
            let (folder, environment, arguments) = (workdir.folder.clone(), Vec::new(), Vec::new());
            return Ok(Invocation { program, folder, environment, arguments, terragrunt: None });
        }
        let real = real_program(&program, workdir, timeout)?;
        let exchange = sys::private_scratch()?;
        let (file, hold) = (exchange.path().join(RECORD), File::create(exchange.path().join(HOLD))?);
        hold.lock()?;
        let variables = [
            ("TG_TF_PATH", std::env::current_exe()?),
            (EXCHANGE, exchange.path().into()),
            (REAL, real.clone()),
        ];
        let mut command = terragrunt(&program, workdir, &["plan"]);
        let answers = Answers::give(given, &mut command)?;
        let asked = process::watch(command.envs(variables.clone()), timeout, Stop::AtOnce, |_| file.exists());
        let process = match asked.context("`terragrunt plan` did not get to its plan")? {
            Asked::Waiting(process) => Some(process),
            Asked::Ended(output) if output.status.success() => {
                bail!("`terragrunt plan` ran no plan in this directory")
            }
            Asked::Ended(_) => bail!(StopsBeforePlan),
        };
        let terragrunt =
            Some(WaitingTerragrunt { exchange, hold, process, timeout, has_failed: Cell::new(false) });
        let RecordedCommand { folder, environment, arguments } =
            RecordedCommand::read(&sys::read(&file, Limit::RECORD)?)?;
        // It has the unit's inputs.
        std::fs::remove_file(file)?;
        check_added_arguments(&arguments)?;
        answers.check_were_taken()?;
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

    /// Whether Terragrunt asks for the saved plan, for its hooks.
    pub fn wants_plan(&self) -> bool {
        value_of(&self.arguments, "out").is_some()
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
    let real = chosen
        .map_or_else(|| named_by(&["info", "print"])?.context("Terragrunt does not name its program"), Ok)?;
    Ok(if real.components().count() > 1 { std::path::absolute(workdir.folder.join(real))? } else { real })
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
pub(super) fn stand_in() -> Option<Result<ExitCode>> {
    let (real, arguments) =
        (Program::at(std::env::var_os(REAL)?.into()), Vec::from_iter(std::env::args_os().skip(1)));
    let verb = arguments.first().and_then(|verb| verb.to_str());
    let mut command = real.pass_on(&arguments, &[EXCHANGE, REAL, DESCRIBE, ANSWERS]);
    let exit_code = |status: ExitStatus| {
        status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
    };
    let mut act = || match (std::env::var_os(EXCHANGE).map(PathBuf::from), verb) {
        (Some(exchange), Some("plan")) => {
            let hold = File::open(exchange.join(HOLD))?;
            write_private(&exchange.join(RECORD), &RecordedCommand::of_this_process(&arguments[1..])?)?;
            hold.lock_shared()?;
            Ok(if exchange.join(PASSED).exists() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        }
        (_, Some("output")) if let Some(outputs) = answer(&mut command)? => {
            writeln!(std::io::stdout(), "{outputs}")?;
            Ok(ExitCode::SUCCESS)
        }
        // A hook may pull the state for its own ends.
        (None, Some("state")) if sys::variable("TG_CTX_HOOK_NAME").is_none() => {
            let line =
                [&b"\n"[..], DESCRIBE.as_bytes(), &RecordedCommand::of_this_process(&arguments[1..])?, b"\n"]
                    .concat();
            std::io::stdout().write_all(&line)?;
            Ok(ExitCode::SUCCESS)
        }
        // A damaged state stops `init` only after that has recorded the backend, which is all that a repair needs.
        (None, Some("init")) => {
            check_backend_is_real(&arguments)?;
            let output = command.stderr(Stdio::piped()).output()?;
            std::io::stderr().write_all(&output.stderr)?;
            Ok(if Stderr::of(&output).failed_to_read_state() {
                ExitCode::SUCCESS
            } else {
                exit_code(output.status)
            })
        }
        _ => Ok(exit_code(command.status()?)),
    };
    Some(act())
}
