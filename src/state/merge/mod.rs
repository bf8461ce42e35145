//! Combining two versions of a state, object by object.

mod entry;
mod targets;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};

use crate::address::ObjectAddress;
use crate::state::resource_map::Computed;
use crate::state::{
    Instance, MappedObject, ResourceMap, Sameness, State, Within, pairs, sameness, successors,
};

pub use targets::bring_back;

/// The side that is kept of an object on which the two versions of a [`Merge`] disagree.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Ours,
    Theirs,
    /// Both entries, as two objects. Only a [`Conflict`] that has a `namesake` can be settled in this way.
    Both,
}

/// The changes from `base` to `theirs`, made in `ours`. Without a base, whatever either side has is kept.
pub struct Merge<'a> {
    pub base: Option<&'a State<'a>>,
    pub ours: &'a State<'a>,
    pub theirs: &'a State<'a>,
    pub rule: MergeRule,
}

/// The rule for what counts as a conflict in a [`Merge`].
#[derive(Clone, Copy, PartialEq)]
pub enum MergeRule {
    /// Both sides changed one value.
    Value,
    /// Both sides changed one object.
    Object,
    /// Both sides changed one object, or only our side has it, since theirs may have destroyed it.
    ObjectOrOnlyOurs,
    /// Their side was written later, so its entry of an object wins.
    TheirsIsNewer,
}

/// An object that a [`Merge`] cannot settle by itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Conflict {
    pub address: ObjectAddress,
    /// The address of their entry, if it has the same id and may still be another object.
    pub namesake: Option<ObjectAddress>,
    /// Whether the two sides have different real objects at the address.
    pub is_of_two_objects: bool,
}

/// The result of a [`Merge`].
pub struct Merged {
    pub text: String,
    pub conflicts: Vec<Conflict>,
}

/// One object in the base, in ours and in theirs.
type Versions<'a> = [Option<Instance<'a>>; 3];

fn entries<'a>(state: &'a State) -> Vec<Instance<'a>> {
    state.instances().map(|(_, stored)| stored).collect()
}

impl<'a> Merge<'a> {
    /// Merges the two sides. `choose` settles each conflict.
    pub fn run(&self, choose: &dyn Fn(&Conflict) -> Side) -> Result<Merged> {
        let base = self.base.map(Computed::of).transpose()?.unwrap_or_default();
        let (ours, theirs) = (Computed::of(self.ours)?, Computed::of(self.theirs)?);
        let (mut merged, mut conflicts, mut one_sided) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
        for versions @ [old, our, their] in self.versions() {
            let namesake = our.zip(their).filter(|(our, their)| {
                our.address() != their.address()
                    && sameness(*our, *their, Within::OneState) == Sameness::Unknown
            });
            let settled = if namesake.is_some() && old.is_none() { None } else { self.settle(versions)? };
            let kept = match settled {
                Some(object) => [object, None],
                None => {
                    let conflict = conflicts.push_mut(Conflict {
                        address: our.or(their).or(old).map(Instance::address).unwrap_or_default(),
                        namesake: namesake.map(|(_, their)| their.address()),
                        is_of_two_objects: our.zip(their).is_some_and(|(our, their)| {
                            sameness(our, their, Within::OneState) == Sameness::Different
                        }),
                    });
                    let kept = match choose(conflict) {
                        Side::Both if namesake.is_some() => [our, their],
                        Side::Ours | Side::Both => [our, None],
                        Side::Theirs => [their, None],
                    };
                    kept.map(|entry| entry.map(MappedObject::new))
                }
            };
            if kept[0].is_some() && our.is_some() != their.is_some() {
                one_sided[usize::from(our.is_none())].extend(our.or(their));
            }
            merged.extend(kept.into_iter().flatten());
        }
        let map = ResourceMap::of_objects(self.ours, merged)?;
        check_no_new_twins(&one_sided)?;
        let outputs = self.computed([&base.outputs, &ours.outputs, &theirs.outputs]);
        let checks = self.computed([&base.checks, &ours.checks, &theirs.checks]);
        conflicts.sort();
        let text = map.assemble(&Computed { outputs, checks }, &[self.ours, self.theirs])?;
        Ok(Merged { text, conflicts })
    }

    /// Every object of the three states, with its versions.
    fn versions(&self) -> Vec<Versions<'a>> {
        let base = self.base.map(entries).unwrap_or_default();
        let [(in_ours, our_new), (in_theirs, their_new)] = [self.ours, self.theirs].map(|side| {
            let all = entries(side);
            let mut rest = Vec::from_iter(all.iter().copied().map(Some));
            let kept = Vec::from_iter(successors(&base, &all, true).into_iter().map(|at| rest[at?].take()));
            (kept, Vec::from_iter(rest.into_iter().flatten()))
        });
        let old = base.iter().zip(in_ours).zip(in_theirs).map(|((old, our), their)| [Some(*old), our, their]);
        old.chain(pairs(&our_new, &their_new, false).into_iter().map(|[our, their]| [None, our, their]))
            .collect()
    }

    /// The merged outputs or check results. The next apply computes them again, so they are never worth a question.
    fn computed(
        &self,
        sides @ [_, ours, theirs]: [&BTreeMap<String, &'a str>; 3],
    ) -> BTreeMap<String, &'a str> {
        let is_theirs_newer = self.rule == MergeRule::TheirsIsNewer || self.theirs.serial > self.ours.serial;
        let kept = |name: &String| {
            let [old, our, their] = sides.map(|side| side.get(name));
            let is_theirs = old == our || (old != their && is_theirs_newer);
            Some((name.clone(), *if is_theirs { their } else { our }?))
        };
        BTreeSet::from_iter(ours.keys().chain(theirs.keys())).into_iter().filter_map(kept).collect()
    }
}

/// Fails if an object that is kept from one side is one that is kept from the other. A plan would destroy it for the extra
/// address.
fn check_no_new_twins([ours, theirs]: &[Vec<Instance>; 2]) -> Result<()> {
    let mut by_id = HashMap::<_, Vec<_>>::new();
    for (id, entry) in ours.iter().filter_map(|entry| Some((entry.real_id()?, *entry))) {
        by_id.entry(id).or_default().push(entry);
    }
    for entry in theirs {
        let mut alike = entry.real_id().and_then(|id| by_id.get(&id)).into_iter().flatten();
        if let Some(twin) = alike.find(|other| sameness(*entry, **other, Within::OneState) == Sameness::Same)
        {
            bail!("one object would be in the state as both {} and {}", twin.address(), entry.address());
        }
    }
    Ok(())
}
