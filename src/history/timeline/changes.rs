//! The addresses that one write has touched.

use anyhow::Result;

use crate::redact::{Change, Difference, DifferenceAction, Hidden, KnownSecrets, compare};
use crate::state::{State, Work};

/// The most addresses that are kept of one write, so that memory does not grow with the size of each version.
const MOST_ADDRESSES: usize = 500;

/// What a write has done to an instance or an output. The gravest comes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Removed,
    Added,
    /// The instance came from this address.
    Moved(String),
    Changed,
    /// An output was added, removed or changed.
    Output,
}

/// What a write has changed. The addresses have no secret keys.
#[derive(Default)]
pub struct Changes {
    /// The first of the addresses.
    pub addresses: Vec<(Touch, String)>,
    /// How many instances were added, removed, moved and changed, and how many outputs were changed.
    pub counts: [usize; 5],
    /// The new state has another lineage than the old one.
    pub has_new_lineage: bool,
}

impl Changes {
    pub(super) fn between(old: &State, new: &State) -> Result<Self> {
        [old, new].into_iter().try_for_each(|state| Work::Compare.check(state))?;
        let differences = compare(Some(old), new, &Hidden::default())?;
        let secrets = KnownSecrets::of(old).with_all_of(new);
        let shown = |address| secrets.mask_address(address).to_string();
        let mut addresses = Vec::new();
        for Difference { address, action, moved_from, changes, .. } in &differences {
            let Some(address) = address else {
                let name = |change: &Change| change.clone().of_output().path.to_string();
                addresses.extend(changes.iter().map(|change| (Touch::Output, name(change))));
                continue;
            };
            let touch = match action {
                DifferenceAction::Add => Touch::Added,
                DifferenceAction::Remove => Touch::Removed,
                DifferenceAction::Update => {
                    moved_from.as_ref().map_or(Touch::Changed, |from| Touch::Moved(shown(from)))
                }
            };
            addresses.push((touch, shown(address)));
        }
        addresses.sort_by(|(a, _), (b, _)| a.cmp(b));
        addresses.truncate(MOST_ADDRESSES);
        addresses.shrink_to_fit();
        let has_new_lineage =
            [old, new].iter().all(|state| state.lineage.is_some()) && old.lineage != new.lineage;
        Ok(Changes { addresses, counts: Difference::counts(&differences), has_new_lineage })
    }

    /// How many addresses are counted and not kept.
    pub fn unlisted(&self) -> usize {
        self.counts.iter().sum::<usize>() - self.addresses.len()
    }
}
