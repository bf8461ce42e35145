//! The values that the variables of a root module are given, from all the places in which Terraform looks.

use std::ffi::OsString;
use std::path::Path;

use serde_json::{Map, Value};

use super::arguments::variable_arguments;
use super::{GivenArgument, PlanArguments};
use crate::base::name_of;
use crate::hcl::{Source, assignments};
use crate::sys::{Disk, visible_entries};

/// The value of each variable. `environment` is added to that of this process, and `inherited` are the flags of
/// `TF_CLI_ARGS` and of the settings. Of two values, the later one counts.
pub fn given_values(
    module: &Path,
    environment: &[(OsString, OsString)],
    inherited: &[String],
    given: &PlanArguments,
) -> Map<String, Value> {
    let of_variable = |(name, value): (OsString, OsString)| {
        Some((name.to_str()?.strip_prefix("TF_VAR_")?.to_owned(), Value::from(value.to_str()?)))
    };
    let mut values =
        Map::from_iter(std::env::vars_os().chain(environment.iter().cloned()).filter_map(of_variable));
    let in_file =
        |file: &Path| Source::read(&Disk, file).and_then(|source| assignments(&source)).unwrap_or_default();
    let mut automatic = visible_entries(module).unwrap_or_default();
    automatic.retain(|file| name_of(file).trim_end_matches(".json").ends_with(".auto.tfvars"));
    for file in
        ["terraform.tfvars", "terraform.tfvars.json"].map(|name| module.join(name)).iter().chain(&automatic)
    {
        values.extend(in_file(file));
    }
    let of_words = |words: &[String]| {
        let of_flag = |(flag, value): (String, String)| match value.split_once('=') {
            Some((name, text)) if flag == "var" => Map::from_iter([(name.to_owned(), text.into())]),
            _ => in_file(&module.join(value)),
        };
        Vec::from_iter(variable_arguments(words).into_iter().flat_map(of_flag))
    };
    values.extend(of_words(inherited));
    // A flag and its value may be two words.
    for run in given.given.chunk_by(|a, b| matches!((a, b), (GivenArgument::Word(_), GivenArgument::Word(_))))
    {
        match &run[0] {
            GivenArgument::Variable { name, value } => _ = values.insert(name.clone(), value.as_str().into()),
            GivenArgument::File(file) => values.extend(file.values.clone()),
            GivenArgument::Word(_) => {
                values.extend(of_words(&Vec::from_iter(run.iter().filter_map(GivenArgument::word))))
            }
        }
    }
    values
}
