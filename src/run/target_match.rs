//! Whether an address that the user typed is in a state, whether or not a migration takes it.

use crate::address::AddressPattern;
use crate::base::nearest;
use crate::redact::KnownSecrets;
use crate::state::State;

/// Whether a pattern covers any instance of a state.
pub enum TargetMatch {
    Present,
    /// With the address that is most like it.
    Absent(Option<String>),
}

impl TargetMatch {
    pub fn nearest_if_absent(&self) -> Option<Option<&str>> {
        if let TargetMatch::Absent(nearest) = self { Some(nearest.as_deref()) } else { None }
    }
}

pub fn match_targets(state: &State, targets: &[AddressPattern]) -> Vec<TargetMatch> {
    if targets.is_empty() {
        return Vec::new();
    }
    let addresses: Vec<_> =
        state.instances().map(|(_, instance)| instance.address().instance.to_string()).collect();
    let outcome = |target: &AddressPattern| {
        if addresses.iter().any(|address| target.covers(address)) {
            return TargetMatch::Present;
        }
        let near = nearest(&target.text, addresses.iter().map(String::as_str));
        TargetMatch::Absent(near.map(|near| KnownSecrets::of(state).mask_keys(near)))
    };
    targets.iter().map(outcome).collect()
}
