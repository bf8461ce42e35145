//! Variables from the environment, from files and from flags, each overriding the one before.
//!
//! No message here repeats what the user gave, since a mistyped secret can end up in any part of it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::args::ExamineArgs;
use super::console;
use crate::expr::Expr;
use crate::hcl::Source;
use crate::migration::Catalogue;
use crate::plan::Inputs;
use crate::text::count;

pub fn resolve(args: &ExamineArgs, catalogue: &Catalogue) -> Result<Inputs> {
    let variables = || catalogue.migrations.iter().flat_map(|migration| &migration.variables);
    let names: Vec<&str> = variables().map(|variable| variable.name.as_str()).collect();
    let declared = format!("the migrations declare: {}", names.join(", "));
    let mut values = Map::new();
    for name in &names {
        let key = format!("TFSTATE_FIX_VAR_{name}");
        if let Some(value) = std::env::var_os(&key) {
            let value = value.into_string().map_err(|_| anyhow!("{key} is not valid UTF-8"))?;
            values.insert(name.to_string(), value.into());
        }
    }
    for path in &args.var_file {
        let (known, unknown): (Map<_, _>, Map<_, _>) =
            read_file(path)?.into_iter().partition(|(name, _)| names.contains(&name.as_str()));
        if !unknown.is_empty() {
            console::warn(&format!(
                "{}: ignored {}; {declared}",
                path.display(),
                count(unknown.len(), "unknown variable")
            ));
        }
        values.extend(known);
    }
    for assignment in &args.var {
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

fn read_file(path: &Path) -> Result<Map<String, Value>> {
    let source = Source::read(path)?;
    // No HCL body starts with a brace.
    if source.text.trim_start().starts_with('{') {
        return serde_json::from_str(&source.text)
            .map_err(|error| anyhow!("{}: {}", source.name, crate::json::describe_error(&error)));
    }
    let body = source.parse()?;
    if let Some(block) = body.blocks().next() {
        return Err(source.at(block).error("expected `name = value`, not a block"));
    }
    let assignments = body
        .attributes()
        .map(|item| Ok((item.key.as_str().to_owned(), Expr::constant(&source, &item.value)?)));
    assignments.collect()
}
