//! Learning from Terragrunt how it would run a plan, so that the same plan can run in a copy without a backend.
//!
//! Terragrunt is given this very program in place of Terraform. That passes every command on, but only records a `plan`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Output};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arguments::check_added_arguments;
use super::program::is_secret_variable;
use super::{Program, Workdir};
use crate::base::Limit;
use crate::sys;
use crate::sys::{from_here, process, write_private};

/// The variables that make this program stand in for Terraform: the file for the record, and the real program.
const RECORD: &str = "TFSTATE_FIX_RECORD_PLAN";
const REAL: &str = "TFSTATE_FIX_REAL_PROGRAM";
/// Terragrunt may download modules and providers first.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// How Terraform or OpenTofu is run for a plan of one working directory.
pub struct Invocation {
    pub program: Program,
    pub folder: PathBuf,
    /// What Terragrunt adds to the environment, such as its `inputs`.
    pub environment: Vec<(OsString, OsString)>,
    pub arguments: Vec<String>,
}

/// The `plan` that Terragrunt asked for.
#[derive(Serialize, Deserialize)]
struct Record {
    folder: PathBuf,
    environment: Vec<(OsString, OsString)>,
    arguments: Vec<String>,
}

impl Invocation {
    pub fn of(program: Program, workdir: &Workdir) -> Result<Self> {
        if !program.is_terragrunt() {
            return Ok(Invocation {
                program,
                folder: workdir.folder.clone(),
                environment: Vec::new(),
                arguments: Vec::new(),
            });
        }
        let real = &real_program(&program, workdir)?;
        let real = if real.components().count() > 1 {
            std::path::absolute(workdir.folder.join(real))?
        } else {
            real.into()
        };

        let scratch = sys::private_scratch()?;
        let file = scratch.path().join("plan.json");
        let variables =
            [("TG_TF_PATH", std::env::current_exe()?), (RECORD, file.clone()), (REAL, real.clone())];
        ask(&program, workdir, &["plan"], &variables)?;
        let record =
            sys::read(&file, Limit::RECORD).context("`terragrunt plan` ran no plan in this directory")?;
        let Record { folder, mut environment, arguments } = serde_json::from_slice(&record)?;
        check_added_arguments(&arguments)?;
        environment.retain(|(name, value)| {
            variables.iter().all(|(own, _)| name != own) && std::env::var_os(name).as_ref() != Some(value)
        });
        Ok(Invocation { program: Program::at(real), folder: from_here(&folder), environment, arguments })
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
fn real_program(program: &Program, workdir: &Workdir) -> Result<PathBuf> {
    let named_by = |arguments: &[&str]| -> Result<Option<PathBuf>> {
        let printed: Value =
            serde_json::from_slice(&ask(program, workdir, arguments, &[])?.stdout).unwrap_or_default();
        Ok(printed["terraform_binary"].as_str().filter(|name| !name.is_empty()).map(PathBuf::from))
    };
    let chosen = sys::variable("TG_TF_PATH")
        .map(PathBuf::from)
        .or_else(|| named_by(&["render", "--json"]).ok().flatten());
    chosen.map_or_else(|| named_by(&["info", "print"])?.context("Terragrunt does not name its program"), Ok)
}

/// Its messages are not passed on, since they quote inputs.
fn ask(
    program: &Program,
    workdir: &Workdir,
    arguments: &[&str],
    variables: &[(&str, PathBuf)],
) -> Result<Output> {
    let mut command = program.command(&workdir.folder);
    command.args(arguments).envs(variables.iter().cloned());
    command.envs((workdir.workspace != "default").then_some(("TF_WORKSPACE", &workdir.workspace)));
    let line = format!("`{} {}`", program.name(), arguments.join(" "));
    let output = process::run_until_interrupted(&mut command, TIMEOUT)
        .with_context(|| format!("{line} could not be run"))?;
    ensure!(output.status.success(), "{line} fails before it gets to a plan. Run it to see why");
    Ok(output)
}

/// Does Terraform's part if Terragrunt has started this program in its place.
pub fn stand_in() -> Option<Result<ExitCode>> {
    let (file, real) = std::env::var_os(RECORD).zip(std::env::var_os(REAL))?;
    let mut arguments = Vec::from_iter(std::env::args_os().skip(1));
    if arguments.first().is_none_or(|verb| verb != "plan") {
        return Some(Program::at(real.into()).pass_on(&arguments, &[RECORD, REAL]));
    }
    let arguments = arguments.drain(1..).map(|word| word.to_string_lossy().into()).collect();
    let record = || {
        let record = Record {
            folder: std::env::current_dir()?,
            environment: std::env::vars_os().collect(),
            arguments,
        };
        write_private(Path::new(&file), &serde_json::to_vec(&record)?)?;
        Ok(ExitCode::SUCCESS)
    };
    Some(record())
}
