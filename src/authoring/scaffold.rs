//! The text of a new migration: a working start, or a one-off edit made repeatable.

use anyhow::{Context, Result, ensure};
use heck::ToSnakeCase;
use serde_json::{Value, json};

use crate::base::quoted;
use crate::commands::edit::RecordedEdit;
use crate::hcl::Source;
use crate::json::{self, Path, Step};
use crate::migration::Migration;

pub fn start(id: &str) -> Result<String> {
    checked(include_str!("start.hcl").replace("ID", id))
}

/// The migration that repeats an edit. `recorded` has the edit for each resource type that `address` reached.
pub fn of_edit(id: &str, address: &str, creates: bool, recorded: &[RecordedEdit]) -> Result<String> {
    let RecordedEdit { path, new, old, is_data, length, .. } =
        recorded.first().context("the edit reaches no instance")?;
    ensure!(
        recorded.iter().all(|edit| !edit.has_secret_path),
        "the path holds a key that is marked as a secret"
    );
    ensure!(
        recorded.iter().all(|other| (&other.path, &other.new, other.is_data) == (path, new, *is_data)),
        "the edit differs between the resource types at this address; name one type"
    );
    ensure!(
        new.is_some() || old.is_some() || matches!(path.0.last(), Some(Step::Key(_))),
        "each run would remove another element; give --expect"
    );
    ensure!(
        recorded.iter().all(|edit| !edit.has_secret_key || !address.contains("[\"")),
        "the address has a key that is a secret; name the whole resource"
    );
    // Where the next element is the same, only the length tells that the removal has been made.
    let length = if recorded.iter().any(|edit| edit.repeats) {
        ensure!(
            length.is_some() && recorded.iter().all(|other| other.length == *length),
            "the element is in its list more than once, and the lists differ in length; name one instance"
        );
        *length
    } else {
        None
    };
    let is_secret = recorded.iter().any(|edit| edit.is_secret);
    let (mut variables, mut vars) = (String::new(), json!({}));
    // How the migration names a value, and what stands for it in the test.
    let mut refer = |role: &str, value: &Value| {
        if !is_secret {
            return (literal(value), value.clone());
        }
        let name = format!("{role}_{}", id.to_snake_case());
        let (kind, example) = match value {
            Value::Number(_) => ("number", json!(u8::from(role == "new"))),
            Value::Bool(_) => ("bool", json!(role == "new")),
            Value::String(_) => ("string", json!(format!("the {role} secret"))),
            _ => ("any", json!(format!("the {role} secret"))),
        };
        variables += &format!(
            "  variable \"{name}\" {{\n    description = \"The {role} value\"\n    type        = {kind}\n    sensitive   = true\n  }}\n\n"
        );
        vars[&name] = example.clone();
        (format!("var.{name}"), example)
    };
    let (old, new) = (old.as_ref().map(|old| refer("old", old)), new.as_ref().map(|new| refer("new", new)));
    let steps = Path(path.in_fields().unwrap_or(&path.0).to_vec());
    let (locator, before_key, after_key) = if path.in_fields().is_some() {
        ("field", "fields", "after_fields")
    } else {
        ("at", "before", "after")
    };
    let differing = json!(if new.as_ref().is_some_and(|(_, new)| new == "old") { "older" } else { "old" });
    let example = old.as_ref().map_or(differing, |(_, example)| example.clone());
    let before = match length {
        Some(length) => nested(&steps.parent(), vec![example; length].into()),
        None => nested(&steps, example),
    };
    let of_length = length.map(|length| format!(" && length(parent) == {length}")).unwrap_or_default();
    let mut after = before.clone();
    let value = new.as_ref().map(|(_, example)| example.clone());
    json::edit_tree(&mut after, &[json::Edit { path: steps.clone(), value }])?;

    let types = recorded.iter().map(|edit| edit.kind.as_str()).collect();
    let summary = format!("{} {path}", if new.is_some() { "Set" } else { "Remove" });
    let selector = [
        ("types", Some(literal(&types))),
        ("addresses", Some(literal(&json!([address])))),
        ("mode", is_data.then(|| "\"data\"".into())),
    ];
    // While the variable has no value, this keeps the finding from being confirmed.
    let differs = if is_secret { new.as_ref().map(|(new, _)| format!("it != {new}")) } else { None };
    let edit = [
        (locator, Some(format!("[{}]", inert(&steps.to_string())))),
        ("allow_missing", creates.then(|| "true".into())),
        ("when", old.map(|(old, _)| format!("it == {old}{of_length}")).or(differs)),
        new.map_or(("remove", Some("true".into())), |(new, _)| ("set", Some(new))),
    ];
    let test = [
        ("address", Some(literal(&recorded[0].address.as_str().into()))),
        ("vars", is_secret.then(|| literal(&vars))),
        (before_key, Some(literal(&before))),
        (after_key, Some(literal(&after))),
    ];
    checked(format!(
        "migration \"{id}\" {{\n  revision = 1\n  summary  = {}\n  effect   = \"until-refresh\" # \"lasting\" if a refresh keeps it\n  \
         why      = \"It was saved from a one-off edit.\"\n  next     = \"Run `terraform plan`.\"\n\n{}\n{variables}{}\n{}}}\n",
        literal(&summary.into()),
        block("match", &selector),
        block("edit", &edit),
        block("test \"the edit is made\"", &test),
    ))
}

fn checked(text: String) -> Result<String> {
    let migration = Migration::parse(Source::new("the new migration", &text))?;
    migration.tests.iter().try_for_each(|test| migration.run_test(test))?;
    Ok(text)
}

fn block(head: &str, entries: &[(&str, Option<String>)]) -> String {
    let present = || entries.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    let width = present().map(|(key, _)| key.len()).max().unwrap_or(0);
    let lines = String::from_iter(present().map(|(key, value)| format!("    {key:width$} = {value}\n")));
    format!("  {head} {{\n{lines}  }}\n")
}

/// The text, escaped so that no part of it is read as a template.
fn inert(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => inert(&quoted(text)),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(map) if !map.is_empty() => {
            let key = |key: &str| {
                if json::is_identifier(key) && key != "for" { key.into() } else { literal(&key.into()) }
            };
            let members = map.iter().map(|(name, item)| format!("{} = {}", key(name), literal(item)));
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        other => other.to_string(),
    }
}

/// The smallest tree that has `leaf` at `path`.
fn nested(path: &Path, leaf: Value) -> Value {
    path.0.iter().rfold(leaf, |inner, step| match step {
        Step::Key(key) => json!({key: inner}),
        Step::Index(index) => std::iter::repeat_n(Value::Null, *index).chain([inner]).collect(),
    })
}
