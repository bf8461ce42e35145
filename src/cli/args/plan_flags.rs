//! The flags that give variables and arguments to the plans of a run.
//!
//! No message here repeats what the user gave, since a mistyped secret can end up in any part of it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::write::parse_wait;
use crate::run::RunOptions;
use crate::terraform::{GivenArgument, LEFT_OUT, PlanArguments, VariableFile};

/// The flags as clap gives them, each in a list of its own.
#[derive(Args)]
struct Flags {
    // Plain strings: clap would print a value that it rejects, and this one may be a secret.
    /// A variable of the configuration or of a migration; TF_VAR_name and TFSTATE_FIX_VAR_name keep a secret out of the
    /// shell's history
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true, help_heading = "Evidence and inputs")]
    var: Vec<String>,
    /// A file of variables, such as prod.tfvars
    #[arg(long, value_name = "FILE", help_heading = "Evidence and inputs")]
    var_file: Vec<PathBuf>,
    /// Another argument for the plans that are run, as in --plan-arg=-target=module.db
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    #[arg(help_heading = "Evidence and inputs")]
    plan_arg: Vec<String>,
    /// How long one plan may take. It is then stopped, and the entries that it was waiting for are named
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_wait)]
    #[arg(help_heading = "Evidence and inputs")]
    plan_timeout: Duration,
}

/// The flags for plans with their order, since the last value of a variable is the one that counts.
pub struct PlanFlags {
    flags: Flags,
    /// The positions on the command line of each `--var`, each `--var-file` and each `--plan-arg`.
    positions: [Vec<usize>; 3],
    resolved: OnceLock<Arc<PlanArguments>>,
}

impl FromArgMatches for PlanFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let positions = ["var", "var_file", "plan_arg"].map(|id| positions_of(matches, id));
        Ok(PlanFlags { flags: Flags::from_arg_matches(matches)?, positions, resolved: OnceLock::new() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        PlanFlags::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl Args for PlanFlags {
    fn augment_args(command: Command) -> Command {
        Flags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args_for_update(command)
    }
}

/// The flags for variables of a command that makes no plan, and needs them only for the key of an encrypted state.
#[derive(Args)]
struct KeyFlags {
    /// A variable that the key of an encrypted state needs; TF_VAR_name keeps a secret out of the shell's history
    #[arg(long, value_name = "NAME=VALUE", allow_hyphen_values = true, help_heading = "Encrypted states")]
    var: Vec<String>,
    /// A file of such variables
    #[arg(long, value_name = "FILE", help_heading = "Encrypted states")]
    var_file: Vec<PathBuf>,
}

/// [`KeyFlags`] with their order.
pub struct KeyVariables(PlanFlags);

impl FromArgMatches for KeyVariables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let KeyFlags { var, var_file } = KeyFlags::from_arg_matches(matches)?;
        let flags = Flags { var, var_file, plan_arg: Vec::new(), plan_timeout: PlanArguments::USUAL_TIMEOUT };
        let positions = [positions_of(matches, "var"), positions_of(matches, "var_file"), Vec::new()];
        Ok(KeyVariables(PlanFlags { flags, positions, resolved: OnceLock::new() }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        KeyVariables::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl Args for KeyVariables {
    fn augment_args(command: Command) -> Command {
        KeyFlags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        KeyFlags::augment_args_for_update(command)
    }
}

impl KeyVariables {
    /// The options of a run, with these variables.
    pub fn added_to(&self, mut options: RunOptions) -> Result<RunOptions> {
        options.resolver.access.plan_arguments = self.0.arguments()?;
        Ok(options)
    }
}

fn positions_of(matches: &ArgMatches, id: &str) -> Vec<usize> {
    matches.indices_of(id).into_iter().flatten().collect()
}

impl PlanFlags {
    pub fn variable_files(&self) -> &[PathBuf] {
        &self.flags.var_file
    }

    /// Reads the files, on the first call only.
    pub fn arguments(&self) -> Result<Arc<PlanArguments>> {
        if let Some(resolved) = self.resolved.get() {
            return Ok(resolved.clone());
        }
        let Flags { var, var_file, plan_arg, plan_timeout } = &self.flags;
        let variable = |assignment: &String| {
            let (name, value) =
                assignment.split_once('=').context("--var takes NAME=VALUE, with no space around the =")?;
            ensure!(
                value != LEFT_OUT,
                "a --var has {LEFT_OUT} for its value; put the real value in its place"
            );
            Ok(GivenArgument::Variable { name: name.into(), value: value.into() })
        };
        let file = |path: &PathBuf| {
            ensure!(
                path.as_os_str() != LEFT_OUT,
                "a --var-file is {LEFT_OUT}; put the real file in its place"
            );
            VariableFile::read(path).map(GivenArgument::File)
        };
        let words = plan_arg.iter().map(|word| Ok(GivenArgument::Word(word.clone())));
        let given = var.iter().map(variable).chain(var_file.iter().map(file)).chain(words);
        let mut given =
            Vec::from_iter(self.positions.concat().into_iter().zip(given.collect::<Result<Vec<_>>>()?));
        given.sort_by_key(|(index, _)| *index);
        let arguments =
            PlanArguments::new(given.into_iter().map(|(_, given)| given).collect(), *plan_timeout);
        Ok(self.resolved.get_or_init(|| Arc::new(arguments)).clone())
    }
}
