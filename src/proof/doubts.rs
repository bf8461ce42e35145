//! Where a plan that was made in the private copy cannot be believed.

use std::collections::{BTreeMap, BTreeSet};

use crate::address::InstanceAddress;
use crate::terraform::PlanError;

/// What cannot be believed of a plan that was made in a copy.
#[derive(Clone, Default)]
pub struct Doubts {
    /// The errors that only one of the control and the user's own plan has. With any, nothing at all is believed.
    pub errors: Vec<PlanError>,
    /// The instances at which those two plans differ, each with how much the patch changes there in the copy.
    pub differing: BTreeMap<InstanceAddress, Difference>,
    /// The instances of which the user's own plan tells nothing, and whose plan changes with the path of the copy.
    pub unsteady: BTreeSet<InstanceAddress>,
}

/// How far two plans differ for one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    None,
    /// Both plans do the same, to the same attributes, with other values.
    Values,
    Actions,
}

impl Doubts {
    pub fn covers(&self, address: &InstanceAddress) -> bool {
        self.differing.contains_key(address) || self.unsteady.contains(address)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &InstanceAddress> {
        self.differing.keys().chain(&self.unsteady)
    }
}
