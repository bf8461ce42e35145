//! Matching the objects that a plan destroys with those that it creates.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{PlanJson, ResourceChange};
use crate::address::{InstanceAddress, Key};
use crate::hcl::why_unknown;
use crate::json::{equal, items};

/// Whether `old` has each known value of `new`. A null says little, since a refresh may have filled that in.
pub fn agrees(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Null, _) => true,
        _ if why_unknown(new).is_some() => true,
        (Value::Object(map), _) => {
            (map.is_empty() || old.is_object()) && map.iter().all(|(key, item)| agrees(item, &old[key]))
        }
        (Value::Array(items), Value::Array(stored)) if !items.is_empty() => {
            items.len() == stored.len() && items.iter().zip(stored).all(|(item, stored)| agrees(item, stored))
        }
        (Value::Array(items), _) => items.is_empty(),
        _ => equal(new, old, false),
    }
}

/// The names of the known strings, which rule out most objects at once.
fn text_names(new: &Value) -> Vec<&str> {
    let members = new.as_object().into_iter().flatten();
    members.filter(|(_, value)| value.is_string()).map(|(name, _)| name.as_str()).collect()
}

fn texts<'v>(object: &'v Value, names: &[&str]) -> Vec<Option<&'v str>> {
    names.iter().map(|name| object[name].as_str()).collect()
}

/// Each pair of positions in `gone` and in `new` whose objects have one type, and differ in no known value.
pub fn alike(gone: &[&ResourceChange], new: &[&ResourceChange]) -> Vec<(usize, usize)> {
    let mut index = HashMap::<_, HashMap<_, HashMap<_, Vec<usize>>>>::new();
    for (position, planned) in new.iter().enumerate() {
        let (after, of_type) = (&planned.change.after, index.entry(planned.type_name()).or_default());
        let names = text_names(after);
        let values = texts(after, &names);
        of_type.entry(names).or_default().entry(values).or_default().push(position);
    }
    let (values, mut pairs) =
        (Vec::from_iter(new.iter().map(|planned| planned.change.planned())), Vec::new());
    for (position, planned) in gone.iter().enumerate() {
        let before = &planned.change.before;
        let of_type = index.get(planned.type_name()).into_iter().flatten();
        let candidates =
            of_type.filter_map(|(names, by_values)| by_values.get(&texts(before, names))).flatten();
        let matching = candidates.filter(|other| agrees(&values[**other], before));
        pairs.extend(matching.map(|other| (position, *other)));
    }
    pairs.sort_unstable();
    pairs
}

/// The judge of whether two objects that are [`alike`], or nearly so, have more in common than settings.
pub struct Likeness<'p> {
    plan: &'p PlanJson,
    /// How many existing objects have each text, by type, attribute and text.
    holders: OnceCell<HashMap<(&'p str, &'p str, &'p str), usize>>,
}

/// Whether one key of a `for_each` gives way to another, as when a member is replaced or a key is rotated.
fn changes_key(from: &InstanceAddress, to: &InstanceAddress) -> bool {
    let names = |address: &InstanceAddress| {
        let of_modules = address.resource.module.calls().into_iter().flatten().map(|call| &call.key);
        let keys = of_modules.chain([&address.key]).filter(|key| matches!(key, Key::Name(_)));
        Vec::from_iter(keys.cloned())
    };
    let (old, new) = (names(from), names(to));
    old.iter().any(|key| !new.contains(key)) && new.iter().any(|key| !old.contains(key))
}

impl<'p> Likeness<'p> {
    pub fn of(plan: &'p PlanJson) -> Self {
        Likeness { plan, holders: OnceCell::new() }
    }

    fn holders(&self) -> &HashMap<(&'p str, &'p str, &'p str), usize> {
        self.holders.get_or_init(|| {
            let mut holders = HashMap::new();
            for planned in &self.plan.changes {
                for (name, text) in HashSet::<_>::from_iter(named_texts(&planned.change.before)) {
                    *holders.entry((planned.type_name(), name, text)).or_default() += 1;
                }
            }
            holders
        })
    }

    /// Whether the values that are planned for `new` are evidence that it is the object `old`.
    ///
    /// Numbers, flags, defaults and texts that other objects have too are settings. Where one key replaces another, a new object
    /// with the same arguments is what the user usually means, so only the object's own name counts.
    pub fn is_evidence(&self, old: &ResourceChange, new: &ResourceChange) -> bool {
        let is_distinctive = |(name, text): &(&str, &str)| {
            self.plan.may_configure(&new.address.instance.resource, name)
                && text.contains(char::is_alphanumeric)
                && self.holders().get(&(old.type_name(), name, text)) == Some(&1)
        };
        let is_its_name = |text: &str| ["id", "name"].iter().any(|name| old.change.before[name] == text);
        let is_rekeyed = changes_key(&old.address.instance, &new.address.instance);
        named_texts(&new.change.after)
            .filter(|(name, text)| texts_within(&old.change.before[name]).contains(text))
            .filter(is_distinctive)
            .any(|(_, text)| !is_rekeyed || is_its_name(text))
    }
}

/// Each text in the values of an object, with the name of its attribute.
fn named_texts(values: &Value) -> impl Iterator<Item = (&str, &str)> {
    let attributes = values.as_object().into_iter().flatten();
    attributes
        .flat_map(|(name, value)| texts_within(value).into_iter().map(move |text| (name.as_str(), text)))
}

fn texts_within(value: &Value) -> Vec<&str> {
    value.as_str().into_iter().chain(items(value).flat_map(texts_within)).collect()
}
