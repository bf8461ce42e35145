//! Running the user's `terraform plan` and `import` in a [`ScratchDir`].

use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::scratch_dir::ScratchDir;
use super::storage::encryption_for_other_states;
use super::{Program, Workdir, secrets_in_environment};
use crate::base::{name_of, pattern};
use crate::hcl::{Source, assignments};
use crate::redact::strings_in;
use crate::sys;
use crate::sys::{Disk, process, visible_entries};

/// With these, a plan would read another state, write a file, or not be the plan that comes next.
const REFUSED: [&str; 6] = ["state", "state-out", "backup", "destroy", "refresh-only", "generate-config-out"];
/// We set these ourselves, or must read the output that they would change.
const OURS: [&str; 4] = ["out", "refresh", "json", "json-into"];
const PLAN_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

/// What came of one `plan`. All of it may hold secrets.
pub enum PlanOutput {
    Json(Vec<u8>),
    /// Terraform 0.11 has no plan JSON.
    Text(String),
    /// The first line of each error.
    Errors(Vec<String>),
}

/// A runner of plans and imports on given states in a scratch copy of one working directory.
pub struct PlanRunner<'a> {
    /// What needs it, as messages name that.
    purpose: &'static str,
    program: Program,
    workspace: &'a str,
    arguments: &'a [String],
    scratch_dir: ScratchDir,
    /// Terraform 0.11 has no plan JSON.
    has_json: bool,
}

fn flag_among<'f>(words: &[String], flags: &[&'f str]) -> Option<&'f str> {
    let names: Vec<_> = words
        .iter()
        .filter_map(|word| word.strip_prefix('-')?.trim_start_matches('-').split('=').next())
        .collect();
    flags.iter().copied().find(|flag| names.contains(flag))
}

fn inherited_arguments() -> Vec<String> {
    let words = |name| shlex::split(&std::env::var(name).ok()?);
    ["TF_CLI_ARGS_plan", "TF_CLI_ARGS"].into_iter().filter_map(words).flatten().collect()
}

/// The `-var` and `-var-file` flags among the arguments of a plan, which are all that an import takes of them.
fn variable_flags(words: &[String]) -> Vec<String> {
    let is_flag = |word: &String| flag_among(std::slice::from_ref(word), &["var", "var-file"]).is_some();
    let follows_flag =
        |place: usize| place > 0 && is_flag(&words[place - 1]) && !words[place - 1].contains('=');
    words
        .iter()
        .enumerate()
        .filter(|(place, word)| is_flag(word) || follows_flag(*place))
        .map(|(_, word)| word.clone())
        .collect()
}

pub fn check_plan_arguments(arguments: &[String]) -> Result<()> {
    if let Some(flag) = flag_among(arguments, &[&REFUSED[..], &OURS].concat()) {
        bail!("--verify-arg cannot be -{flag}: the plans must be plain ones of our own copies of the state");
    }
    match flag_among(&inherited_arguments(), &REFUSED) {
        Some(flag) => bail!("--verify cannot run with -{flag} in TF_CLI_ARGS"),
        None => Ok(()),
    }
}

impl<'a> PlanRunner<'a> {
    pub fn new(
        purpose: &'static str,
        program: Program,
        workdir: &'a Workdir,
        arguments: &'a [String],
    ) -> Result<Self> {
        ensure!(!program.is_terragrunt(), "{purpose} runs terraform or tofu, and not terragrunt");
        let scratch_dir =
            ScratchDir::of(workdir).context("cannot make a private copy of the working directory")?;
        let mut planner = PlanRunner {
            purpose,
            program,
            workspace: &workdir.workspace,
            arguments,
            scratch_dir,
            has_json: true,
        };
        let version = planner.run(planner.command("version"))?.stdout;
        planner.has_json =
            !pattern(r"^Terraform v0\.([0-9]|1[01])\.").is_match(&String::from_utf8_lossy(&version));
        Ok(planner)
    }

    pub fn name(&self) -> String {
        self.program.name()
    }

    /// Values that the plan is given, and that its errors may repeat.
    pub fn variable_values(&self) -> Vec<String> {
        let arguments = [self.arguments, &inherited_arguments()].concat();
        let folder = &self.scratch_dir.folder;
        let automatic =
            visible_entries(folder).into_iter().flatten().filter(|file| name_of(file).contains(".tfvars"));
        let named = arguments
            .iter()
            .map(|word| folder.join(word.trim_start_matches('-').trim_start_matches("var-file=")));
        let in_files =
            automatic.chain(named).filter_map(|file| assignments(&Source::read(&Disk, &file).ok()?).ok());
        let in_files = in_files.flat_map(|values| strings_in(&values.into()));
        let assigned = arguments
            .iter()
            .filter_map(|word| Some(word.trim_start_matches("-var=").split_once('=')?.1.to_owned()));
        assigned.chain(secrets_in_environment()).chain(in_files).collect()
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = self.program.command(&self.scratch_dir.folder);
        command.arg(verb).env("PWD", &self.scratch_dir.folder);
        command.env("TF_DATA_DIR", self.scratch_dir.data_folder()).env("TF_WORKSPACE", self.workspace);
        // A provider that is killed leaves its socket there.
        command.env("TMPDIR", self.scratch_dir.scratch());

        for name in ["TF_LOG_PATH", "TF_ENCRYPTION", "TF_CLI_ARGS", "TF_CLI_ARGS_plan", "TF_CLI_ARGS_show"] {
            command.env_remove(name);
        }
        let encryption =
            std::env::var("TF_ENCRYPTION").ok().and_then(|text| encryption_for_other_states(&text));
        command.envs(encryption.map(|text| ("TF_ENCRYPTION", text)));
        command
    }

    fn run(&self, mut command: Command) -> Result<Output> {
        process::run_until_interrupted(&mut command, PLAN_TIMEOUT).with_context(|| {
            format!("{} needs `{}` (see --cli), which could not be run", self.purpose, self.name())
        })
    }

    /// The state after importing an object into `state`, or the first line of each error.
    pub fn import(&self, state: &str, address: &str, id: &str) -> Result<Result<String, Vec<String>>> {
        self.scratch_dir.set_state(state)?;
        let given =
            sys::variable("TF_CLI_ARGS_import").and_then(|words| shlex::split(&words)).unwrap_or_default();
        let variables = variable_flags(&[inherited_arguments(), given, self.arguments.to_vec()].concat());
        let mut import = self.command("import");
        import.env("TF_CLI_ARGS_import", shlex::try_join(variables.iter().map(String::as_str))?);
        import.args(["-input=false", "-lock=false", "-no-color", address, id]);
        let output = self.run(import)?;
        Ok(if output.status.success() {
            Ok(self.scratch_dir.state()?)
        } else {
            Err(errors(&String::from_utf8_lossy(&output.stderr)))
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
        plan.args(self.arguments).args([
            "-input=false",
            "-lock=false",
            "-no-color",
            "-detailed-exitcode=false",
        ]);
        plan.arg(format!("-refresh={refresh}")).arg("-out").arg(self.scratch_dir.plan_file());
        let mut output = self.run(plan)?;
        if output.status.success() && self.has_json {
            let mut show = self.command("show");
            show.args(["-no-color", "-json"]).arg(self.scratch_dir.plan_file());
            output = self.run(show)?;
        }
        Ok(match (output.status.success(), self.has_json) {
            (false, _) => PlanOutput::Errors(errors(&String::from_utf8_lossy(&output.stderr))),
            (true, true) => PlanOutput::Json(output.stdout),
            (true, false) => PlanOutput::Text(String::from_utf8_lossy(&output.stdout).into_owned()),
        })
    }
}

/// Only the headlines: the details quote the configuration and its values.
fn errors(said: &str) -> Vec<String> {
    let said = anstream::adapter::strip_str(said).to_string();
    let lines = said.lines().map(|line| line.trim_start_matches(['│', ' ', '\t']));
    let headlines = lines
        .filter_map(|line| ["Error: ", "* ", "panic: "].iter().find_map(|start| line.strip_prefix(start)));
    let mut errors: Vec<String> = headlines.map(str::to_owned).collect();
    errors.dedup();
    if errors.is_empty() { vec!["it gave no reason".into()] } else { errors }
}
