//! What `list` and `show` print.

use serde_json::{Map, Value, json};

use super::json::{FORMAT_VERSION, with};
use super::value::{is_mask, lines, one_line};
use super::{Report, StateReport};
use crate::address::InstanceAddress;
use crate::base::{printable, quoted};
use crate::commands::inspect::{Row, rows_of};
use crate::json::pretty_json;
use crate::run::ChangeSet;

/// One line for each instance, with tabs between its columns. `names_states` adds the state as the first column.
pub fn text(changes: &ChangeSet, names_states: bool) -> String {
    let mut out = String::new();
    for state in &changes.states {
        let start = if names_states { format!("{}\t", printable(&state.location)) } else { String::new() };
        for Row { address, values } in rows_of(state) {
            let cell = |value: &Option<Value>| match value {
                None => "(absent)".into(),
                Some(Value::String(text)) if !text.is_empty() && !text.contains(['\t', '\n']) => {
                    printable(text).into_owned()
                }
                Some(other) => one_line(other),
            };
            out.extend([&*start, &printable(address)]);
            out.extend(values.iter().map(|value| format!("\t{}", cell(value))));
            out.push('\n');
        }
    }
    out
}

/// The instances as JSON. `columns` are the paths as the user gave them.
pub fn json(changes: &ChangeSet, columns: &[String]) -> String {
    let row = |Row { address, values }: &Row| {
        let present =
            columns.iter().zip(values).filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
        json!({"address": address, "values": Map::from_iter(present)})
    };
    let report = Report::from(changes);
    let states =
        changes.states.iter().zip(&report.states).map(|(state, StateReport { location, error, .. })| {
            let json = json!({"location": location, "instances": [], "error": error});
            with(json, "instances", rows_of(state).iter().map(row).collect())
        });
    let mut json = json!({"format_version": FORMAT_VERSION, "states": [], "error": report.error});
    if !report.not_checked.is_empty() {
        json["not_checked"] = report.not_checked.into();
    }
    pretty_json(&with(json, "states", states.collect()))
}

/// An instance as a block, without the attributes that are null.
pub fn instance(address: &InstanceAddress, is_tainted: bool, attributes: &Value) -> String {
    let resource = &address.resource;
    let mut set = attributes.as_object().cloned().unwrap_or_default();
    set.retain(|_, value| !value.is_null());
    let body = if is_mask(attributes) { vec![one_line(attributes)] } else { lines(&set.into()) };
    // Terraform indents by four.
    let indented =
        body.iter().map(|line| format!("{}{line}\n", &line[..line.len() - line.trim_start().len()]));
    format!(
        "# {}:{}\n{} {} {} {}",
        printable(&address.to_string()),
        if is_tainted { " (tainted)" } else { "" },
        if resource.is_data { "data" } else { "resource" },
        quoted(&resource.type_name),
        quoted(&resource.name),
        String::from_iter(indented)
    )
}
