//! What a restore would change.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::Entry;
use crate::base::count;
use crate::json::{FIELDS, Path};
use crate::plan::diff_values;
use crate::redact::{Change, KnownSecrets, Redactor};
use crate::report::{Difference, DifferenceAction};
use crate::state::{Action, Address, Instance, Object, Resource, State};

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

/// The instances by address, of which a damaged state may have several. Resources that are `unchanged` are left out.
fn instances<'a>(state: &'a State, unchanged: &HashSet<&str>) -> BTreeMap<Address, Vec<Instance<'a>>> {
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let changed = state.resources.iter().filter(|resource| !unchanged.contains(resource.node().text()));
    for instance in changed.flat_map(Resource::instances) {
        all.entry(instance.address()).or_default().push(instance);
    }
    all
}

/// The text of each resource that is the same in both states. In a large state, that is nearly all.
fn unchanged<'a>(current: &State<'a>, backup: &State<'a>) -> HashSet<&'a str> {
    let mut balance: HashMap<&str, isize> = HashMap::default();
    for (state, sign) in [(current, 1), (backup, -1)] {
        // The text of an older resource does not have its address.
        for resource in state.resources.iter().filter(|resource| !resource.is_legacy) {
            *balance.entry(resource.node().text()).or_default() += sign;
        }
    }
    balance.into_iter().filter(|(_, surplus)| *surplus == 0).map(|(text, _)| text).collect()
}

/// The differences on the way from `current`, if it can be read, to `backup`.
pub fn differences(
    current: Option<&State>,
    backup: &State,
    disclosure: Disclosure,
) -> Result<Vec<Difference>> {
    let unchanged = current.map(|current| unchanged(current, backup)).unwrap_or_default();
    let mut present = current.map(|current| instances(current, &unchanged)).unwrap_or_default();
    let secrets = KnownSecrets::of(backup);
    let mut result = Vec::new();
    for (address, old) in instances(backup, &unchanged) {
        let (action, changes) = match present.remove(&address) {
            None => (DifferenceAction::Add, Vec::new()),
            Some(new) => {
                let mut found = of_structure(&old, &new);
                if new[0].node().text() != old[0].node().text() {
                    let (before, after) = (Object::read(old[0])?, Object::read(new[0])?);
                    let redactor = Redactor::new(&old[0].resource.type_name, &before, &[], secrets.clone());
                    found
                        .extend(changes(&before, &after, &redactor, |path| disclosure.hides(&address, path)));
                }
                if found.is_empty() {
                    continue;
                }
                (DifferenceAction::Update, found.into_iter().map(Change::reversed).collect())
            }
        };
        result.push(Difference { address, action, changes });
    }
    let forgotten = |address| Difference { address, action: DifferenceAction::Remove, changes: Vec::new() };
    result.extend(present.into_keys().map(forgotten));
    result.extend(current.and_then(|current| outputs(current, backup)));
    Ok(result)
}

/// How the provider and the number of copies went from `old` to `new`.
fn of_structure(old: &[Instance], new: &[Instance]) -> Vec<Change> {
    let provider =
        |copies: &[Instance]| copies[0].resource.provider_spelling.as_deref().unwrap_or_default().to_owned();
    let number = |copies: &[Instance]| count(copies.len(), "time") + " in the state";
    let sides = [
        (Path::field("provider"), provider(old), provider(new)),
        (Path::key(FIELDS), number(old), number(new)),
    ];
    let changed = sides.into_iter().filter(|(_, old, new)| old != new);
    changed
        .map(|(path, old, new)| Change::of_structure("", path, &old, Some(&new)).in_own_instance())
        .collect()
}

/// The changes that led from `old` to `new`.
fn changes(
    old: &Object,
    new: &Object,
    redactor: &Redactor,
    is_hidden: impl Fn(&Path) -> bool,
) -> Vec<Change> {
    let mut changes = rekeys(old, new);
    changes.extend(rekeys(new, old).into_iter().map(Change::reversed));
    for edit in diff_values(&Path::default(), Some(&old.attributes), &new.attributes, old.is_flat()) {
        let value = if let Action::Set(value) = &edit.action { Some(value) } else { None };
        changes.push(match value {
            _ if is_hidden(&edit.path) => {
                Change::hidden(redactor.path(&edit.path), edit.path.get(&old.attributes), value)
            }
            Some(value) => redactor.change(&edit.path, value, false),
            None => redactor.removal(&edit.path),
        });
    }
    let [old, new] = [old, new].map(|object| object.get(&Path::key(FIELDS)).unwrap_or(&Value::Null));
    changes.extend(hidden_members(old, new, |name| format!("{FIELDS}.{name}")));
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
            .map(|output| (output.name().into_owned(), output.value.decode::<Value>().unwrap_or_default()))
            .collect()
    };
    let changes = hidden_members(&values(current), &values(backup), Path::to_string);
    let address = Address { instance: "(outputs)".into(), deposed: None };
    (!changes.is_empty()).then_some(Difference { address, action: DifferenceAction::Update, changes })
}
