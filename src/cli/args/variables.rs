//! Variables from the environment, from files and from flags, each overriding the one before.
//!
//! No message here repeats what the user gave, since a mistyped secret can end up in any part of it.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::MigrateArgs;
use crate::base::count;
use crate::cli::console;
use crate::hcl::{Source, assignments};
use crate::migration::{Catalogue, StorageCheck};
use crate::plan::Inputs;
use crate::sys::Disk;

pub fn resolve(args: &MigrateArgs, catalogue: &Catalogue) -> Result<Inputs> {
    let variables = || catalogue.migrations.iter().flat_map(|migration| &migration.variables);
    let names: Vec<&str> =
        variables().map(|variable| variable.name.as_str()).chain([StorageCheck::VARIABLE]).collect();
    let declared = format!("the migrations declare: {}", names.join(", "));
    for path in args.states.iter().chain(&args.choice.var_file).filter(|path| !path.exists()) {
        if let Some(name) = names.iter().find(|name| path.to_string_lossy().starts_with(&format!("{name}=")))
        {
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
    for path in &args.choice.var_file {
        let (known, unknown): (Map<_, _>, Map<_, _>) = assignments(&Source::read(&Disk, path)?)?
            .into_iter()
            .partition(|(name, _)| names.contains(&name.as_str()));
        if !unknown.is_empty() {
            console::warn(&format!(
                "{}: ignored {}; {declared}",
                path.display(),
                count(unknown.len(), "unknown variable")
            ));
        }
        values.extend(known);
    }
    for assignment in &args.choice.var {
        let (name, value) =
            assignment.split_once('=').context("--var takes NAME=VALUE, with no space around the =")?;
        ensure!(names.contains(&name), "--var names an unknown variable; {declared}");
        ensure!(
            !value.is_empty() || !variables().any(|v| v.name == name && v.is_sensitive),
            "--var {name} is empty"
        );
        values.insert(name.to_owned(), value.into());
    }
    // Written as a secret, the text of a map would pass for a repair.
    for variable in variables().filter(|variable| variable.per.is_some()) {
        let text = values.get(&variable.name).and_then(Value::as_str).unwrap_or_default().trim();
        let is_map = text.starts_with('{') && text.ends_with('}') && text.contains(['=', ':']);
        ensure!(!is_map, "{} looks like a map, which only a --var-file can give", variable.name);
    }
    Ok(Inputs::new(values, variables()))
}
