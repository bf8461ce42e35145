//! Holding real plans against what moves, removals and taints are meant to bring about.

use std::collections::BTreeMap;

use super::comparison::Comparison;
use crate::address::{InstanceAddress, Key};
use crate::base::distinct;
use crate::evidence::{PlanJson, ResourceChange};
use crate::model::{Diff, Finding, Intent, Verified};

/// What a plan may do at an address that a patch has changed as a whole.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    /// An object has come here, and must be neither created, destroyed nor forgotten.
    Filled,
    /// An object has left, and none must be created in its place.
    Vacated,
    /// It has been removed or tainted, so that a new object is expected.
    Free,
}

/// What the findings of a state want at each of their addresses.
pub struct Intents(BTreeMap<InstanceAddress, Wanted>);

/// Terraform takes the index 0 and no key for each other.
fn key(address: &InstanceAddress) -> InstanceAddress {
    if address.key == Key::Index(0) { address.resource.clone().into() } else { address.clone() }
}

/// What a change does, as a verb, unless it does nothing.
fn verb(planned: &ResourceChange) -> Option<&'static str> {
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

fn is_loss(planned: &ResourceChange) -> bool {
    !planned.change.keeps_object()
}

impl Intents {
    pub fn of(findings: &[Finding]) -> Self {
        let mut wanted = BTreeMap::new();
        for finding in findings.iter().filter(|finding| finding.is_in_patch()) {
            let own = key(&finding.address.instance);
            match &finding.intent {
                Some(Intent::Move { to, state }) => {
                    let is_free = wanted.insert(own, Wanted::Vacated) == Some(Wanted::Free);
                    wanted.extend(
                        state
                            .is_none()
                            .then(|| (key(to), if is_free { Wanted::Free } else { Wanted::Filled })),
                    );
                }
                Some(Intent::Shift { moves, spare }) => {
                    wanted.extend(moves.iter().map(|(_, to)| (key(to), Wanted::Filled)));
                    wanted.extend(spare.iter().map(|spare| (key(spare), Wanted::Free)));
                }
                Some(Intent::Arrive { .. }) => _ = wanted.insert(own, Wanted::Filled),
                Some(Intent::Remove | Intent::Taint) => _ = wanted.insert(own, Wanted::Free),
                Some(Intent::Keep) if wanted.get(&own) == Some(&Wanted::Free) => _ = wanted.remove(&own),
                Some(Intent::Keep) | None => {}
            }
        }
        Intents(wanted)
    }

    /// `None` if no intent concerns this change. Otherwise, the harm in it, if there is any.
    pub fn harm(&self, planned: &ResourceChange) -> Option<Option<String>> {
        let wanted = self.0.get(&key(&planned.origin.instance))?;
        // A deposed or tainted object goes wherever it is.
        let was_doomed = planned.address.deposed.is_some() || planned.action_reason.ends_with("_tainted");
        let is_harm = *wanted != Wanted::Free && is_loss(planned) && !was_doomed;
        Some(verb(planned).filter(|_| is_harm).map(|verb| format!("it {verb} {}", planned.address)))
    }

    /// The addresses to which objects have moved.
    pub fn filled(&self) -> impl Iterator<Item = &InstanceAddress> {
        self.0.iter().filter(|(_, wanted)| **wanted == Wanted::Filled).map(|(address, _)| address)
    }
}

/// What the plans without and with a refresh do at the addresses of a finding that has this intent.
pub fn verified(finding: &Finding, intent: &Intent, pairs: [Option<Comparison>; 2]) -> Verified {
    let mut addresses = vec![finding.address.clone()];
    addresses.extend(finding.moves().into_iter().map(|(_, to)| to.clone().into()));
    if let Intent::Shift { spare, .. } = intent {
        addresses.retain(|address| Some(&address.instance) != spare.as_ref());
    }
    let changes = |plan| addresses.iter().filter_map(move |address| PlanJson::change(plan, address));
    let [without_refresh, after_refresh] = pairs.map(|pair| {
        let Some(pair) = pair else { return Diff::Unknown };
        let [before, after] =
            [pair.current, pair.patched].map(|planned| Some(changes(&planned.whole()?.plan).any(is_loss)));
        Diff::between(before, after)
    });
    let planned = Vec::from_iter(
        pairs
            .iter()
            .flatten()
            .filter_map(|pair| pair.patched.whole())
            .flat_map(|summary| changes(&summary.plan)),
    );
    let shown = |planned: &ResourceChange| finding.secrets.mask_address(&planned.address).to_string();
    let those =
        |wanted| distinct(planned.iter().filter(|each| verb(each) == Some(wanted)).map(|each| shown(each)));
    let clauses =
        distinct(planned.iter().filter_map(|each| Some(format!("{} {}", verb(each)?, shown(each)))))
            .join(", and ");
    let subject = match intent {
        Intent::Shift { .. } => "the objects that stay",
        _ if addresses.len() > 1 => "either address",
        _ => "it",
    };
    let actions = match (planned.iter().any(|each| is_loss(each)), clauses.is_empty()) {
        _ if pairs.iter().flatten().all(|pair| pair.patched.whole().is_none()) => {
            "the plan does not tell".into()
        }
        (true, _) => format!("the plan {clauses}"),
        (false, true) => format!("the plan neither creates nor destroys {subject}"),
        (false, false) => format!("the plan neither creates nor destroys {subject}, and {clauses} in place"),
    };
    let (destroyed, replaced) =
        if *intent == Intent::Taint { Default::default() } else { (those("destroys"), those("replaces")) };
    Verified { without_refresh, after_refresh, destroyed, replaced, actions: Some(actions) }
}
