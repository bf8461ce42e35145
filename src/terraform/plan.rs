//! Running the user's `terraform plan` and `import` in a [`ScratchDir`].

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result};
use semver::Version;
use serde_json::{Map, Value};

use super::arguments::{flag_among, inherited_arguments, variable_flags};
use super::scratch_dir::ScratchDir;
use super::storage::encryption_for_other_states;
use super::terragrunt::Invocation;
use super::{FailedPlan, PlanError, Program, Workdir, secrets_in_environment};
use crate::base::{LOCK_FILE, name_of, parse_version};
use crate::evidence::{Configuration, RootModule};
use crate::hcl::{Source, assignments};
use crate::redact::strings_in;
use crate::sys;
use crate::sys::{Disk, process, visible_entries};

const PLAN_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

/// What came of one `plan`. All of it may hold secrets.
pub enum PlanOutput {
    Json(Vec<u8>),
    /// Terraform 0.11 has no plan JSON.
    Text(String),
    Failed(FailedPlan),
}

/// A runner of plans and imports on given states in a scratch copy of one working directory.
pub struct PlanRunner<'a> {
    /// What needs it, as messages name that.
    purpose: &'static str,
    invocation: Invocation,
    workspace: &'a str,
    pub(super) scratch_dir: ScratchDir,
    /// The first line of `version`.
    pub(super) version: String,
}

impl<'a> PlanRunner<'a> {
    pub fn new(
        purpose: &'static str,
        program: Program,
        workdir: &'a Workdir,
        arguments: &[String],
    ) -> Result<Self> {
        let mut invocation = Invocation::of(program, workdir)?;
        invocation.arguments.extend_from_slice(arguments);
        let copied = Workdir { folder: invocation.folder.clone(), workspace: workdir.workspace.clone() };
        let scratch_dir =
            ScratchDir::of(&copied).context("cannot make a private copy of the working directory")?;
        let mut runner = PlanRunner {
            purpose,
            invocation,
            workspace: &workdir.workspace,
            scratch_dir,
            version: String::new(),
        };
        let version = runner.run(runner.command("version"))?.stdout;
        runner.version = String::from_utf8_lossy(&version).lines().next().unwrap_or_default().into();
        Ok(runner)
    }

    /// Whether the program is known to be of this version or a later one.
    fn is_at_least(&self, oldest: Version) -> Option<bool> {
        Some(parse_version(self.version.rsplit_once(" v")?.1).ok()? >= oldest)
    }

    /// Terraform 0.11 prints neither plans nor schemas as JSON.
    pub(super) fn has_json(&self) -> bool {
        self.is_at_least(Version::new(0, 12, 0)).unwrap_or(true)
    }

    /// The real folder of the root module. For Terragrunt, that is the one into which it downloads.
    pub fn root_module(&self) -> &Path {
        &self.invocation.folder
    }

    /// How an absolute path starts in the copy, and how the same path starts in the real directory.
    pub fn path_roots(&self) -> &[String; 2] {
        &self.scratch_dir.roots
    }

    /// The lock file of the copy, which is the real one unless [`PlanRunner::initialise`] made it.
    pub fn lock_file(&self) -> Option<PathBuf> {
        Some(self.scratch_dir.folder.join(LOCK_FILE)).filter(|file| file.exists())
    }

    /// Runs `init` in the copy, for the configuration alone. That works also where the state stops the real one.
    pub fn initialise(&self) -> Result<Vec<PlanError>> {
        self.scratch_dir.clear_data()?;
        let mut init = self.command("init");
        init.args(["-backend=false", "-input=false", "-no-color"]);
        let output = self.run(init)?;
        Ok(if output.status.success() { Vec::new() } else { FailedPlan::of(&output, false).errors })
    }

    pub fn name(&self) -> String {
        self.invocation.program.name()
    }

    fn all_arguments(&self) -> Vec<String> {
        [&self.invocation.arguments[..], &inherited_arguments()].concat()
    }

    /// What the files of variables assign: those that the arguments name, and those beside the configuration that
    /// `is_read` picks.
    fn variable_files(&self, is_read: fn(&str) -> bool) -> Vec<Map<String, Value>> {
        let folder = &self.scratch_dir.folder;
        let beside = visible_entries(folder).into_iter().flatten().filter(|file| is_read(&name_of(file)));
        let named = self
            .all_arguments()
            .into_iter()
            .map(|word| folder.join(word.trim_start_matches('-').trim_start_matches("var-file=")));
        beside.chain(named).filter_map(|file| assignments(&Source::read(&Disk, &file).ok()?).ok()).collect()
    }

    /// The input variables to which the plan is given a value.
    pub fn variable_names(&self) -> Vec<String> {
        let in_files =
            self.variable_files(|name| name.starts_with("terraform.tfvars") || name.contains(".auto.tfvars"));
        let assigned = variable_flags(&self.all_arguments()).into_iter();
        let assigned = assigned.filter_map(|word| {
            Some(word.trim_start_matches('-').trim_start_matches("var=").split_once('=')?.0.to_owned())
        });
        let inherited = std::env::vars_os().chain(self.invocation.environment.clone());
        let inherited =
            inherited.filter_map(|(name, _)| Some(name.to_str()?.strip_prefix("TF_VAR_")?.to_owned()));
        in_files
            .into_iter()
            .flat_map(|values| values.into_iter().map(|(name, _)| name))
            .chain(assigned)
            .chain(inherited)
            .collect()
    }

    /// Values that the plan is given, and that its errors may repeat.
    pub fn variable_values(&self) -> Vec<String> {
        let (arguments, folder) = (self.all_arguments(), &self.scratch_dir.folder);
        let in_files = self.variable_files(|name| name.contains(".tfvars"));
        let in_files = in_files.into_iter().flat_map(|values| strings_in(&values.into()));
        let assigned = arguments
            .iter()
            .filter_map(|word| Some(word.trim_start_matches("-var=").split_once('=')?.1.to_owned()));
        let root =
            RootModule { disk: &Disk, folder: folder.clone(), data_folder: self.scratch_dir.data_folder() };
        let in_files = in_files.chain(Configuration::new(root, None).sensitive_defaults());
        assigned.chain(secrets_in_environment()).chain(self.invocation.secrets()).chain(in_files).collect()
    }

    pub(super) fn command(&self, verb: &str) -> Command {
        let mut command = self.invocation.program.command(&self.scratch_dir.folder);
        command.envs(self.invocation.environment.iter().cloned());
        command.arg(verb).env("PWD", &self.scratch_dir.folder);
        command.env("TF_DATA_DIR", self.scratch_dir.data_folder()).env("TF_WORKSPACE", self.workspace);
        // A provider that is killed leaves its socket there.
        let temporary = if cfg!(windows) { &["TMP", "TEMP"][..] } else { &["TMPDIR"] };
        command.envs(temporary.iter().map(|name| (name, self.scratch_dir.scratch())));
        // Since Go 1.23, a program follows the junctions of the copy only with this.
        if cfg!(windows) {
            command.env(
                "GODEBUG",
                Vec::from_iter(sys::variable("GODEBUG").into_iter().chain(["winsymlink=0".into()])).join(","),
            );
        }

        for name in ["TF_LOG_PATH", "TF_ENCRYPTION", "TF_CLI_ARGS", "TF_CLI_ARGS_plan", "TF_CLI_ARGS_show"] {
            command.env_remove(name);
        }
        let encryption =
            std::env::var("TF_ENCRYPTION").ok().and_then(|text| encryption_for_other_states(&text));
        command.envs(encryption.map(|text| ("TF_ENCRYPTION", text)));
        command
    }

    pub(super) fn run(&self, mut command: Command) -> Result<Output> {
        process::run_until_interrupted(&mut command, PLAN_TIMEOUT).with_context(|| {
            format!("{} needs `{}` (see --cli), which could not be run", self.purpose, self.name())
        })
    }

    /// The state after importing an object into `state`, or why that failed.
    pub fn import(&self, state: &str, address: &str, id: &str) -> Result<Result<String, Vec<PlanError>>> {
        self.scratch_dir.set_state(state)?;
        let given =
            sys::variable("TF_CLI_ARGS_import").and_then(|words| shlex::split(&words)).unwrap_or_default();
        let variables =
            variable_flags(&[inherited_arguments(), given, self.invocation.arguments.clone()].concat());
        let mut import = self.command("import");
        import.env("TF_CLI_ARGS_import", shlex::try_join(variables.iter().map(String::as_str))?);
        import.args(["-input=false", "-lock=false", "-no-color", address, id]);
        let output = self.run(import)?;
        Ok(if output.status.success() {
            Ok(self.scratch_dir.state()?)
        } else {
            Err(FailedPlan::of(&output, false).errors)
        })
    }

    pub fn plan(&self, state: &str, refresh: bool) -> Result<PlanOutput> {
        self.scratch_dir.set_state(state)?;
        let mut plan = self.command("plan");
        // Our own flags come last and so override these, but no flag turns `-json` off in every version.
        let mut inherited = inherited_arguments();
        inherited.retain(|word| flag_among(std::slice::from_ref(word), &["json", "json-into"]).is_none());
        // They stay in the environment, where other users cannot read them.
        plan.env("TF_CLI_ARGS_plan", shlex::try_join(inherited.iter().map(String::as_str))?);
        plan.args(&self.invocation.arguments).args([
            "-input=false",
            "-lock=false",
            "-no-color",
            "-detailed-exitcode=false",
        ]);
        plan.arg(format!("-refresh={refresh}")).arg("-out").arg(self.scratch_dir.plan_file());
        // Only this log gives the address of each error.
        plan.args((self.is_at_least(Version::new(0, 15, 3)) == Some(true)).then_some("-json"));
        let output = self.run(plan)?;
        // A release that saves a plan with errors also logs the changes that it could plan.
        let lists_changes = !output.status.success() && self.scratch_dir.plan_file().exists();
        let show = || self.show(&self.scratch_dir.plan_file());
        let result = match (output.status.success(), self.has_json()) {
            (true, true) => show()?.map_or_else(|errors| PlanOutput::Failed(errors.into()), PlanOutput::Json),
            (true, false) => PlanOutput::Text(String::from_utf8_lossy(&output.stdout).into_owned()),
            (false, _) => {
                let mut failed = FailedPlan::of(&output, lists_changes);
                if lists_changes && failed.errors.iter().all(PlanError::is_from_prevent_destroy) {
                    failed.json = show()?.ok();
                }
                PlanOutput::Failed(failed)
            }
        };
        self.scratch_dir.remove_state_and_plan()?;
        Ok(result)
    }

    /// The JSON of a saved plan.
    pub fn show(&self, saved: &Path) -> Result<Result<Vec<u8>, Vec<PlanError>>> {
        let mut show = self.command("show");
        show.args(["-no-color", "-json"]).arg(std::path::absolute(saved)?);
        let output = self.run(show)?;
        Ok(if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(FailedPlan::of(&output, false).errors)
        })
    }
}
