//! The arguments and the variables that the user has for `terraform plan`, from flags and from the environment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};

use super::flags::{REFUSED, flag_among, is_flag, refused_among};
use super::variables::declared_variables;
use super::{VariableFile, Workdir};
use crate::base::portable_text;
use crate::sys::{self, Scratch};

/// What a printed command has in place of a value that may be a secret, or of a file that cannot be read again.
pub const LEFT_OUT: &str = "...";

/// One flag of the command line that is meant for plans.
pub enum GivenArgument {
    /// `--var`
    Variable { name: String, value: String },
    /// `--var-file`
    File(VariableFile),
    /// `--plan-arg`
    Word(String),
}

impl GivenArgument {
    pub(super) fn word(&self) -> Option<String> {
        if let GivenArgument::Word(word) = self { Some(word.clone()) } else { None }
    }
}

/// What the command line gives to the plans of a run.
#[derive(Default)]
pub struct PlanArguments {
    /// The flags in the order of the command line, which decides between two values of a variable.
    pub given: Vec<GivenArgument>,
    /// How long one run of Terraform may take.
    pub timeout: Duration,
    /// The variables of each working directory that [`PlanArguments::read_declared`] has been asked about.
    declared: Mutex<BTreeMap<PathBuf, BTreeSet<String>>>,
}

/// The [`PlanArguments`] as the plans of one directory get them.
#[derive(Default)]
pub struct PreparedArguments {
    pub words: Vec<String>,
    /// The path of each file of variables that was written for these plans, and the user's name for it.
    pub files: Vec<[String; 2]>,
    folder: Option<Scratch>,
}

impl PlanArguments {
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(3600);

    pub fn new(given: Vec<GivenArgument>, timeout: Duration) -> Self {
        PlanArguments { given, timeout, declared: Mutex::default() }
    }

    /// The values of `--plan-arg`.
    pub fn words(&self) -> Vec<String> {
        self.given.iter().filter_map(GivenArgument::word).collect()
    }

    pub fn has_variables(&self) -> bool {
        self.given.len() > self.words().len() || !variable_flags(&self.words()).is_empty()
    }

    /// Fails if a plan with these arguments would not be a plain one of the state that we mean.
    pub fn check(&self) -> Result<()> {
        if let Some(flag) = refused_among(&self.words()) {
            bail!(
                "--plan-arg cannot be -{flag}: the plans must be plain ones, of the state that is being examined"
            );
        }
        match flag_among(&inherited_arguments(sys::variable), &REFUSED) {
            Some(flag) => bail!("no plan can run here with -{flag} in TF_CLI_ARGS"),
            None => Ok(()),
        }
    }

    /// The arguments for a working directory whose root module is in `module`, with only the variables that it declares.
    pub(super) fn prepare_for(&self, workdir: &Workdir, module: &Path) -> Result<PreparedArguments> {
        self.prepare_with(workdir.plan_words(), &self.read_declared(workdir, module))
    }

    /// The arguments, with only the variables that are `declared`. Those `of_settings` come first, so that the flags win.
    pub(super) fn prepare_with(
        &self,
        of_settings: Vec<String>,
        declared: &BTreeSet<String>,
    ) -> Result<PreparedArguments> {
        let mut prepared = PreparedArguments { words: of_settings, ..PreparedArguments::default() };
        for given in &self.given {
            match given {
                GivenArgument::Word(word) => prepared.words.push(word.clone()),
                GivenArgument::Variable { name, value } if declared.contains(name) => {
                    prepared.words.push(format!("-var={name}={value}"));
                }
                GivenArgument::Variable { .. } => {}
                GivenArgument::File(file) => prepared.add_file(file, declared)?,
            }
        }
        Ok(prepared)
    }

    /// The variables of a working directory whose root module is in `module`, if any are given at all.
    pub fn read_declared(&self, workdir: &Workdir, module: &Path) -> BTreeSet<String> {
        let declared = if self.has_variables() { declared_variables(module) } else { BTreeSet::new() };
        self.declared().insert(workdir.folder.clone(), declared.clone());
        declared
    }

    fn declared(&self) -> MutexGuard<'_, BTreeMap<PathBuf, BTreeSet<String>>> {
        self.declared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The variables that the directories of the run declare, as far as it has come across them.
    pub fn declared_so_far(&self) -> BTreeSet<String> {
        self.declared().values().flatten().cloned().collect()
    }

    /// The flags that give the same again, for a command on `workdir` that is printed. No value of a variable is in them.
    pub fn flags_for(&self, workdir: &Workdir) -> Vec<String> {
        let declared = self.declared().get(&workdir.folder).cloned().unwrap_or_default();
        let (mut flags, mut is_assignment) = (Vec::new(), false);
        for given in &self.given {
            match given {
                GivenArgument::Variable { name, .. } if declared.contains(name) => {
                    flags.push(format!("--var={name}={LEFT_OUT}"))
                }
                GivenArgument::Variable { .. } => {}
                GivenArgument::File(file) if file.is_regular => {
                    flags.push(format!("--var-file={}", file.name()))
                }
                GivenArgument::File(_) => flags.push(format!("--var-file={LEFT_OUT}")),
                GivenArgument::Word(word) => {
                    let assignment = match word.trim_start_matches('-') {
                        "var" if word.starts_with('-') => {
                            is_assignment = true;
                            continue;
                        }
                        _ if std::mem::take(&mut is_assignment) => Some(word.as_str()),
                        flag => flag.strip_prefix("var="),
                    };
                    flags.push(match assignment.map(|text| text.split_once('=').unwrap_or_default().0) {
                        Some(name) => format!("--var={name}={LEFT_OUT}"),
                        None => format!("--plan-arg={word}"),
                    });
                }
            }
        }
        if self.timeout != PlanArguments::USUAL_TIMEOUT {
            flags.push(format!("--plan-timeout={}", humantime::format_duration(self.timeout)));
        }
        flags
    }
}

impl PreparedArguments {
    fn add_file(&mut self, file: &VariableFile, declared: &BTreeSet<String>) -> Result<()> {
        let Some(text) = file.with_only(declared) else { return Ok(()) };
        let folder = match &self.folder {
            Some(folder) => folder,
            None => self.folder.insert(sys::private_scratch()?),
        };
        let path = folder.path().join(format!("{}.{}", self.files.len(), file.ending()));
        sys::write_private(&path, text.as_bytes())?;
        self.words.push(format!("-var-file={}", portable_text(&path)));
        self.files.push([portable_text(&path), file.name().into()]);
        Ok(())
    }
}

/// The last value of a flag, which may follow it as a word of its own.
pub fn value_of<'w>(words: &'w [String], flag: &str) -> Option<&'w str> {
    let index = words.iter().rposition(|word| is_flag(word, flag))?;
    words[index].split_once('=').map(|(_, value)| value).or(words.get(index + 1).map(String::as_str))
}

/// The arguments that a plan gets from an environment, in which `variable` looks up a name.
pub fn inherited_arguments(variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let words = |name| shlex::split(&variable(name)?);
    ["TF_CLI_ARGS_plan", "TF_CLI_ARGS"].into_iter().filter_map(words).flatten().collect()
}

/// Gives a command such as `state pull` more arguments, where other users of the machine cannot read them. They come
/// after those that its environment has for it already.
pub fn pass_in_environment(command: &mut Command, verbs: &[&str], words: &[String]) -> Result<()> {
    let name = format!("TF_CLI_ARGS_{}", verbs.join("_").replace('-', "_"));
    let earlier = match command.get_envs().find(|(variable, _)| **variable == *name) {
        Some((_, value)) => value.map(|value| value.to_string_lossy().into_owned()),
        None => sys::variable(&name),
    };
    let later = shlex::try_join(words.iter().map(String::as_str))?;
    command.env(name, format!("{} {later}", earlier.unwrap_or_default()).trim());
    Ok(())
}

/// The `-var` and `-var-file` flags among the arguments of a plan, which are all that other commands take of them.
pub fn variable_flags(words: &[String]) -> Vec<String> {
    let is_wanted = |word: &str| is_flag(word, "var") || is_flag(word, "var-file");
    let follows_flag =
        |index: usize| index > 0 && is_wanted(&words[index - 1]) && !words[index - 1].contains('=');
    let wanted = words.iter().enumerate().filter(|(index, word)| is_wanted(word) || follows_flag(*index));
    wanted.map(|(_, word)| word.clone()).collect()
}

/// Each `-var` and `-var-file` among the arguments of a plan, by its name without dashes and with its value.
pub fn variable_arguments(words: &[String]) -> Vec<(String, String)> {
    let (mut words, mut found) = (variable_flags(words).into_iter(), Vec::new());
    while let Some(word) = words.next() {
        found.push(match word.trim_start_matches('-').split_once('=') {
            Some((flag, value)) => (flag.into(), value.into()),
            None => (word.trim_start_matches('-').into(), words.next().unwrap_or_default()),
        });
    }
    found
}

/// Fails if Terragrunt adds an argument with which a plan would not be a plain one of our copy of the state.
pub fn check_added_arguments(arguments: &[String]) -> Result<()> {
    match flag_among(arguments, &REFUSED) {
        Some(flag) => {
            bail!("Terragrunt gives each plan -{flag}, with which it cannot run on a copy of the state")
        }
        None => Ok(()),
    }
}
