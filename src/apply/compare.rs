//! What a restore would change.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::Entry;
use crate::json::Path;
use crate::plan::narrow;
use crate::report::{Change, Difference, DifferenceAction, KnownSecrets, Veil};
use crate::state::{Action, Address, Instance, Object, State};

/// Which values may be shown.
#[derive(Clone, Copy)]
pub enum Disclosure<'a> {
    /// Only these writes of ours lie between the two states, so values are shown as they were then.
    AsPatched(&'a [Entry]),
    /// Anything may have changed, and a state does not mark all its secrets.
    Nothing,
}

impl Disclosure<'_> {
    fn hides(self, address: &Address, path: &Path) -> bool {
        let Disclosure::AsPatched(entries) = self else { return true };
        let path = path.to_string();
        let patches =
            entries.iter().flat_map(|entry| &entry.record.patches).filter(|patch| patch.address == *address);
        // Positions shift when elements go, so paths are compared up to their first index.
        let stem = |path: &str| path.split('[').next().unwrap_or_default().to_owned();
        let overlaps = |masked: &String| {
            stem(masked).starts_with(&stem(&path)) || stem(&path).starts_with(&stem(masked))
        };
        patches.flat_map(|patch| &patch.sensitive_paths).any(overlaps)
    }
}

fn instances<'a>(state: &'a State) -> Result<BTreeMap<Address, (&'a str, Instance<'a>)>> {
    let mut all = BTreeMap::new();
    for resource in &state.resources {
        let instances = resource.instances(state.text)?.into_iter();
        all.extend(instances.map(|instance| (instance.address.clone(), (&*resource.kind, instance))));
    }
    Ok(all)
}

/// The differences on the way from `current`, if it can be read, to `backup`.
pub fn differences(
    current: Option<&State>,
    backup: &State,
    disclosure: Disclosure,
) -> Result<Vec<Difference>> {
    let mut present = current.map(instances).transpose()?.unwrap_or_default();
    let secrets = KnownSecrets::of(backup);
    let mut result = Vec::new();
    for (address, (kind, old)) in instances(backup)? {
        let (action, changes) = match present.remove(&address) {
            None => (DifferenceAction::Add, Vec::new()),
            Some((_, new)) if new.node.text() == old.node.text() => continue,
            Some((_, new)) => {
                let (old, new) = (Object::read(&old)?, Object::read(&new)?);
                let veil = Veil::new(kind, &old, &[], secrets.clone());
                match changes(&old, &new, &veil, |path| disclosure.hides(&address, path)) {
                    changes if changes.is_empty() => continue,
                    changes => {
                        (DifferenceAction::Update, changes.into_iter().map(Change::reversed).collect())
                    }
                }
            }
        };
        result.push(Difference { address, action, changes });
    }
    let forgotten = |address| Difference { address, action: DifferenceAction::Remove, changes: Vec::new() };
    result.extend(present.into_keys().map(forgotten));
    result.extend(current.and_then(|current| outputs(current, backup)));
    Ok(result)
}

/// The changes that led from `old` to `new`.
fn changes(old: &Object, new: &Object, veil: &Veil, is_hidden: impl Fn(&Path) -> bool) -> Vec<Change> {
    let mut changes = rekeys(old, new);
    changes.extend(rekeys(new, old).into_iter().map(Change::reversed));
    for edit in narrow(&Path::default(), Some(&old.attributes), &new.attributes, old.is_flat()) {
        let value = if let Action::Set(value) = &edit.action { Some(value) } else { None };
        changes.push(match value {
            _ if is_hidden(&edit.path) => {
                Change::hidden(veil.path(&edit.path), edit.path.get(&old.attributes), value)
            }
            Some(value) => veil.change(&edit.path, value, false),
            None => veil.removal(&edit.path),
        });
    }
    changes.extend(hidden_members(&old.metadata(), &new.metadata(), |name| format!("(instance).{name}")));
    changes
}

/// The sets that have hash keys in `hashed` and positions in `indexed`.
fn rekeys(hashed: &Object, indexed: &Object) -> Vec<Change> {
    let paths = hashed
        .attributes
        .as_object()
        .into_iter()
        .flat_map(|attributes| attributes.keys())
        .map(|name| Path::key(name));
    let is_indexed =
        |path: &Path| !indexed.is_hashed(path) && path.child(0).get(&indexed.attributes).is_some();
    paths
        .filter(is_indexed)
        .flat_map(|path| {
            hashed.rekeyed(&path).into_iter().map(move |(from, to)| Change::rekey(&path, from, to))
        })
        .collect()
}

fn hidden_members(old: &Value, new: &Value, label: impl Fn(&Path) -> String) -> Vec<Change> {
    let mut names: Vec<&String> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    names.sort();
    names.dedup();
    let changed = names.into_iter().filter(|name| old.get(name) != new.get(name));
    changed.map(|name| Change::hidden(label(&Path::key(name)), old.get(name), new.get(name))).collect()
}

fn outputs(current: &State, backup: &State) -> Option<Difference> {
    let values = |state: &State| -> Value {
        state
            .outputs()
            .0
            .iter()
            .map(|output| (output.name.to_string(), output.value.decode::<Value>().unwrap_or_default()))
            .collect()
    };
    let changes = hidden_members(&values(current), &values(backup), Path::to_string);
    let address = Address { instance: "(outputs)".into(), deposed: None };
    (!changes.is_empty()).then_some(Difference { address, action: DifferenceAction::Update, changes })
}
