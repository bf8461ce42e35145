//! Matching the objects that a plan destroys with those that it creates.

use std::collections::HashMap;

use serde_json::Value;

use super::ResourceChange;
use crate::hcl::why_unknown;
use crate::json::equal;

/// Whether `old` has each known value of `new`. A null says little, since a refresh may have filled that in.
fn agrees(new: &Value, old: &Value) -> bool {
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
