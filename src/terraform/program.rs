//! Choosing the program for a working directory, and starting it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use log::debug;

use super::arguments::{PreparedArguments, pass_in_environment, variable_flags};
use super::workdir::is_unit;
use super::wrapper::{Bypass, behind_wrapper};
use super::{PlanArguments, Release, Workdir};
use crate::address::Provider;
use crate::base::{LOCK_FILE, Limit, in_directory, name_of, portable_text};
use crate::encryption::asks_for_encryption;
use crate::redact::is_secret_name;
use crate::sys;
use crate::sys::process::Asked;
use crate::sys::{process, variable, visible_entries};

/// Terraform, OpenTofu or Terragrunt, by its name or its path.
pub struct Program {
    path: PathBuf,
    bypass: OnceLock<Bypass>,
    /// The user's arguments for plans. Some releases need their variables to read or write a state.
    given: Arc<PlanArguments>,
    /// The arguments as this directory gets them, and the release that is to get them.
    prepared: OnceLock<Option<(Release, PreparedArguments)>>,
}

impl Program {
    /// The program that `--cli` names, or else the one that the directory uses.
    pub fn for_directory(folder: &Path, chosen: Option<&Path>, is_encrypted: bool) -> Self {
        let is_installed = |name: &str| which::which(name).is_ok() || behind_wrapper(name.as_ref()).is_some();
        let (path, reason) = match chosen {
            // The program runs in another directory.
            Some(path) if path.components().count() > 1 => {
                (std::path::absolute(path).unwrap_or(path.into()), "--cli names it")
            }
            Some(name) => (name.into(), "--cli names it"),
            None if is_unit(folder) => ("terragrunt".into(), "there is a terragrunt.hcl"),
            None if is_encrypted => ("tofu".into(), "the state is encrypted"),
            None if is_opentofu(folder) => ("tofu".into(), "OpenTofu has been used there"),
            None if !is_installed("terraform") && is_installed("tofu") => {
                ("tofu".into(), "only it is installed")
            }
            None => ("terraform".into(), "nothing points to another program"),
        };
        debug!("{} uses {}, since {reason}", folder.display(), path.display());
        Program::at(path)
    }

    /// The OpenTofu that has the key of a state: the program that `--cli` names, or else `tofu`.
    pub fn for_keys(chosen: Option<&Path>) -> Self {
        let named = chosen.map(|path| Program::for_directory(Path::new("."), Some(path), true));
        named.filter(|program| !program.is_terragrunt()).unwrap_or_else(|| Program::at("tofu".into()))
    }

    /// The Terraform or OpenTofu that fetches providers for a directory. Terragrunt can do nothing outside a unit.
    pub fn for_providers(folder: &Path, chosen: Option<&Path>, is_encrypted: bool) -> Self {
        let program = Program::for_directory(folder, chosen, is_encrypted);
        if !program.is_terragrunt() {
            return program;
        }
        let is_tofu = is_encrypted || is_opentofu(folder) || which::which("terraform").is_err();
        Program::at(
            sys::variable("TG_TF_PATH").unwrap_or(if is_tofu { "tofu" } else { "terraform" }.into()).into(),
        )
    }

    pub(super) fn at(path: PathBuf) -> Self {
        Program { path, bypass: OnceLock::new(), given: Arc::default(), prepared: OnceLock::new() }
    }

    /// Has the commands that it runs in the user's directory get the variables among `given`.
    pub fn with_variables(self, given: Arc<PlanArguments>) -> Self {
        Program { given, ..self }
    }

    /// A command for the program itself, and not for a wrapper that a CI action has put in its place.
    fn bare_command(&self) -> Command {
        let mut command =
            Command::new(behind_wrapper(&self.path).unwrap_or_else(|| sys::program_path(&self.path)));
        self.bypass.get_or_init(Bypass::new).apply_to(&mut command);
        command
    }

    /// The command that runs the program with this process's own input and output, and without some variables.
    pub(super) fn pass_on(&self, arguments: &[OsString], without: &[&str]) -> Command {
        let mut command = self.bare_command();
        for name in without {
            command.env_remove(name);
        }
        command.args(arguments).stdin(Stdio::inherit()).stdout(Stdio::inherit());
        command
    }

    pub fn name(&self) -> String {
        name_of(&self.path)
    }

    /// The whole address that this program takes a provider's source for.
    pub fn completed(&self, source: &Provider) -> Provider {
        source.completed(self.name().contains("tofu"))
    }

    pub fn is_terragrunt(&self) -> bool {
        self.name().starts_with("terragrunt")
    }

    /// A command that asks nothing, does not look for updates, and logs no secret.
    pub(super) fn command(&self, folder: &Path) -> Command {
        let mut command = self.bare_command();
        command.current_dir(folder).env_remove("TF_LOG").env("TG_NON_INTERACTIVE", "true");
        command.envs([("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1"), ("CHECKPOINT_DISABLE", "1")]);
        command
    }

    /// Runs a command such as `state pull` in the user's own directory.
    pub fn run(
        &self,
        workdir: &Workdir,
        arguments: &[&str],
        input: &[u8],
        timeout: Duration,
    ) -> Result<Output> {
        process::run(&mut self.command_in(workdir, arguments, timeout)?, input, timeout)
            .map_err(|error| self.explain(arguments, error))
    }

    /// Runs a command in the user's own directory until it asks `question`.
    pub fn run_to_question(
        &self,
        workdir: &Workdir,
        arguments: &[&str],
        question: &str,
        timeout: Duration,
    ) -> Result<Asked> {
        let mut command = self.command_in(workdir, arguments, timeout)?;
        process::run_to_question(command.env("TG_TF_FORWARD_STDOUT", "true"), question, timeout)
            .map_err(|error| self.explain(arguments, error))
    }

    fn command_in(&self, workdir: &Workdir, arguments: &[&str], timeout: Duration) -> Result<Command> {
        let mut command = self.command(&workdir.folder);
        workdir.choose_backend(&mut command)?;
        command.env_remove("TF_CLI_ARGS_state_rm").env_remove("TF_CLI_ARGS_state_replace_provider");
        for (name, value) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("TF_CLI_ARGS") && value.to_string_lossy().contains("-force")
            {
                command.env_remove(name);
            }
        }
        // The listing sees the user's own TF_WORKSPACE, from which a `cloud` block may take its one workspace.
        if ["workspace", "version"].contains(&arguments[0]) {
            command.env("TG_TF_FORWARD_STDOUT", "true");
            if self.is_terragrunt() {
                command.args(["run", "--"]);
            }
        } else if workdir.needs_its_name()? {
            command.env("TF_WORKSPACE", &workdir.workspace);
        }
        if !["version", "info"].contains(&arguments[0])
            && let Some((release, prepared)) = self.prepared(workdir, timeout)?
            && release.takes_variables_in(arguments[0])
        {
            let length = if ["state", "workspace"].contains(&arguments[0]) { 2 } else { 1 };
            pass_in_environment(&mut command, &arguments[..length], &variable_flags(&prepared.words))?;
        }
        command.args(arguments);
        Ok(command)
    }

    /// The release and the directory's arguments. `None` if no variable is given, or the program names no release.
    fn prepared(
        &self,
        workdir: &Workdir,
        timeout: Duration,
    ) -> Result<Option<&(Release, PreparedArguments)>> {
        if self.prepared.get().is_none() && (self.given.has_variables() || !workdir.plan_args.is_empty()) {
            let folder = self.module_folder(workdir, timeout).unwrap_or(workdir.folder.clone());
            let prepared = self.given.prepare_for(workdir, &folder)?;
            let release = if variable_flags(&prepared.words).is_empty() {
                None
            } else {
                Release::named_in(&self.run(workdir, &["version"], b"", timeout)?.stdout)
            };
            _ = self.prepared.set(release.map(|release| (release, prepared)));
        }
        Ok(self.prepared.get().and_then(Option::as_ref))
    }

    /// Says which command did not run, or did not end.
    fn explain(&self, arguments: &[&str], error: anyhow::Error) -> anyhow::Error {
        let name = self.name();
        if error.is::<process::Stopped>() {
            return error
                .context(format!("`{name} {}` failed", arguments[..arguments.len().min(2)].join(" ")));
        }
        error.context(format!("this state is reached through `{name}` (see --cli), which could not be run"))
    }

    /// The shell command with which the user clears a lock.
    pub fn force_unlock_command(&self, Workdir { folder, workspace, .. }: &Workdir, id: &str) -> String {
        let folder: PathBuf = Path::new(".").join(folder).components().collect();
        let command = [&portable_text(&self.path), "force-unlock", id];
        in_directory(&portable_text(&folder), ("TF_WORKSPACE", workspace), &command)
    }
}

pub(super) fn is_secret_variable(name: &str) -> bool {
    name.starts_with("TF_VAR_") || (is_secret_name(name) && !["PWD", "OLDPWD"].contains(&name))
}

/// The values of the environment that a program's errors must not repeat.
pub fn secrets_in_environment() -> impl Iterator<Item = String> {
    let secret = std::env::vars_os().filter(|(name, _)| is_secret_variable(&name.to_string_lossy()));
    secret.map(|(_, value)| value.to_string_lossy().into_owned())
}

/// Whether OpenTofu, and not Terraform, has been used here.
pub fn is_opentofu(folder: &Path) -> bool {
    let is_tofu_file = |file: &PathBuf| file.extension().is_some_and(|end| end == "tofu");
    sys::read_text(&folder.join(LOCK_FILE), Limit::SOURCE)
        .is_ok_and(|text| text.contains("tofu init") || text.contains("registry.opentofu.org"))
        || variable("TF_ENCRYPTION").is_some()
        || visible_entries(folder).is_ok_and(|files| files.iter().any(is_tofu_file))
        || asks_for_encryption(folder).is_some()
}
