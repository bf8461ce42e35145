//! Whether an address that the user typed is in a state, whether or not a migration takes it.

use crate::report::KnownSecrets;
use crate::state::{State, Target};
use crate::text::nearest;

#[derive(Clone, PartialEq)]
pub enum Presence {
    Present,
    /// With the nearest address of each state.
    Absent(Vec<String>),
}

impl Presence {
    pub fn merge(&mut self, other: Presence) {
        match (&mut *self, other) {
            (Presence::Absent(near), Presence::Absent(more)) => near.extend(more),
            _ => *self = Presence::Present,
        }
    }
}

pub fn targets_present(state: &State, targets: &[Target]) -> Vec<Presence> {
    if targets.is_empty() {
        return Vec::new();
    }
    let addresses: Vec<_> = state.instances().map(|(_, instance)| instance.address().instance).collect();
    let presence = |target: &Target| match addresses.iter().any(|address| target.covers(state, address)) {
        true => Presence::Present,
        false => Presence::Absent(Vec::from_iter(
            nearest(&target.text, addresses.iter().map(String::as_str))
                .map(|near| KnownSecrets::of(state).mask_keys(near)),
        )),
    };
    targets.iter().map(presence).collect()
}
