//! Telling equal objects apart by what depends on them, and by what they depend on.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{PlanJson, ResourceChange};
use crate::address::without_keys;
use crate::state::State;

/// The resources on which one depends, and those that depend on it. One that moves too stands as its type alone, so
/// that no name of an address plays a part.
#[derive(PartialEq, Eq, Hash)]
pub struct Kin([Vec<String>; 2]);

impl Kin {
    pub fn has_dependants(&self) -> bool {
        !self.0[1].is_empty()
    }
}

/// What each resource depends on, directly or through others.
type Needs = HashMap<String, BTreeSet<String>>;

/// The dependencies that a state has stored, and those that its configuration has now.
pub struct Kinship {
    stored: Needs,
    declared: Needs,
    /// The type of each resource that the plan destroys or creates.
    moving: HashMap<String, String>,
}

fn through_others(direct: &Needs) -> Needs {
    let all_of = |name: &String| {
        let (mut found, mut waiting) = (BTreeSet::new(), Vec::from_iter(&direct[name]));
        while let Some(next) = waiting.pop() {
            if let Some(more) = direct.get(next).filter(|_| !found.contains(next)) {
                found.insert(next.clone());
                waiting.extend(more);
            }
        }
        (name.clone(), found)
    };
    direct.keys().map(all_of).collect()
}

impl Kinship {
    pub fn of(plan: &PlanJson, state: &State) -> Self {
        let name = |planned: &ResourceChange| planned.address.instance.resource.in_configuration();
        let mut stored = Needs::new();
        for (_, entry) in state.instances().filter(|(_, entry)| !entry.resource.is_data) {
            let needs = entry.dependencies().map(|(_, name)| without_keys(&name));
            stored.entry(entry.resource.as_dependency()).or_default().extend(needs);
        }
        let declared = HashSet::<_>::from_iter(
            plan.changes.iter().filter(|each| !each.change.after.is_null()).map(name),
        );
        let declared =
            Needs::from_iter(declared.into_iter().map(|name| (name.clone(), plan.needs(&name).collect())));
        let moving =
            plan.changes.iter().filter(|each| !each.change.keeps_object() && !each.change.replaces());
        Kinship {
            stored: through_others(&stored),
            declared: through_others(&declared),
            moving: moving.map(|each| (name(each), each.type_name().to_owned())).collect(),
        }
    }

    /// The kin of an object that the plan destroys, by the state, or of one that it creates, by the configuration.
    pub fn kin(&self, planned: &ResourceChange) -> Kin {
        let all = if planned.is_creation() { &self.declared } else { &self.stored };
        let own = planned.address.instance.resource.in_configuration();
        let labels = |names: Vec<&String>| {
            let mut labels =
                Vec::from_iter(names.into_iter().map(|name| self.moving.get(name).unwrap_or(name).clone()));
            labels.sort();
            labels
        };
        let dependants = all.iter().filter(|(_, needs)| needs.contains(&own)).map(|(name, _)| name);
        Kin([labels(all.get(&own).into_iter().flatten().collect()), labels(dependants.collect())])
    }
}
