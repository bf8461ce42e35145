//! How two states differ, and so what a restore would change.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::pairing::{Likeness, Objects, pair};
use crate::address::ObjectAddress;
use crate::base::count;
use crate::evidence::identifier_of;
use crate::json::{FIELDS, Path};
use crate::redact::{Change, KnownSecrets, Redactor};
use crate::state::{Action, Instance, Object, Resource, State, diff_values};

/// What stands in place of an address for the outputs.
pub const OUTPUTS: &str = "(outputs)";

/// What putting a backup back changes.
pub struct Restoration {
    /// The id of the backup, or the name of the copy.
    pub backup: String,
    pub source: RestoreSource,
    pub differences: Vec<Difference>,
}

/// What a [`Restoration`] takes its content from.
#[derive(Clone, Copy, PartialEq)]
pub enum RestoreSource {
    /// All of one of our backups.
    Backup,
    /// Any copy, or a part of it.
    Copy,
    /// The backup of a write that is undone, for what that write changed.
    Undo,
}

/// How one object, or the outputs, would change.
pub struct Difference {
    /// `None` for the outputs. It may have secret keys.
    pub address: Option<ObjectAddress>,
    pub action: DifferenceAction,
    /// The address that it had before, if it moves.
    pub moved_from: Option<ObjectAddress>,
    /// Its id changes, so another real object takes its place.
    pub is_replaced: bool,
    pub changes: Vec<Change>,
}

impl Difference {
    fn whole(address: ObjectAddress, action: DifferenceAction) -> Self {
        Difference {
            address: Some(address),
            action,
            moved_from: None,
            is_replaced: false,
            changes: Vec::new(),
        }
    }

    /// The same as changes that each name their object.
    pub fn into_changes(self, secrets: &KnownSecrets) -> Vec<Change> {
        let Some(address) = self.address else {
            return self.changes.into_iter().map(Change::of_output).collect();
        };
        let (own, old) = (Some(&address.instance), self.moved_from.as_ref().map(|old| &old.instance));
        let whole = match self.action {
            DifferenceAction::Add => Some((None, own)),
            DifferenceAction::Remove => Some((own, None)),
            DifferenceAction::Update => old.map(|_| (old, own)),
        };
        let whole = whole.map(|(before, after)| Change::of_address(before, after, secrets));
        whole.into_iter().chain(self.changes.into_iter().map(|change| change.at(address.clone()))).collect()
    }

    /// The instance's address as text, and the key of a deposed object.
    pub fn subject(&self) -> (String, Option<String>) {
        self.address
            .as_ref()
            .map_or((OUTPUTS.into(), None), |address| (address.instance.to_string(), address.deposed.clone()))
    }
}

/// What a restore does to one object.
#[derive(Clone, Copy, PartialEq)]
pub enum DifferenceAction {
    Add,
    Remove,
    Update,
}

/// The paths that our writes since a backup showed as masked, by the address of their object.
pub type MaskedPaths = HashMap<String, Vec<String>>;

/// Without `masked`, others have written too and every value is hidden, since a state does not mark all its secrets.
fn is_hidden(masked: Option<&MaskedPaths>, address: &ObjectAddress, path: &Path) -> bool {
    let Some(masked) = masked else { return true };
    // Positions shift when elements go, so paths are compared up to their first index.
    let stem = |path: &str| path.split('[').next().unwrap_or_default().to_owned();
    let own = stem(&path.to_string());
    let mut stems = masked.get(&address.to_string()).into_iter().flatten().map(|path| stem(path));
    stems.any(|other| other.starts_with(&own) || own.starts_with(&other))
}

/// The instances by address, of which a damaged state may have several. Resources that are `unchanged` are left out.
fn instances<'a>(state: &'a State, unchanged: &HashSet<&str>) -> BTreeMap<ObjectAddress, Vec<Instance<'a>>> {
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

/// The differences on the way from `current`, if it can be read, to `backup`, address by address.
pub fn differences(
    current: Option<&State>,
    backup: &State,
    masked: Option<&MaskedPaths>,
) -> Result<Vec<Difference>> {
    find_differences(current, backup, masked, false)
}

/// The differences from `old` to `new`, in which an object is followed to its new address.
pub fn compare(old: Option<&State>, new: &State, masked: &MaskedPaths) -> Result<Vec<Difference>> {
    find_differences(old, new, Some(masked), true)
}

fn find_differences(
    current: Option<&State>,
    backup: &State,
    masked: Option<&MaskedPaths>,
    follows_moves: bool,
) -> Result<Vec<Difference>> {
    let unchanged = current.map(|current| unchanged(current, backup)).unwrap_or_default();
    let mut present = current.map(|current| instances(current, &unchanged)).unwrap_or_default();
    let wanted = instances(backup, &unchanged);
    let secrets =
        current.iter().fold(KnownSecrets::of(backup), |all, state| all.and(&KnownSecrets::of(state)));
    let pairs = follows_moves.then(|| {
        let [wanted, present] = [&wanted, &present]
            .map(|all| Objects::from_iter(all.iter().map(|(at, copies)| (at.clone(), copies[0]))));
        pair(&wanted, &present, Likeness::TypeAndId)
    });
    let mut result = Vec::new();
    for (address, old) in wanted {
        let from = pairs.as_ref().map_or(Some(&address), |pairs| pairs.get(&address));
        let Some((from, new)) = from.and_then(|from| present.remove_entry(from)) else {
            result.push(Difference::whole(address, DifferenceAction::Add));
            continue;
        };
        let mut found = of_structure(&old, &new);
        if new[0].node().text() != old[0].node().text() {
            let (before, after) = (Object::read(old[0])?, Object::read(new[0])?);
            // Either side may be the one that marks a secret.
            let secrets = secrets.with_those_in(&new[0].resource.type_name, &after);
            let redactor =
                Redactor::new(&old[0].resource.type_name, &before, &after.sensitive_paths(), secrets);
            let is_hidden = |path: &Path| is_hidden(masked, &address, path) || is_hidden(masked, &from, path);
            found.extend(changes(&before, &after, &redactor, is_hidden));
        }
        let moved_from = (from != address).then_some(from);
        if !found.is_empty() || moved_from.is_some() {
            let is_replaced =
                identifier_of(old[0]).zip(identifier_of(new[0])).is_some_and(|(old, new)| old != new);
            let changes = found.into_iter().map(Change::reversed).collect();
            result.push(Difference {
                address: Some(address),
                action: DifferenceAction::Update,
                moved_from,
                is_replaced,
                changes,
            });
        }
    }
    result.extend(present.into_keys().map(|address| Difference::whole(address, DifferenceAction::Remove)));
    result.extend(current.and_then(|current| outputs(current, backup)));
    Ok(result)
}

/// How the storage, the provider and the number of copies went from `old` to `new`.
fn of_structure(old: &[Instance], new: &[Instance]) -> Vec<Change> {
    let provider =
        |copies: &[Instance]| copies[0].resource.provider_spelling.as_deref().unwrap_or_default().to_owned();
    let number = |copies: &[Instance]| count(copies.len(), "time") + " in the state";
    let storage = |copies: &[Instance]| {
        let is_flat = copies[0].resource.is_legacy || copies[0].member("attributes_flat").is_some();
        if is_flat { "flat" } else { "nested" }.to_owned()
    };
    let sides = [
        (Path::field("attributes_flat"), storage(old), storage(new)),
        (Path::field("provider"), provider(old), provider(new)),
        (Path::key(FIELDS), number(old), number(new)),
    ];
    let changed = sides.into_iter().filter(|(_, old, new)| old != new);
    changed
        .map(|(path, old, new)| {
            Change::of_structure(ObjectAddress::default(), path, &old, Some(&new)).in_own_instance()
        })
        .collect()
}

/// The changes that led from `old` to `new`.
pub(super) fn changes(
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

    let whole = Difference::whole(ObjectAddress::default(), DifferenceAction::Update);
    (!changes.is_empty()).then_some(Difference { address: None, changes, ..whole })
}
