//! Making the stored `dependencies` follow the resources that they name.
//!
//! A dependency names a resource in the configuration, without any key. One on a resource that has left the state stays
//! as it is: Terraform passes over it, and it is right again if the resource comes back.

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;

use super::{MappedInstance, ResourceMap};
use crate::address::{ResourceAddress, without_keys};
use crate::base::distinct;
use crate::state::Instance;

/// A name in the `dependencies` of one state. The pointer to the state's text tells the states apart.
type Name = (*const u8, String);

/// The resources that now hold the objects of each name, by the module instance that the objects were in.
/// A name is listed only if some object of it has moved.
#[derive(Default)]
pub struct Renames<'a>(HashMap<Name, HashMap<&'a str, BTreeSet<String>>>);

/// What the moves in a state do to its `dependencies`.
#[derive(Default)]
pub struct DependencyReport {
    /// The resources in which some dependency changes.
    pub dependents: BTreeSet<ResourceAddress>,
    /// Whether resources that were merged now lie on a cycle, where the state had none.
    pub has_new_cycle: bool,
}

impl<'a> Renames<'a> {
    pub fn of(map: &ResourceMap<'a>) -> Self {
        let mut targets = HashMap::<Name, HashMap<_, BTreeSet<_>>>::new();
        let not_retyped = map.iter().filter(|(address, _)| !map.retyped.contains_key(&address.resource));
        for (address, MappedInstance { origin, .. }) in not_retyped {
            let by_module = targets.entry((origin.state_text.as_ptr(), origin.as_dependency())).or_default();
            by_module.entry(&*origin.module).or_default().insert(address.resource.in_configuration());
        }
        targets.retain(|(_, old), new| new.values().flatten().any(|new| new != old));
        Renames(targets)
    }

    /// The new `dependencies` of an object at `address`, if they change.
    pub fn follow(&self, stored: Instance, address: &ResourceAddress) -> Option<Vec<String>> {
        if self.0.is_empty() {
            return None;
        }
        let old = Vec::from_iter(stored.dependencies().map(|(_, name)| name.into_owned()));
        let mut new = Vec::new();
        for name in &old {
            match self.0.get(&(stored.resource.state_text.as_ptr(), without_keys(name))) {
                // Within a module, a dependency never leads to another instance of it.
                Some(targets) => match targets.get(&*stored.resource.module) {
                    Some(in_module) => new.extend(in_module.iter().cloned()),
                    None => new.extend(BTreeSet::from_iter(targets.values().flatten().cloned())),
                },
                None => new.push(name.clone()),
            }
        }
        // Two resources may have become one.
        let itself = address.in_configuration();
        if itself != stored.resource.as_dependency() || new != old {
            new.retain(|name| *name != itself);
        }
        if new != old && old.is_sorted() {
            new.sort();
        }
        Some(new).filter(|new| *new != old).map(distinct)
    }

    pub fn report(&self, map: &ResourceMap) -> DependencyReport {
        let mut report = DependencyReport::default();
        if self.0.is_empty() {
            return report;
        }
        let (mut before, mut after) = (HashSet::new(), HashSet::new());
        for (address, instance) in map.iter() {
            for object in &instance.objects {
                let old = Vec::from_iter(object.stored.dependencies().map(|(_, name)| name.into_owned()));
                let new = self.follow(object.stored, &address.resource);
                report.dependents.extend(new.as_ref().map(|_| address.resource.clone()));
                before.extend(old.iter().map(|name| (instance.origin.as_dependency(), name.clone())));
                let dependent = address.resource.in_configuration();
                after.extend(new.unwrap_or(old).into_iter().map(|name| (dependent.clone(), name)));
            }
        }
        report.has_new_cycle = has_cycle(&after) && !has_cycle(&before);
        report
    }
}

fn has_cycle(edges: &HashSet<(String, String)>) -> bool {
    let graph: DiGraphMap<&str, ()> = edges.iter().map(|(from, to)| (from.as_str(), to.as_str())).collect();
    toposort(&graph, None).is_err()
}
