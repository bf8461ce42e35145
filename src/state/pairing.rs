//! Which entry of one version of a state is which of another.

use std::hash::Hash;

use foldhash::HashMap;

use super::{Instance, Resource, Sameness, State, Within, sameness};
use crate::json::Node;

/// The most entries with one key among which pairs are looked for, since each is compared with each.
const MOST_ALIKE: usize = 64;

/// An entry before and after a change of its state. It may be missing on one side.
pub type Pair<'a> = [Option<Instance<'a>>; 2];

/// The pairs that have been found so far, by the positions of their entries.
struct Pairing<'p, 'a> {
    sides: [&'p [Instance<'a>]; 2],
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'a> Pairing<'_, 'a> {
    /// Pairs the entries that are left and have the same `key`, where `fits` leaves no choice.
    fn round<K: Hash + Eq>(
        &mut self,
        key: impl Fn(Instance<'a>) -> Option<K>,
        fits: impl Fn(Instance<'a>, Instance<'a>) -> bool,
    ) {
        let [old, new] = self.sides;
        let mut alike = HashMap::<K, [Vec<usize>; 2]>::default();
        for position in (0..old.len()).filter(|position| self.partners[*position].is_none()) {
            if let Some(key) = key(old[position]) {
                alike.entry(key).or_default()[0].push(position);
            }
        }
        if alike.is_empty() {
            return;
        }
        for position in (0..new.len()).filter(|position| !self.is_taken[*position]) {
            if let Some([_, others]) = key(new[position]).and_then(|key| alike.get_mut(&key)) {
                others.push(position);
            }
        }
        for [from, to] in alike.values().filter(|group| group.iter().all(|side| side.len() <= MOST_ALIKE)) {
            let all = from.iter().flat_map(|a| to.iter().map(move |b| (*a, *b)));
            let fitting = Vec::from_iter(all.filter(|(a, b)| fits(old[*a], new[*b])));
            for &(a, b) in &fitting {
                if fitting.iter().filter(|other| other.0 == a || other.1 == b).nth(1).is_none() {
                    (self.partners[a], self.is_taken[b]) = (Some(b), true);
                }
            }
        }
    }
}

/// The address of an entry, without a copy of its names.
fn address(entry: Instance<'_>) -> impl Hash + Eq {
    let Resource { module, is_data, type_name, name, .. } = entry.resource;
    (module, is_data, type_name, name, entry.key(), entry.deposed())
}

/// For each entry of `old`, the position of its successor in `new`.
///
/// An entry is followed to another address unless it is known to be another object. Where several are alike, only the
/// address counts. So a pair at one address may be two objects, and [`sameness`] tells. With `follows_types`, an entry that
/// is left over also goes with one of another type that has its id, as after `mv --retype`.
pub fn successors<'a>(old: &[Instance<'a>], new: &[Instance<'a>], follows_types: bool) -> Vec<Option<usize>> {
    let mut pairing =
        Pairing { sides: [old, new], partners: vec![None; old.len()], is_taken: vec![false; new.len()] };
    let content = |entry: Instance<'a>| entry.attributes().map(Node::text);
    let kind = |entry: Instance<'a>| (!entry.resource.is_data).then_some(&entry.resource.type_name);
    let object = |entry: Instance<'a>| kind(entry).zip(entry.real_id());
    let is_same = |a: Instance, b: Instance| sameness(a, b, Within::OneState) == Sameness::Same;
    let may_be_same = |a: Instance, b: Instance| sameness(a, b, Within::OneState) != Sameness::Different;
    pairing.round(|entry| Some(address(entry)), |a, b| content(a) == content(b));
    pairing.round(|entry| kind(entry).zip(content(entry)), may_be_same);
    pairing.round(|entry| Some(address(entry)), is_same);
    pairing.round(object, is_same);
    pairing.round(object, may_be_same);
    pairing.round(|entry| Some(address(entry)), |_, _| true);
    if follows_types {
        pairing.round(Instance::real_id, |a, b| a.resource.type_name != b.resource.type_name);
    }
    pairing.partners
}

/// Each entry of `old` with its successor, and then the entries that only `new` has.
pub fn pairs<'a>(old: &[Instance<'a>], new: &[Instance<'a>], follows_types: bool) -> Vec<Pair<'a>> {
    let mut rest = Vec::from_iter(new.iter().copied().map(Some));
    let found = old.iter().zip(successors(old, new, follows_types));
    let followed = found.map(|(entry, position)| [Some(*entry), position.and_then(|at| rest[at].take())]);
    let mut all = Vec::from_iter(followed);
    all.extend(rest.into_iter().flatten().map(|entry| [None, Some(entry)]));
    all
}

/// The entries of the resources whose text differs between two states. Even in a large state, they are few.
pub fn changed_entries<'a>(old: Option<&'a State>, new: &'a State) -> [Vec<Instance<'a>>; 2] {
    let resources = [old.map_or(&[][..], |old| &old.resources), &new.resources];
    let texts = resources.map(|all| Vec::from_iter(all.iter().map(|resource| resource.node().text())));
    let mut surplus = HashMap::<&str, isize>::default();
    for (texts, sign) in texts.iter().zip([1, -1]) {
        for text in texts {
            *surplus.entry(text).or_default() += sign;
        }
    }
    [0, 1].map(|side| {
        // The text of an older resource does not have its address.
        let with_texts = resources[side].iter().zip(&texts[side]);
        let changed = with_texts.filter(|(resource, text)| resource.is_legacy || surplus[*text] != 0);
        changed.flat_map(|(resource, _)| resource.instances()).collect()
    })
}
