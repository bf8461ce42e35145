//! Taking only some objects from a copy of a state.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::{Conflict, Merged, entries};
use crate::address::AddressPattern;
use crate::base::quoted;
use crate::state::resource_map::Computed;
use crate::state::{Instance, MappedObject, ResourceMap, Sameness, State, Within, sameness, successors};

impl State<'_> {
    /// The text of this state without some of its objects.
    pub fn without(&self, objects: &[Instance]) -> Result<String> {
        let (computed, gone) =
            (Computed::of(self)?, HashSet::<_>::from_iter(objects.iter().map(|entry| entry.offset())));
        let rest = entries(self).into_iter().filter(|entry| !gone.contains(&entry.offset()));
        ResourceMap::of_objects(self, rest.map(MappedObject::new))?.assemble(&computed, &[self])
    }
}

/// The text of `current`, with the objects that `targets` cover as `copy` has them. Nothing is removed.
///
/// Each conflict is an object that comes back, and may be one that the state has at another address.
pub fn bring_back(current: &State, copy: &State, targets: &[AddressPattern]) -> Result<Merged> {
    let (computed, old, now) = (Computed::of(current)?, entries(copy), entries(current));
    Computed::of(copy)?;
    // Of two objects at one address, either may be the only record of a real object.
    ResourceMap::of_objects(current, now.iter().copied().map(MappedObject::new))?;
    let covers = |target: &AddressPattern, entry: &Instance| target.covers(entry.address().instance);
    for target in targets {
        let matches = old.iter().any(|entry| covers(target, entry));
        ensure!(matches, "--target {} matches no resource of the copy", quoted(&target.text));
    }
    let all = old.iter().zip(successors(&old, &now, false));
    let wanted = Vec::from_iter(all.filter(|(entry, _)| targets.iter().any(|target| covers(target, entry))));
    let replaced = HashSet::<_>::from_iter(wanted.iter().map(|(entry, _)| entry.address()));
    let staying = now.iter().filter(|entry| !replaced.contains(&entry.address()));
    let objects = staying.chain(wanted.iter().map(|(entry, _)| *entry)).copied().map(MappedObject::new);
    let map = ResourceMap::of_objects(current, objects)?;
    let mut conflicts = Vec::new();
    for (entry, present) in wanted.into_iter().filter_map(|(entry, at)| Some((*entry, now[at?]))) {
        let (address, elsewhere) = (entry.address(), present.address());
        if !replaced.contains(&elsewhere) {
            if sameness(entry, present, Within::OneState) == Sameness::Same {
                bail!(
                    "the object of {address} is now at {elsewhere}, and would be in the state twice. Move it back with \
                     `tfstate-fix mv`"
                );
            }
            let namesake = Some(address);
            conflicts.push(Conflict { address: elsewhere, namesake, is_of_two_objects: false });
        }
    }
    Ok(Merged { text: map.assemble(&computed, &[current, copy])?, conflicts })
}
