//! What a run keeps of each of many states, in order to tell which of them have objects in common.

use std::collections::{BTreeMap, HashMap};

use super::State;

/// How many of the earlier holders of a digest a state is compared with, so that the work grows linearly.
const MOST_HOLDERS: usize = 4;
/// The fewest objects by which states of two lineages can be copies. Fewer are more likely a move that was left half done.
const FEWEST_IN_COPY: usize = 3;

/// The objects of one state, each as its [`super::Instance::object_digest`].
#[derive(Clone, Debug)]
pub struct Holdings {
    pub lineage: Option<String>,
    pub serial: u64,
    /// The digests, in order and without repeats.
    digests: Vec<u64>,
}

/// What one state has in common with one that comes before it. Both are given by their positions.
#[derive(Debug, PartialEq)]
pub enum Overlap {
    /// The state is a copy of the other, with which it shares this many objects.
    Copy { state: usize, of: usize, shared: usize },
    /// Both have these digests, and so may manage the same objects.
    Objects { state: usize, other: usize, digests: Vec<u64> },
}

impl Holdings {
    pub fn of(state: &State) -> Self {
        let mut digests = Vec::from_iter(state.instances().filter_map(|(_, entry)| entry.object_digest()));
        digests.sort_unstable();
        digests.dedup();
        digests.shrink_to_fit();
        Holdings { lineage: state.lineage.as_deref().map(String::from), serial: state.serial, digests }
    }

    /// Whether two states that share this many objects are copies of one. The halves of a split often have one lineage too.
    fn is_copy_of(&self, other: &Holdings, shared: usize) -> bool {
        let (ours, theirs) = (self.digests.len(), other.digests.len());
        if self.lineage.is_some() && self.lineage == other.lineage {
            shared * 2 > ours.min(theirs) && (shared > 1 || ours == theirs)
        } else {
            shared >= FEWEST_IN_COPY && shared * 10 >= ours.max(theirs) * 9
        }
    }
}

/// The overlaps among states, of which those come first that are more likely in use. A copy has no other overlap.
pub fn overlaps(all: &[Holdings]) -> Vec<Overlap> {
    let (mut holders, mut found) = (HashMap::<u64, [Option<u32>; MOST_HOLDERS]>::new(), Vec::new());
    for (state, holdings) in all.iter().enumerate() {
        let mut shared = BTreeMap::<usize, Vec<u64>>::new();
        for digest in &holdings.digests {
            for other in holders.get(digest).into_iter().flatten().flatten() {
                shared.entry(*other as usize).or_default().push(*digest);
            }
        }
        let original =
            shared.iter().find(|(other, digests)| holdings.is_copy_of(&all[**other], digests.len()));
        if let Some((&of, digests)) = original {
            found.push(Overlap::Copy { state, of, shared: digests.len() });
            continue;
        }
        found.extend(shared.into_iter().map(|(other, digests)| Overlap::Objects { state, other, digests }));
        for digest in &holdings.digests {
            if let Some(free) = holders.entry(*digest).or_default().iter_mut().find(|holder| holder.is_none())
            {
                *free = u32::try_from(state).ok();
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn holding(lineage: &str, digests: impl IntoIterator<Item = u64>) -> Holdings {
        Holdings { lineage: Some(lineage.into()), serial: 1, digests: digests.into_iter().collect() }
    }

    #[test]
    fn a_copy_is_told_from_a_split_that_has_left_an_object_behind() {
        let copy = |shared| vec![Overlap::Copy { state: 1, of: 0, shared }];
        let objects =
            |digests: &[u64]| vec![Overlap::Objects { state: 1, other: 0, digests: digests.into() }];
        for (second, expected) in [
            (holding("a", 0..10), copy(10)),
            (holding("a", 0..3), copy(3)),
            (holding("b", 1..10), copy(9)),
            (holding("a", 9..20), objects(&[9])),
            (holding("a", 9..10), objects(&[9])),
            (holding("b", 7..10), objects(&[7, 8, 9])),
            (holding("a", 10..20), Vec::new()),
        ] {
            assert_eq!(overlaps(&[holding("a", 0..10), second]), expected);
        }
    }

    #[test]
    fn the_work_on_many_states_with_one_object_grows_linearly() {
        let all = Vec::from_iter((1..=1000).map(|number| holding(&number.to_string(), [0, number])));
        assert_eq!(overlaps(&all).len(), 999 * MOST_HOLDERS - 6);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(27), ..ProptestConfig::default() })]

        #[test]
        fn each_shared_object_is_told_of_and_no_other(
            states in prop::collection::vec(("[abc]", prop::collection::btree_set(0..24u64, 0..8)), 0..10)
        ) {
            let all = Vec::from_iter(states.iter().map(|(lineage, digests)| holding(lineage, digests.clone())));
            let (found, mut copies, mut told) = (overlaps(&all), Vec::new(), Vec::new());
            for overlap in &found {
                match overlap {
                    Overlap::Copy { state, of, shared } => {
                        prop_assert_eq!(states[*state].1.intersection(&states[*of].1).count(), *shared);
                        prop_assert!(!copies.contains(of) && !copies.contains(state));
                        copies.push(*state);
                    }
                    Overlap::Objects { state, other, digests } => {
                        prop_assert!(other < state && !copies.contains(other) && !copies.contains(state));
                        prop_assert!(digests.iter().all(|each| states[*other].1.contains(each) && states[*state].1.contains(each)));
                        told.extend(digests.iter().map(|digest| (*state, *digest)));
                    }
                }
            }
            let originals = Vec::from_iter((0..all.len()).filter(|state| !copies.contains(state)));
            for (position, state) in originals.iter().enumerate() {
                for digest in &states[*state].1 {
                    let is_held = originals[..position].iter().any(|other| states[*other].1.contains(digest));
                    prop_assert_eq!(told.contains(&(*state, *digest)), is_held);
                }
            }
        }
    }
}
