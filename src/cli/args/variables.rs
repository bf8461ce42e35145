//! The variables of migrations, from the environment, from files and from flags, each overriding the one before.
//!
//! No message here repeats what the user gave, since a mistyped secret can end up in any part of it.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::plan_flags::PlanFlags;
use crate::commands::repair::Inputs;
use crate::migration::Catalogue;
use crate::terraform::GivenArgument;

pub fn resolve_variables(states: &[PathBuf], plans: &PlanFlags, catalogue: &Catalogue) -> Result<Inputs> {
    let variables = || catalogue.migrations.iter().flat_map(|migration| &migration.variables);
    let names = catalogue.variable_names();
    for path in states.iter().chain(plans.variable_files()).filter(|path| !path.exists()) {
        let text = path.to_string_lossy();
        if let Some(name) = names.iter().find(|name| text.starts_with(&format!("{name}="))) {
            anyhow::bail!("{name}=… stands where a file belongs; write --var before it");
        }
    }
    let mut values = Map::new();
    for name in &names {
        let key = format!("TFSTATE_FIX_VAR_{name}");
        if let Some(value) = std::env::var_os(&key) {
            let value = value.into_string().map_err(|_| anyhow!("{key} is not valid UTF-8"))?;
            values.insert(name.to_string(), value.into());
        }
    }
    let arguments = plans.arguments()?;
    for given in &arguments.given {
        if let GivenArgument::File(file) = given {
            values.extend(file.values.clone().into_iter().filter(|(name, _)| names.contains(&name.as_str())));
        }
    }
    for given in &arguments.given {
        if let GivenArgument::Variable { name, value } = given
            && names.contains(&name.as_str())
        {
            let is_sensitive = variables().any(|variable| variable.name == *name && variable.is_sensitive);
            ensure!(!value.is_empty() || !is_sensitive, "--var {name} is empty");
            values.insert(name.clone(), value.clone().into());
        }
    }
    // Written as a secret, the text of a map would pass for a repair.
    for variable in variables().filter(|variable| variable.per.is_some()) {
        let text = values.get(&variable.name).and_then(Value::as_str).unwrap_or_default().trim();
        let is_map = text.starts_with('{') && text.ends_with('}') && text.contains(['=', ':']);
        ensure!(!is_map, "{} looks like a map, which only a --var-file can give", variable.name);
    }
    Ok(Inputs::new(values, variables()))
}
