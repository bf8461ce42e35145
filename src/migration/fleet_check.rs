//! The checks that compare the states of a run, as the catalogue lists them.

use std::sync::LazyLock;

use crate::base::sha256;
use crate::model::{About, Effect};

/// A check that needs several states. It has no file of rules.
#[derive(Clone, Copy, PartialEq)]
pub enum FleetCheck {
    TwoOwners,
}

impl FleetCheck {
    /// Every such check, in the order of the variants.
    pub(super) const ALL: [Self; 1] = [Self::TwoOwners];

    pub fn about(self) -> &'static About {
        static ABOUT: LazyLock<[About; 1]> = LazyLock::new(|| FleetCheck::ALL.map(FleetCheck::describe));
        &ABOUT[self as usize]
    }

    fn describe(self) -> About {
        let (id, summary, why) = match self {
            Self::TwoOwners => (
                "two-owners",
                "Another state manages the same object",
                "An object was imported or copied into a second state, and never left the first. Each apply can undo the other's changes, and to destroy it in one state is to destroy it for both.",
            ),
        };
        About {
            id: id.into(),
            revision: 1,
            sha256: sha256(id.as_bytes()),
            summary: summary.into(),
            effect: Effect::Advice,
            why: why.into(),
            links: Vec::new(),
        }
    }
}
