//! What an upgrade does to an entry that the provider can read.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde_json::Value;

use crate::base::distinct;
use crate::evidence::ProviderSchema;
use crate::json::{Path, Step, items_with_steps};
use crate::model::{Note, NoteKind};
use crate::redact::{Change, KnownSecrets, Redactor};
use crate::state::{Instance, Object, dynamic};

/// The scalars that are set, by their path without positions. Each list starts with the whole path of its first one.
type SetValues = BTreeMap<Path, (Path, Vec<String>)>;

fn without_positions(path: &Path) -> Path {
    Path(path.0.iter().filter(|step| matches!(step, Step::Key(_))).cloned().collect())
}

fn collect(path: &mut Path, value: &Value, found: &mut SetValues) {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => String::new(),
    };
    // Many providers store these for what the user has left out.
    if !["", "false", "0"].contains(&text.as_str()) {
        found.entry(without_positions(path)).or_insert_with(|| (path.clone(), Vec::new())).1.push(text);
    }
    for (step, item) in items_with_steps(value) {
        path.0.push(step);
        collect(path, item, found);
        path.0.pop();
    }
}

/// The outermost paths of `old` whose values `new` has neither there nor under another name.
fn dropped(old: &Value, new: &Value) -> Vec<Path> {
    let [old, new] = [old, new].map(|attributes| {
        let mut found = SetValues::new();
        collect(&mut Path::default(), attributes, &mut found);
        found
    });
    // A value has been renamed if it turns up at a path that did not have it.
    let mut arrived = HashSet::new();
    for (names, (_, values)) in &new {
        let before = HashSet::<_>::from_iter(old.get(names).iter().flat_map(|(_, before)| before));
        arrived.extend(values.iter().filter(|value| !before.contains(value)));
    }
    let is_kept =
        |names: &Path| new.range(names.clone()..).next().is_some_and(|(next, _)| next.starts_with(names));
    let mut paths = Vec::new();
    for (_, (path, values)) in old.iter().filter(|(names, _)| !is_kept(names)) {
        if !values.iter().all(|value| arrived.contains(value)) {
            let mut starts = (1..=path.0.len()).map(|length| Path(path.0[..length].to_vec()));
            paths.extend(starts.find(|start| !is_kept(&without_positions(start))));
        }
    }
    distinct(paths)
}

/// The notes on an entry, of which the provider has made `upgraded`.
pub fn notes(
    entry: Instance,
    upgraded: &Value,
    schema: &ProviderSchema,
    secrets: &dyn Fn() -> KnownSecrets,
) -> Result<Vec<Note>> {
    let (object, type_name, upgraded) =
        (Object::read(entry)?, &entry.resource.type_name, dynamic::unwrap(upgraded));
    let redactor = LazyCell::new(|| Redactor::new(entry, &object, &[], secrets()));
    let note =
        |kind, text, change| Note { kind, address: secrets().mask_address(&entry.address()), text, change };
    let mut notes = Vec::new();
    for path in dropped(&object.attributes, &upgraded) {
        // The new schema no longer says whether the value is a secret.
        let (shown, old) = (redactor.path(&path), object.get(&path));
        let text = format!("`{}` is set, and would be dropped", without_positions(&shown));
        notes.push(note(NoteKind::DroppedValue, text, Some(Change::hidden(shown, old, None))));
    }
    if let (Value::String(old), new @ Value::String(_)) = (&object.attributes["id"], &upgraded["id"])
        && new != old
    {
        let change = redactor.change(&Path::key("id"), new, false);
        notes.push(note(NoteKind::NewId, "The id would change".into(), Some(change)));
    }
    let stored_identity = entry.field("identity_schema_version")?.as_u64().unwrap_or(0);
    let versions = [
        ("Schema version", entry.schema_version(), schema.of(false, type_name).map(|schema| schema.version)),
        (
            "The identity's version",
            stored_identity,
            schema.identity_of(type_name).map(|identity| identity.version),
        ),
    ];
    if let Some((what, old, Some(new))) = versions.into_iter().find(|(_, old, new)| Some(*old) < *new) {
        let text = format!(
            "{what} {old} would become {new}. After the first apply, the provider that wrote it can no longer read the state"
        );
        notes.push(note(NoteKind::NoWayBack, text, None));
    }
    Ok(notes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_value_that_is_set_and_turns_up_nowhere_is_dropped() {
        for (old, new, expected) in [
            (json!({"a": "x", "b": "y"}), json!({"a": "x"}), "b"),
            (json!({"a": "x", "b": "x"}), json!({"a": "x", "b": null}), "b"),
            (json!({"a": "", "b": false, "c": 0, "d": [], "e": {"f": null}}), json!({}), ""),
            (json!({"old": "x"}), json!({"new": "x"}), ""),
            (json!({"m": [{"a": "x"}]}), json!({"m": {"a": "x"}}), ""),
            (json!({"s": [{"a": "1"}, {"a": "2"}]}), json!({"s": [{"a": 2}, {"a": 1}]}), ""),
            (
                json!({"s": [{"a": "x"}, {"a": "y", "b": true}]}),
                json!({"s": [{"a": "x"}, {"a": "y"}]}),
                "s[1].b",
            ),
            (json!({"s": [{"a": "x", "b": "y"}], "s2": 1}), json!({"s": [], "s2": 1}), "s"),
        ] {
            let paths = Vec::from_iter(dropped(&old, &new).iter().map(Path::to_string));
            assert_eq!(paths.join(" "), expected, "{old}");
        }
    }
}
