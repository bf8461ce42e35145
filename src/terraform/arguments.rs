//! The arguments that the user has for `terraform plan`, from flags and from the environment.

use anyhow::{Result, bail};

/// With these, a plan would read another state, write a file, or not be the plan that comes next.
const REFUSED: [&str; 6] = ["state", "state-out", "backup", "destroy", "refresh-only", "generate-config-out"];
/// We set these ourselves, or must read the output that they would change.
const OURS: [&str; 4] = ["out", "refresh", "json", "json-into"];

pub fn flag_among<'f>(words: &[String], flags: &[&'f str]) -> Option<&'f str> {
    let names: Vec<_> = words
        .iter()
        .filter_map(|word| word.strip_prefix('-')?.trim_start_matches('-').split('=').next())
        .collect();
    flags.iter().copied().find(|flag| names.contains(flag))
}

pub fn inherited_arguments() -> Vec<String> {
    let words = |name| shlex::split(&std::env::var(name).ok()?);
    ["TF_CLI_ARGS_plan", "TF_CLI_ARGS"].into_iter().filter_map(words).flatten().collect()
}

/// The `-var` and `-var-file` flags among the arguments of a plan, which are all that an import takes of them.
pub fn variable_flags(words: &[String]) -> Vec<String> {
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
        bail!(
            "--plan-arg or --verify-arg cannot be -{flag}: the plans must be plain ones of our own copies of the state"
        );
    }
    match flag_among(&inherited_arguments(), &REFUSED) {
        Some(flag) => bail!("no plan can run here with -{flag} in TF_CLI_ARGS"),
        None => Ok(()),
    }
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

/// The arguments without those of `-var`, whose values may be secrets.
pub fn without_variables(words: &[String]) -> Vec<String> {
    let is_var = |word: &String| flag_among(std::slice::from_ref(word), &["var"]).is_some();
    let is_value = |place: usize| place > 0 && is_var(&words[place - 1]) && !words[place - 1].contains('=');
    words
        .iter()
        .enumerate()
        .filter(|(place, word)| !is_var(word) && !is_value(*place))
        .map(|(_, word)| word.clone())
        .collect()
}
