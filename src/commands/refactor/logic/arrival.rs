//! Telling whether an instance is in its destination already, after a move between states was cut short.

use std::borrow::Cow;

use serde_json::Value;

use crate::address::InstanceAddress;
use crate::json::Node;
use crate::redact::Change;
use crate::state::{Instance, MappedInstance, MappedObject, ResourceMap, Sameness, Within, sameness};

/// What may be in the destination already.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    /// Nothing: an address that is taken is a collision.
    New,
    /// An earlier run of this move was cut short, and may have put copies there.
    Resumed {
        /// That run wrote the destination, and the source is as it was then. A copy may have been refreshed since.
        trusts_id: bool,
        /// Later actions may have given a copy another address.
        may_be_renamed: bool,
    },
}

/// What an object records that a move leaves as it is, in a form that `state push` does not change either.
fn content(object: &MappedObject) -> Option<impl PartialEq> {
    let read = |stored: Instance| {
        let attributes: Value =
            stored.member("attributes").or(stored.member("attributes_flat"))?.decode().ok()?;
        let private = stored.member("private").and_then(Node::string).map(Cow::into_owned);
        let deposed = stored.deposed().map(Cow::into_owned);
        Some((deposed, attributes, object.is_tainted, stored.schema_version(), private))
    };
    object.text.as_ref().map_or_else(|| read(object.stored), |text| object.stored.with_text(text, &read))
}

/// Whether `copy` records all that `instance` does.
fn is_copy(copy: &MappedInstance, instance: &MappedInstance) -> bool {
    let is_in_copy = |wanted| copy.objects.iter().filter_map(content).any(|other| other == wanted);
    copy.provider == instance.provider
        && instance.objects.iter().all(|object| content(object).is_some_and(is_in_copy))
}

pub fn has_arrived(map: &ResourceMap, moving: &Moving, arrival: Arrival) -> bool {
    let Arrival::Resumed { trusts_id, may_be_renamed } = arrival else { return false };
    // The earlier run wrote this very entry, so it counts as a version of it, unless it is known to be another object.
    let may_be_refreshed = |copy: &MappedInstance| {
        let Some((copy, original)) = copy.current().zip(moving.instance.current()) else { return false };
        let (copy, original) = (copy.stored, original.stored);
        let is_retyped = copy.resource.type_name != original.resource.type_name;
        original.real_id().is_some()
            && original.real_id() == copy.real_id()
            && (is_retyped || sameness(original, copy, Within::TwoStates) != Sameness::Different)
    };
    let is_the_same =
        |copy: &MappedInstance| is_copy(copy, &moving.instance) || (trusts_id && may_be_refreshed(copy));
    let mut of_its_type =
        map.iter().filter(|(address, _)| address.resource.type_name == moving.to.resource.type_name);
    map.get(moving.to).is_some_and(is_the_same)
        || (may_be_renamed && of_its_type.any(|(_, copy)| is_the_same(copy)))
}

pub fn collision_hint(map: &ResourceMap, moving: &Moving) -> &'static str {
    let arrival = Arrival::Resumed { trusts_id: true, may_be_renamed: false };
    if has_arrived(map, moving, arrival) {
        ". It is the same object in both states; keep the entry that is up to date, and remove the other \
         with `tfstate-fix rm`"
    } else {
        ""
    }
}

/// An instance that has been taken from its old address.
pub struct Moving<'m, 'a> {
    pub from: &'m InstanceAddress,
    pub to: &'m InstanceAddress,
    pub instance: MappedInstance<'a>,
    /// The spelling that it had, if it gets another provider.
    pub old_provider: Option<String>,
    /// What makes it fit a new type.
    pub retyped: Vec<Change>,
}
