//! Holding real plans against what moves, removals and taints are meant to bring about.

use std::collections::BTreeMap;

use crate::address::{InstanceAddress, Key};
use crate::evidence::ResourceChange;
use crate::model::{Finding, Intent};

/// What a plan may do at an address that a patch has changed as a whole.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    /// An object has come here, and must be neither created, destroyed nor forgotten.
    Filled,
    /// An object has left, and none must be created in its place.
    Vacated,
    /// The object has been removed or tainted, so that a new object is expected.
    Free,
}

/// What the findings of a state want at each of their addresses.
pub struct Intents(BTreeMap<InstanceAddress, Wanted>);

/// An address without the index 0, which Terraform treats like no key at all.
fn key(address: &InstanceAddress) -> InstanceAddress {
    if address.key == Key::Index(0) { address.resource.clone().into() } else { address.clone() }
}

/// What a change does, as a verb, unless it does nothing.
pub fn verb(planned: &ResourceChange) -> Option<&'static str> {
    let change = &planned.change;
    let verbs = [
        (change.replaces(), "replaces"),
        (change.does("create"), "creates"),
        (change.does("delete"), "destroys"),
        (change.does("forget"), "forgets"),
        (change.does("update"), "updates"),
    ];
    verbs.into_iter().find(|(does, _)| *does).map(|(_, verb)| verb)
}

pub fn is_loss(planned: &ResourceChange) -> bool {
    !planned.change.keeps_object()
}

impl Intents {
    pub fn of(findings: &[Finding]) -> Self {
        let mut wanted = BTreeMap::new();
        for finding in findings.iter().filter(|finding| finding.is_in_patch()) {
            let address = key(&finding.address.instance);
            match &finding.intent {
                Some(Intent::Move { to, state }) => {
                    let is_free = wanted.insert(address, Wanted::Vacated) == Some(Wanted::Free);
                    if state.is_none() {
                        wanted.insert(key(to), if is_free { Wanted::Free } else { Wanted::Filled });
                    }
                }
                Some(Intent::Shift { moves, spare }) => {
                    wanted.extend(moves.iter().map(|(_, to)| (key(to), Wanted::Filled)));
                    wanted.extend(spare.iter().map(|spare| (key(spare), Wanted::Free)));
                }
                Some(Intent::Arrive { .. } | Intent::Enter) => _ = wanted.insert(address, Wanted::Filled),
                Some(Intent::Remove | Intent::Taint) => _ = wanted.insert(address, Wanted::Free),
                Some(Intent::Keep) if wanted.get(&address) == Some(&Wanted::Free) => {
                    _ = wanted.remove(&address)
                }
                Some(Intent::Keep) | None => {}
            }
        }
        Intents(wanted)
    }

    /// The harm in a planned change, if it has any. The outer `None` says that no intent concerns the change.
    pub fn harm(&self, planned: &ResourceChange) -> Option<Option<String>> {
        let wanted = self.0.get(&key(&planned.origin.instance))?;
        // A deposed or tainted object goes wherever it is.
        let was_doomed = planned.address.deposed.is_some() || planned.action_reason.ends_with("_tainted");
        let is_harm = *wanted != Wanted::Free && is_loss(planned) && !was_doomed;
        Some(if is_harm { verb(planned).map(|verb| format!("it {verb} {}", planned.address)) } else { None })
    }

    /// The addresses to which objects have moved.
    pub fn filled(&self) -> impl Iterator<Item = &InstanceAddress> {
        self.0.iter().filter(|(_, wanted)| **wanted == Wanted::Filled).map(|(address, _)| address)
    }
}
