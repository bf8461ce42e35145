//! The `dependency` blocks of Terragrunt's units.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use hcl_edit::visit::Visit;
use serde_json::{Value, json};

use super::{Program, Workdir};
use crate::base::{TERRAGRUNT_FILE, folder_of, tidy};
use crate::evidence::{Access, References};
use crate::hcl::Source;
use crate::json::items;
use crate::sys::{Disk, from_here, process, real_path};

/// The text that stands in for an output which a dependency does not have yet.
pub(super) const PLACEHOLDER: &str = "tfstate-fix-placeholder";

/// One `dependency` block through which a unit reads outputs.
pub struct Dependency {
    pub name: String,
    /// The unit that it leads to.
    pub folder: PathBuf,
    pub mock_outputs: Value,
    references: Rc<References>,
}

pub(super) fn printed_json(
    program: &Program,
    folder: &Path,
    arguments: &[&str],
    timeout: Duration,
) -> Result<Value> {
    let output = process::run_until_interrupted(program.command(folder).args(arguments), timeout)?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The references in the files of a unit, and in those that it includes or reads.
fn references_of(program: &Program, folder: &Path, timeout: Duration) -> References {
    let found = printed_json(program, folder, &["find", "--json", "--include", "--reading"], timeout)
        .unwrap_or_default();
    let own = items(&found).filter(|unit| unit["path"] == ".");
    let others =
        own.flat_map(|unit| items(&unit["include"]).chain(items(&unit["reading"]))).filter_map(Value::as_str);
    let mut references = References::default();
    for file in [TERRAGRUNT_FILE].into_iter().chain(others) {
        if let Ok(body) = Source::read(&Disk, &folder.join(file)).and_then(|source| source.parse()) {
            references.visit_body(&body);
        }
    }
    // A file that is read into a local has its dependencies below that.
    for steps in references.0.iter_mut().map(|reference| &mut reference.0) {
        steps.drain(..steps.iter().position(|step| step.name() == Some("dependency")).unwrap_or(0));
    }
    references
}

/// The units below `root` that depend on any other, each with the real paths of those.
pub fn dependents_below(
    program: &Program,
    root: &Path,
    timeout: Duration,
) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
    let found = printed_json(program, root, &["find", "--json", "--dependencies"], timeout)?;
    let path = |path: &Value| real_path(&root.join(path.as_str()?)).ok();
    let unit = |unit: &Value| {
        Some((
            from_here(&path(&unit["path"])?),
            Vec::from_iter(items(&unit["dependencies"]).filter_map(path)),
        ))
    };
    Ok(items(&found).filter_map(unit).filter(|(_, dependencies)| !dependencies.is_empty()).collect())
}

/// A value in which each step leads somewhere, and `leaf` is at their end.
fn shaped(steps: &[Access], leaf: &Value) -> Value {
    match steps.split_first() {
        None => leaf.clone(),
        Some((step, rest)) if let Some(name) = step.name() => json!({name: shaped(rest, leaf)}),
        Some((step, rest)) => {
            let index = if let Access::Key(Some(key)) = step { key.parse().unwrap_or(0_usize) } else { 0 };
            vec![shaped(rest, leaf); index.min(100) + 1].into()
        }
    }
}

fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(known), Value::Object(more)) => {
            more.into_iter().for_each(|(name, item)| merge(known.entry(name).or_insert(Value::Null), item));
        }
        (Value::Array(known), Value::Array(more)) if known.len() >= more.len() => {}
        (Value::Object(_) | Value::Array(_), Value::String(_)) => {}
        (into, more) => *into = more,
    }
}

fn with_placeholders(value: &Value) -> Value {
    match value {
        Value::String(_) => PLACEHOLDER.into(),
        Value::Array(items) => items.iter().map(with_placeholders).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, item)| (name, with_placeholders(item))).collect()
        }
        other => other.clone(),
    }
}

impl Dependency {
    /// The dependencies of a unit. There are none for another program, or if Terragrunt cannot tell.
    pub fn all_of(program: &Program, workdir: &Workdir, timeout: Duration) -> Vec<Self> {
        if !program.is_terragrunt() {
            return Vec::new();
        }
        let rendered =
            printed_json(program, &workdir.folder, &["render", "--json"], timeout).unwrap_or_default();
        let is_read = |block: &&Value| {
            block["enabled"] != false && block["skip"] != true && block["skip_outputs"] != true
        };
        let blocks = Vec::from_iter(items(&rendered["dependency"]).filter(is_read));
        if blocks.is_empty() {
            return Vec::new();
        }
        let references = Rc::new(references_of(program, &workdir.folder, timeout));
        let dependency = |block: &Value| {
            let path = real_path(&tidy(&workdir.folder.join(block["config_path"].as_str()?))).ok()?;
            Some(Dependency {
                name: block["name"].as_str()?.into(),
                folder: from_here(if path.is_file() { folder_of(&path) } else { &path }),
                mock_outputs: block["mock_outputs"].clone(),
                references: references.clone(),
            })
        };
        blocks.into_iter().filter_map(dependency).collect()
    }

    /// Whether the unit may read this output through it.
    pub fn reads(&self, output: &str) -> bool {
        let taken = self.references.outputs_taken(&["dependency", &self.name], &[]);
        taken.into_iter().any(|taken| taken.is_none_or(|name| name == output))
    }

    /// The outputs that the unit names, each with the steps that it takes into that.
    pub fn uses(&self) -> impl Iterator<Item = (&str, &[Access])> {
        let steps =
            self.references.0.iter().filter_map(|each| each.after(&["dependency", &self.name, "outputs"]));
        steps.filter_map(|steps| Some((steps.first()?.name()?, &steps[1..])))
    }

    /// A placeholder for each output that the unit names, in the shape of its mock or of its use. `leaf` ends each use.
    pub(super) fn placeholders(&self, leaf: &Value) -> Value {
        let mut all = json!({});
        for (name, steps) in self.uses() {
            merge(&mut all[name], shaped(steps, leaf));
        }
        for (name, mock) in self.mock_outputs.as_object().into_iter().flatten() {
            all[name] = with_placeholders(mock);
        }
        all
    }
}
