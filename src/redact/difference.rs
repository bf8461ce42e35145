//! How two states differ, and so what a restore would change.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use serde_json::Value;

use super::search::outputs_of;
use super::{Change, ChangePath, KnownSecrets, Redactor, Subject};
use crate::address::ObjectAddress;
use crate::base::count;
use crate::json::{FIELDS, Member, Path};
use crate::state::{
    EditAction, Instance, MOST_CHANGES, Object, Sameness, State, Within, changed_entries, diff_values, pairs,
    sameness,
};

/// What stands in place of an address for the outputs.
pub const OUTPUTS: &str = "(outputs)";

/// How one object, or the outputs, would change.
#[derive(Default)]
pub struct Difference {
    /// `None` for the outputs. It may have secret keys.
    pub address: Option<ObjectAddress>,
    pub action: DifferenceAction,
    /// The address that it had before, if it moves.
    pub moved_from: Option<ObjectAddress>,
    /// Another real object takes its place.
    pub is_replaced: bool,
    /// It was not tainted, and is now.
    pub is_tainted: bool,
    pub changes: Vec<Change>,
}

impl Difference {
    /// How many objects are added, removed, moved and changed, and how many outputs are changed.
    pub fn counts(all: &[Difference]) -> [usize; 5] {
        let mut counts = [0; 5];
        for Difference { address, action, moved_from, changes, .. } in all {
            match action {
                _ if address.is_none() => counts[4] = changes.len(),
                DifferenceAction::Add => counts[0] += 1,
                DifferenceAction::Remove => counts[1] += 1,
                DifferenceAction::Update => counts[if moved_from.is_some() { 2 } else { 3 }] += 1,
            }
        }
        counts
    }

    /// The same as changes that each name their object.
    pub fn as_changes(&self, secrets: &KnownSecrets) -> Vec<Change> {
        let Some(address) = &self.address else {
            return self.changes.iter().cloned().map(Change::of_output).collect();
        };
        let (new, old) = (Some(&address.instance), self.moved_from.as_ref().map(|old| &old.instance));
        let whole = match self.action {
            DifferenceAction::Add => Some((None, new)),
            DifferenceAction::Remove => Some((new, None)),
            DifferenceAction::Update => old.map(|_| (old, new)),
        };
        let whole = whole.map(|(before, after)| Change::of_address(before, after, secrets));
        let within = self.changes.iter().map(|change| change.clone().at(address.clone()));
        whole.into_iter().chain(within).collect()
    }

    /// The instance's address as text, and the key of a deposed object.
    pub fn subject(&self) -> (String, Option<String>) {
        let Some(address) = &self.address else { return (OUTPUTS.into(), None) };
        (address.instance.to_string(), address.deposed.clone())
    }
}

/// What a restore does to one object.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum DifferenceAction {
    Add,
    Remove,
    #[default]
    Update,
}

/// The values that a comparison hides, beside those that either state shows to be secret.
#[derive(Default)]
pub struct Hidden {
    /// The paths that our writes showed as masked, by the address of their object.
    pub paths: HashMap<String, Vec<String>>,
    /// Every value is hidden.
    pub is_all: bool,
}

impl Hidden {
    /// The paths of an object that are hidden, each up to its first index, since positions shift.
    pub fn paths_of(&self, address: &ObjectAddress) -> Vec<Path> {
        let paths = self.paths.get(&address.to_string()).into_iter().flatten();
        paths.filter_map(|path| Path::parse(path.split('[').next()?).ok()).collect()
    }

    fn covers(&self, address: &ObjectAddress, path: &Path) -> bool {
        // Positions shift when elements go, so paths are compared up to their first index.
        let stem = |path: &str| path.split('[').next().unwrap_or_default().to_owned();
        let wanted = stem(&path.to_string());
        let mut stems = self.paths.get(&address.to_string()).into_iter().flatten().map(|path| stem(path));
        self.is_all || stems.any(|other| other.starts_with(&wanted) || wanted.starts_with(&other))
    }
}

/// The first entry at each address, in order, and how often the state has each address that it has more than once.
fn by_address(mut entries: Vec<Instance>) -> (Vec<Instance>, HashMap<ObjectAddress, usize>) {
    let mut repeats = HashMap::default();
    entries.sort_by_cached_key(|entry| entry.address());
    entries.dedup_by(|later, first| {
        let is_repeat = later.address() == first.address();
        if is_repeat {
            *repeats.entry(first.address()).or_insert(1) += 1;
        }
        is_repeat
    });
    (entries, repeats)
}

/// The differences from `old`, if it can be read, to `new`. An object is followed to its new address.
pub fn compare(old: Option<&State>, new: &State, hidden: &Hidden) -> Result<Vec<Difference>> {
    let [(present, present_repeats), (wanted, wanted_repeats)] = changed_entries(old, new).map(by_address);
    let secrets = old.iter().fold(KnownSecrets::of(new), |all, state| all.and(&KnownSecrets::of(state)));
    let (mut result, mut changed) = (Vec::new(), 0);
    for pair in pairs(&wanted, &present, false) {
        let [after, before] = match pair {
            [Some(after), Some(before)] => [after, before],
            [after, before] => {
                let action = if after.is_some() { DifferenceAction::Add } else { DifferenceAction::Remove };
                let taint = |entry: Instance| {
                    Change::of_structure(entry.address(), Path::field("status"), "", Some("tainted"))
                        .in_own_instance()
                };
                let changes = Vec::from_iter(after.filter(|entry| entry.is_tainted()).map(taint));
                let address = after.or(before).map(Instance::address);
                result.push(Difference { address, action, changes, ..Difference::default() });
                continue;
            }
        };
        let (address, from) = (after.address(), before.address());
        let repeats =
            [wanted_repeats.get(&address), present_repeats.get(&from)].map(|times| *times.unwrap_or(&1));
        // The changes are found from the new entry to the old one, and then reversed.
        let mut found = of_structure([after, before], repeats);
        if after.node().text() != before.node().text() {
            let (first, second) = (Object::read(after)?, Object::read(before)?);
            // Either side may be the one that marks a secret.
            let mut subject = Subject::from(after);
            subject.has_schema_marks &= Subject::from(before).has_schema_marks;
            let redactor = Redactor::new(
                subject,
                &first,
                &second.sensitive_paths(),
                secrets.with_those_in(before, &second),
            );
            // The journal has an address without its secret keys.
            let addresses = [&address, &from].map(|address| [address.clone(), secrets.mask_address(address)]);
            let is_hidden =
                |path: &Path| addresses.iter().flatten().any(|address| hidden.covers(address, path));
            let is_taint =
                |change: &Change| ["status", "tainted"].iter().any(|name| change.path.is_field(name));
            let changes = changes_between(&first, &second, &redactor, is_hidden);
            found.extend(changes.into_iter().filter(|change| !is_taint(change)));
        }
        changed += found.len();
        let limit = 2 * MOST_CHANGES;
        ensure!(changed <= limit, "the states differ in more values than the limit of {limit}");
        let moved_from = (from != address).then_some(from);
        if !found.is_empty() || moved_from.is_some() {
            result.push(Difference {
                address: Some(address),
                action: DifferenceAction::Update,
                moved_from,
                is_replaced: !after.resource.is_data
                    && sameness(before, after, Within::OneState) == Sameness::Different,
                is_tainted: after.is_tainted() && !before.is_tainted(),
                changes: found.into_iter().map(Change::reversed).collect(),
            });
        }
    }
    result.extend(old.and_then(|old| outputs(old, new, &secrets, hidden)));
    Ok(result)
}

/// How the storage, the provider, the taint and the number of copies went from one entry to another.
fn of_structure(entries: [Instance; 2], repeats: [usize; 2]) -> Vec<Change> {
    let provider =
        |entry: Instance| entry.resource.provider_spelling.as_deref().unwrap_or_default().to_owned();
    let status = |entry: Instance| if entry.is_tainted() { "tainted" } else { "" }.to_owned();
    let storage = |entry: Instance| {
        let is_flat = entry.resource.is_legacy || entry.member("attributes_flat").is_some();
        if is_flat { "flat" } else { "nested" }.to_owned()
    };
    let sides = [
        (Path::field("attributes_flat"), entries.map(storage)),
        (Path::field("provider"), entries.map(provider)),
        (Path::field("status"), entries.map(status)),
        (Path::key(FIELDS), repeats.map(|times| count(times, "time") + " in the state")),
    ];
    let changed = sides.into_iter().filter(|(_, [old, new])| old != new);
    changed
        .map(|(path, [old, new])| {
            Change::of_structure(ObjectAddress::default(), path, &old, Some(&new)).in_own_instance()
        })
        .collect()
}

/// The changes that led from `old` to `new`.
pub fn changes_between(
    old: &Object,
    new: &Object,
    redactor: &Redactor,
    is_hidden: impl Fn(&Path) -> bool,
) -> Vec<Change> {
    let mut changes = rekeys(old, new);
    changes.extend(rekeys(new, old).into_iter().map(Change::reversed));
    for edit in diff_values(&Path::default(), Some(&old.attributes), &new.attributes, old.is_flat()) {
        let value = if let EditAction::Set(value) = &edit.action { Some(value) } else { None };
        changes.push(match value {
            _ if is_hidden(&edit.path) => {
                Change::hidden(redactor.path(&edit.path), edit.path.get(&old.attributes), value)
            }
            Some(value) => redactor.change(&edit.path, value, false),
            None => redactor.removal(&edit.path),
        });
    }
    let [old, new] = [old, new].map(|object| object.get(&Path::key(FIELDS)).unwrap_or(&Value::Null));
    changes.extend(hidden_members(old, new, |name| Path::key(FIELDS).join(&name.0)));
    changes
}

/// The sets that have hash keys in `hashed` and positions in `indexed`.
fn rekeys(hashed: &Object, indexed: &Object) -> Vec<Change> {
    let paths = hashed.attributes.as_object().into_iter().flatten().map(|(name, _)| Path::key(name));
    let is_indexed =
        |path: &Path| !indexed.is_hashed(path) && path.child(0).get(&indexed.attributes).is_some();
    let of_set =
        |path: Path| hashed.rekeyed(&path).into_iter().map(move |(from, to)| Change::rekey(&path, from, to));
    paths.filter(is_indexed).flat_map(of_set).collect()
}

fn hidden_members(old: &Value, new: &Value, label: impl Fn(&Path) -> Path) -> Vec<Change> {
    let names = [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    let changed = BTreeSet::from_iter(names).into_iter().filter(|name| old.get(name) != new.get(name));
    changed.map(|name| Change::hidden(label(&Path::key(name)), old.get(name), new.get(name))).collect()
}

/// How the outputs changed. One that either state marks is hidden in both.
fn outputs(old: &State, new: &State, secrets: &KnownSecrets, hidden: &Hidden) -> Option<Difference> {
    let stored =
        |output: &Member| (output.name().into_owned(), output.value.decode::<Value>().unwrap_or_default());
    let [before, after] = [old, new].map(|state| Value::from_iter(state.outputs().0.iter().map(stored)));
    let mut changes = hidden_members(&before, &after, Path::clone);
    if let (Some((old, old_marks)), Some((new, new_marks))) = (outputs_of(old), outputs_of(new))
        && !hidden.is_all
    {
        let marks = [old_marks, new_marks].concat();
        let redactor = Redactor::new(Subject::OUTPUTS, &old, &marks, secrets.clone());
        for change in &mut changes {
            let ChangePath::Value(path) = &change.path else { continue };
            *change = match new.get(path) {
                Some(value) if old.get(path) != Some(value) => redactor.change(path, value, false),
                // Only its type or its mark has changed.
                Some(_) => continue,
                None => redactor.removal(path),
            };
        }
    }
    (!changes.is_empty()).then_some(Difference { changes, ..Difference::default() })
}
