//! Starting the user's Terraform for one working directory: in that directory itself, or in a private copy of it.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use semver::Version;
use serde_json::{Map, Value};

use super::archives::Archives;
use super::arguments::{
    PreparedArguments, inherited_arguments, pass_in_environment, variable_arguments, variable_flags,
};
use super::copy::DirectoryCopy;
use super::given_values::given_values;
use super::scratch_dir::{ScratchDir, use_data_folder};
use super::storage::{ENCRYPTED_BLOCKS, without_blocks};
use super::terragrunt::Invocation;
use super::{
    FailedPlan, Installation, PlanArguments, PlanError, Program, Release, Upstream, Workdir,
    secrets_in_environment,
};
use crate::base::{LOCK_FILE, name_of, portable_text, tidy};
use crate::encryption::{PrivateEncryption, Settings};
use crate::evidence::{Configuration, RootModule, Values};
use crate::hcl::{Source, assignments};
use crate::redact::strings_in;
use crate::sys;
use crate::sys::process::Stopped;
use crate::sys::{Disk, process, visible_entries};

/// A runner of plans and imports for one working directory.
pub struct PlanRunner<'a> {
    /// The command or flag that needs the runner, as messages name it.
    purpose: &'static str,
    workdir: &'a Workdir,
    pub(super) scratch_dir: ScratchDir,
    pub(super) invocation: Invocation,
    arguments: PreparedArguments,
    pub(super) timeout: Duration,
    /// The private copy. It is made when it is first needed, which in a healthy directory is never.
    copy: OnceCell<DirectoryCopy>,
    pub(super) archives: Archives,
    /// Whether the copy has had an `init` of its own.
    is_copy_initialised: Cell<bool>,
    /// The first line of `version`.
    pub(super) version: String,
    /// What encrypts the copy's state and the saved plans, if the real state is encrypted.
    pub(super) encryption: Option<PrivateEncryption>,
}

impl<'a> PlanRunner<'a> {
    /// Makes a runner. Its plans in the copy read the outputs of `upstream`.
    pub fn new(
        purpose: &'static str,
        program: Program,
        workdir: &'a Workdir,
        given: &PlanArguments,
        upstream: &Upstream,
    ) -> Result<Self> {
        workdir.plan_args.iter().try_for_each(|argument| argument.check_usable(&workdir.folder))?;
        let invocation = Invocation::of(program, workdir, given.timeout, &upstream.dependencies)
            .map_err(with_flag_for_time)?;
        let mut runner = PlanRunner {
            purpose,
            workdir,
            scratch_dir: ScratchDir::new(&data_folder_of(&invocation))?,
            arguments: given.prepare_for(workdir, &invocation.folder)?,
            invocation,
            timeout: given.timeout,
            copy: OnceCell::new(),
            archives: Archives::default(),
            is_copy_initialised: Cell::new(false),
            version: String::new(),
            encryption: None,
        };
        let version = runner.run(runner.real_command("version")?)?.stdout;
        runner.version = String::from_utf8_lossy(&version).lines().next().unwrap_or_default().into();
        if !upstream.states.is_empty() {
            upstream.put_into(runner.copy()?, runner.scratch_dir.path())?;
        }
        Ok(runner)
    }

    /// Has it keep the state of the copy, and the plans that it saves, encrypted.
    pub fn encrypting(self) -> Result<Self> {
        ensure!(
            self.release().is_some_and(|release| release.can_encrypt()),
            "this state is encrypted, so {} needs OpenTofu 1.7 or later, and `{}` is not that. Name OpenTofu with --cli",
            self.purpose,
            self.name()
        );
        Ok(PlanRunner { encryption: Some(PrivateEncryption::new()?), ..self })
    }

    /// Has a command in the real directory encrypt or decrypt a plan of ours, unless the user's own settings do that.
    pub(super) fn encrypt_plan(&self, command: &mut Command) {
        let theirs = self.invocation.variable("TF_ENCRYPTION");
        if let Some(encryption) = &self.encryption
            && !self.invocation.wants_plan()
            && !Settings::read(Some(self.root_module()), theirs.clone()).encrypt_plans()
        {
            let theirs = theirs.and_then(|text| without_blocks(&text, &["plan"])).unwrap_or_default();
            command.env("TF_ENCRYPTION", encryption.added_to(&theirs, &["plan"]));
        }
    }

    fn release(&self) -> Option<Release> {
        Release::named_in(self.version.as_bytes())
    }

    /// Whether the program is known to be Terraform, and not OpenTofu.
    pub fn is_terraform(&self) -> bool {
        self.release().is_some_and(|release| !release.is_opentofu)
    }

    /// Whether the program is known to be of this version or a later one.
    pub(super) fn is_at_least(&self, oldest: Version) -> Option<bool> {
        Some(self.release()?.version >= oldest)
    }

    /// Whether the program prints plans and schemas as JSON, which Terraform 0.11 does not.
    pub(super) fn has_json(&self) -> bool {
        self.is_at_least(Version::new(0, 12, 0)).unwrap_or(true)
    }

    pub fn name(&self) -> String {
        self.invocation.program.name()
    }

    /// The real folder of the root module. For Terragrunt, that is the one into which it downloads.
    pub fn root_module(&self) -> &Path {
        &self.invocation.folder
    }

    pub(super) fn copy(&self) -> Result<&DirectoryCopy> {
        if let Some(copy) = self.copy.get() {
            return Ok(copy);
        }
        let copied = Workdir::new(self.root_module(), &self.workdir.workspace);
        let texts = [self.plan_arguments(), self.variable_values(), self.local_upstream_paths()].concat();
        let copy = DirectoryCopy::make(
            &self.scratch_dir,
            &copied,
            &data_folder_of(&self.invocation),
            &texts,
            &ENCRYPTED_BLOCKS,
        )
        .context("cannot make a private copy of the working directory")?;
        Ok(self.copy.get_or_init(|| copy))
    }

    fn configuration(&self) -> Configuration {
        let (folder, data_folder) = (self.root_module().into(), data_folder_of(&self.invocation));
        Configuration::new(RootModule { disk: &Disk, folder, data_folder }, None)
    }

    /// The paths of the local states that the configuration reads. They may be computed, so that no file spells them.
    fn local_upstream_paths(&self) -> Vec<String> {
        let (configuration, Invocation { folder, environment, .. }) =
            (self.configuration(), &self.invocation);
        let mut values = Values::new(&configuration, None);
        values.workspace = Some(&self.workdir.workspace);
        values.variables =
            Some(given_values(folder, environment, &self.plan_arguments(), &PlanArguments::default()));
        let local = values.remote_states().into_iter().filter(|data| data.arguments["backend"] == "local");
        let paths = local.flat_map(|data| {
            ["path", "workspace_dir"].map(|name| Some(data.arguments["config"][name].as_str()?.to_owned()))
        });
        paths.flatten().map(|path| portable_text(&tidy(Path::new(&path)))).collect()
    }

    /// The lock file, which is the real one unless [`PlanRunner::initialise_copy`] has made another.
    pub fn lock_file(&self) -> Option<PathBuf> {
        let is_of_copy = self.is_copy_initialised.get();
        let folder = if is_of_copy { self.copy.get()?.folder().ok()? } else { self.root_module().into() };
        Some(folder.join(LOCK_FILE)).filter(|file| file.exists())
    }

    /// What `init` has installed for the plans, in the copy if that has had an `init` of its own.
    pub fn installation(&self) -> Installation {
        let is_of_copy = self.is_copy_initialised.get();
        Installation {
            folder: self.root_module().into(),
            data_folder: if is_of_copy {
                self.scratch_dir.data_folder()
            } else {
                data_folder_of(&self.invocation)
            },
            lock_file: self.lock_file(),
        }
    }

    /// Whether `init` has installed anything in the real directory.
    pub fn has_installed_data(&self) -> bool {
        let data_folder = data_folder_of(&self.invocation);
        ["providers", "plugins", "modules"].iter().any(|name| data_folder.join(name).exists())
    }

    /// Runs `init` in the copy, for the configuration alone, and gives its errors. That works also where the state stops
    /// the real one.
    pub fn initialise_copy(&self) -> Result<Vec<PlanError>> {
        let mut init = self.copy_command("init")?;
        self.scratch_dir.clear_data()?;
        self.is_copy_initialised.set(true);
        self.pass_variables(init.args(["-backend=false", "-input=false", "-no-color"]), &["init"])?;
        Ok(self.output_or_errors(init, self.copy.get())?.err().unwrap_or_default())
    }

    /// All arguments that the user has for a plan. Of two values for one variable, the later one counts.
    pub(super) fn plan_arguments(&self) -> Vec<String> {
        let inherited = inherited_arguments(|name| self.invocation.variable(name));
        [inherited, self.invocation.arguments.clone(), self.arguments.words.clone()].concat()
    }

    /// Gives a command other than `plan` the variables of the plans, if it takes any.
    pub(super) fn pass_variables(&self, command: &mut Command, verbs: &[&str]) -> Result<()> {
        if verbs[0] == "import" || self.release().is_some_and(|release| release.takes_variables_in(verbs[0]))
        {
            pass_in_environment(command, verbs, &variable_flags(&self.plan_arguments()))?;
        }
        Ok(())
    }

    /// What the files of variables assign: those that the arguments name, and those beside the configuration that
    /// `is_read` picks.
    fn variable_files(&self, is_read: fn(&str) -> bool) -> Vec<Map<String, Value>> {
        let folder = self.root_module();
        let beside = visible_entries(folder).into_iter().flatten().filter(|file| is_read(&name_of(file)));
        let named =
            variable_arguments(&self.plan_arguments()).into_iter().filter(|(flag, _)| flag == "var-file");
        let named = named.map(|(_, file)| folder.join(file));
        let files = beside.chain(named).filter(|file| file.is_file());
        files.filter_map(|file| assignments(&Source::read(&Disk, &file).ok()?).ok()).collect()
    }

    /// The name and the value of each `-var`.
    fn assigned_variables(&self) -> Vec<(String, String)> {
        let assignments =
            variable_arguments(&self.plan_arguments()).into_iter().filter(|(flag, _)| flag == "var");
        assignments
            .filter_map(|(_, text)| text.split_once('=').map(|(name, value)| (name.into(), value.into())))
            .collect()
    }

    /// The input variables to which the plan is given a value.
    pub fn variable_names(&self) -> Vec<String> {
        let in_files =
            self.variable_files(|name| name.starts_with("terraform.tfvars") || name.contains(".auto.tfvars"));
        let inherited = std::env::vars_os().chain(self.invocation.environment.clone());
        let inherited =
            inherited.filter_map(|(name, _)| Some(name.to_str()?.strip_prefix("TF_VAR_")?.to_owned()));
        let in_files = in_files.into_iter().flat_map(|values| values.into_iter().map(|(name, _)| name));
        in_files.chain(self.assigned_variables().into_iter().map(|(name, _)| name)).chain(inherited).collect()
    }

    /// Values that the plan is given, and that its errors may repeat.
    pub fn variable_values(&self) -> Vec<String> {
        let in_files = self.variable_files(|name| name.contains(".tfvars"));
        let in_files = in_files.into_iter().flat_map(|values| strings_in(&values.into()));
        let assigned = self.assigned_variables().into_iter().map(|(_, value)| value);
        let defaults = self.configuration().sensitive_defaults();
        let inherited = secrets_in_environment().chain(self.invocation.secrets());
        assigned.chain(inherited).chain(in_files).chain(defaults).collect()
    }

    fn bare_command(&self, folder: &Path, verb: &str) -> Command {
        let mut command = self.invocation.program.command(folder);
        command.arg(verb).envs(self.invocation.environment.iter().cloned());
        // The arguments for `plan` are passed on by name, without the flags that would change what we read.
        for name in ["TF_LOG", "TF_LOG_PATH", "TF_CLI_ARGS", "TF_CLI_ARGS_plan", "TF_CLI_ARGS_show"] {
            command.env_remove(name);
        }
        command
    }

    /// A command that runs in the private copy.
    pub(super) fn copy_command(&self, verb: &str) -> Result<Command> {
        Ok(self.private_command(&self.copy()?.folder()?, verb))
    }

    /// A command that runs as the user's own would.
    pub(super) fn real_command(&self, verb: &str) -> Result<Command> {
        let mut command = self.bare_command(self.root_module(), verb);
        // `path.cwd` keeps the links by which a shell got here. Terraform disregards a value that leads elsewhere.
        if let Some(here) = sys::variable("PWD")
            && !self.invocation.is_through_terragrunt()
        {
            command.env("PWD", tidy(&Path::new(&here).join(self.root_module())));
        }
        if self.workdir.needs_its_name()? && !self.invocation.is_through_terragrunt() {
            command.env("TF_WORKSPACE", &self.workdir.workspace);
        }
        self.workdir.choose_backend(&mut command)?;
        // No run may start in HCP Terraform, even if the workspace has just been set to run there.
        command.env("TF_FORCE_LOCAL_BACKEND", "1");
        // A provider that is killed leaves its socket there.
        command.env("PLUGIN_UNIX_SOCKET_DIR", self.scratch_dir.path());
        Ok(command)
    }

    /// A command in a private folder, which has no backend, and whose own state never has the user's key.
    pub(super) fn private_command(&self, folder: &Path, verb: &str) -> Command {
        let mut command = self.bare_command(folder, verb);
        use_data_folder(&mut command, &self.scratch_dir);
        command.env("PWD", folder).env("TF_WORKSPACE", &self.workdir.workspace);
        let temporary = if cfg!(windows) { &["TMP", "TEMP"][..] } else { &["TMPDIR"] };
        command.envs(temporary.iter().map(|name| (name, self.scratch_dir.path())));
        let mut encryption = self
            .invocation
            .variable("TF_ENCRYPTION")
            .and_then(|text| without_blocks(&text, &ENCRYPTED_BLOCKS));
        if let Some(ours) = &self.encryption {
            encryption = Some(ours.added_to(&encryption.unwrap_or_default(), &ENCRYPTED_BLOCKS));
        }
        command.env_remove("TF_ENCRYPTION").envs(encryption.map(|text| ("TF_ENCRYPTION", text)));
        command
    }

    pub(super) fn run(&self, mut command: Command) -> Result<Output> {
        process::run_until_interrupted(&mut command, self.timeout)
            .map_err(|error| self.explain(&command, error))
    }

    /// Runs a command that makes no plan, and gives its standard output or its errors.
    pub(super) fn output_or_errors(
        &self,
        command: Command,
        copy: Option<&DirectoryCopy>,
    ) -> Result<Result<Vec<u8>, Vec<PlanError>>> {
        let output = self.run(command)?;
        if output.status.success() {
            return Ok(Ok(output.stdout));
        }
        Ok(Err(self.failure(&output, false, copy)?.errors))
    }

    /// Says which command did not run, or did not end.
    pub(super) fn explain(&self, command: &Command, error: anyhow::Error) -> anyhow::Error {
        if error.is::<Stopped>() {
            let verb = command.get_args().next().unwrap_or_default().to_string_lossy();
            return with_flag_for_time(error.context(format!("`{} {verb}` did not end", self.name())));
        }
        error.context(format!("{} needs `{}` (see --cli), which could not be run", self.purpose, self.name()))
    }

    /// What a run that failed has printed, with the user's paths in place of ours.
    pub(super) fn failure(
        &self,
        output: &Output,
        lists_changes: bool,
        copy: Option<&DirectoryCopy>,
    ) -> Result<FailedPlan> {
        let (mut failed, roots) =
            (FailedPlan::of(output, lists_changes), copy.map(DirectoryCopy::roots).transpose()?);
        for error in &mut failed.errors {
            for [ours, users] in self.arguments.files.iter().chain(&roots) {
                error.replace_path(ours, users);
            }
        }
        Ok(failed)
    }
}

fn data_folder_of(invocation: &Invocation) -> PathBuf {
    invocation.folder.join(invocation.variable("TF_DATA_DIR").unwrap_or(".terraform".into()))
}

/// The same error, but one about time names the flag that limits these runs.
fn with_flag_for_time(error: anyhow::Error) -> anyhow::Error {
    let Some(Stopped::TimedOut(limit)) = error.downcast_ref() else { return error };
    let limit = humantime::format_duration(*limit);
    anyhow!("{error} within {limit}, and was stopped. --plan-timeout sets that time")
}
