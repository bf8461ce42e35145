//! Whether an address that the user typed is in a state, whether or not a migration takes it.

use crate::base::nearest;
use crate::redact::KnownSecrets;
use crate::state::{AddressPattern, State};

#[derive(Clone, PartialEq)]
pub enum TargetMatch {
    Present,
    /// With the nearest address of each state.
    Absent(Vec<String>),
}

impl TargetMatch {
    pub fn merge(&mut self, other: TargetMatch) {
        match (&mut *self, other) {
            (TargetMatch::Absent(near), TargetMatch::Absent(more)) => near.extend(more),
            _ => *self = TargetMatch::Present,
        }
    }
}

pub fn targets_present(state: &State, targets: &[AddressPattern]) -> Vec<TargetMatch> {
    if targets.is_empty() {
        return Vec::new();
    }
    let addresses: Vec<_> = state.instances().map(|(_, instance)| instance.address().instance).collect();
    let presence =
        |target: &AddressPattern| match addresses.iter().any(|address| target.covers(state, address)) {
            true => TargetMatch::Present,
            false => TargetMatch::Absent(Vec::from_iter(
                nearest(&target.text, addresses.iter().map(String::as_str))
                    .map(|near| KnownSecrets::of(state).mask_keys(near)),
            )),
        };
    targets.iter().map(presence).collect()
}
