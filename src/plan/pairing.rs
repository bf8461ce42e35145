//! Which object of one state is which of another.

use std::collections::{BTreeMap, HashMap};

use crate::address::ObjectAddress;
use crate::evidence::identifier_of;
use crate::state::Instance;

/// Objects by their addresses.
pub type Objects<'a> = BTreeMap<ObjectAddress, Instance<'a>>;

/// What must be the same for two objects at different addresses to be one.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    /// The type and every attribute, or else the type, the provider configuration and the id.
    TypeAndId,
    Id,
}

/// What objects are compared by in one round. One that lacks it is like no other.
type Trait<'f> = &'f dyn Fn(Instance) -> Option<(String, String)>;

/// What tells the real object that an entry stands for. A `random_shuffle` has the id "-", whichever it is.
pub fn real_object(stored: Instance) -> Option<(String, String)> {
    let (resource, id) =
        (stored.resource, identifier_of(stored).filter(|id| !["", "-"].contains(&id.as_str()))?);
    (!resource.is_data).then(|| {
        (format!("{} {}", resource.type_name, resource.provider_spelling.as_deref().unwrap_or_default()), id)
    })
}

pub fn attributes_of(stored: Instance<'_>) -> Option<&str> {
    Some(stored.member("attributes").or(stored.member("attributes_flat"))?.text())
}

/// The address in `new` of each object of `old` that is there too. Where several are alike, only the address counts.
pub fn pair(old: &Objects, new: &Objects, likeness: Likeness) -> BTreeMap<ObjectAddress, ObjectAddress> {
    let kind = |stored: Instance| (!stored.resource.is_data).then(|| stored.resource.type_name.to_string());
    let place = |stored: Instance| Some(stored.address().to_string());
    let content = |stored: Instance| attributes_of(stored).map(str::to_owned);
    let rounds: [Trait; 6] = [
        &|stored| place(stored).zip(content(stored)),
        &|stored| kind(stored).zip(content(stored)),
        &|stored| place(stored).zip(identifier_of(stored)),
        &real_object,
        &|stored| Some((place(stored)?, String::new())),
        &|stored| Some((real_object(stored).filter(|_| likeness == Likeness::Id)?.1, String::new())),
    ];
    let (mut left, mut pairs) = ([old.clone(), new.clone()], BTreeMap::new());
    for key in rounds {
        let mut alike = HashMap::<_, [Vec<ObjectAddress>; 2]>::new();
        for (side, objects) in left.iter().enumerate() {
            for (key, address) in
                objects.iter().filter_map(|(address, stored)| Some((key(*stored)?, address)))
            {
                alike.entry(key).or_default()[side].push(address.clone());
            }
        }
        for [old, new] in alike.values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                left[0].remove(old);
                left[1].remove(new);
                pairs.insert(old.clone(), new.clone());
            }
        }
    }
    pairs
}
