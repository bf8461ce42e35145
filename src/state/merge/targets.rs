//! Taking only some objects from a copy of a state.

use anyhow::{Result, bail, ensure};

use super::{Conflict, Merged, entries};
use crate::address::AddressPattern;
use crate::base::quoted;
use crate::state::{Instance, Parts, Sameness, State, Within, sameness, successors};

/// The text of `current`, with the objects that `targets` cover as `copy` has them. Nothing is removed.
///
/// Each conflict is an object that comes back, and may be one that the state has at another address.
pub fn bring_back(current: &State, copy: &State, targets: &[AddressPattern]) -> Result<Merged> {
    let (mut parts, old, now) = (Parts::of(current)?, entries(copy), entries(current));
    Parts::without_objects(copy)?;
    let covers = |target: &AddressPattern, entry: &Instance| target.covers(entry.address().instance);
    for target in targets {
        ensure!(
            old.iter().any(|entry| covers(target, entry)),
            "--target {} matches no resource of the copy",
            quoted(&target.text)
        );
    }
    let all = old.iter().zip(successors(&old, &now, false));
    let wanted = Vec::from_iter(all.filter(|(entry, _)| targets.iter().any(|target| covers(target, entry))));
    for (entry, _) in &wanted {
        parts.objects.insert(entry.address(), (**entry).into());
    }
    let mut conflicts = Vec::new();
    for (entry, present) in wanted.into_iter().filter_map(|(entry, at)| Some((*entry, now[at?]))) {
        let (address, elsewhere) = (entry.address(), present.address());
        if std::ptr::eq(parts.objects[&elsewhere].stored.resource, present.resource) {
            if sameness(entry, present, Within::OneState) == Sameness::Same {
                bail!(
                    "the object of {address} is now at {elsewhere}, and would be in the state twice. Move it back with \
                     `tfstate-fix mv`"
                );
            }
            conflicts.push(Conflict {
                address: elsewhere,
                namesake: Some(address),
                is_of_two_objects: false,
            });
        }
    }
    Ok(Merged { text: parts.assemble(&[current, copy])?, conflicts })
}
