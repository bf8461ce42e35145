//! The findings of a patch, each followed through the moves that the others make.

use std::collections::HashMap;

use crate::address::{InstanceAddress, ObjectAddress};
use crate::model::{Finding, Verdict};

/// One finding that is in a patch.
pub struct Edited<'f> {
    /// The position of the finding among all findings.
    pub position: usize,
    pub finding: &'f Finding,
    /// The address of its object in the current state.
    pub before: ObjectAddress,
    /// The address of its object in the patched state, unless the finding itself moves that.
    pub after: ObjectAddress,
    /// Where the objects that it moves end up.
    pub moved_to: Vec<InstanceAddress>,
}

/// For each address, the moves that touch it: the position of the finding, and the other end of the move.
type Moves<'f> = HashMap<&'f InstanceAddress, Vec<(usize, &'f InstanceAddress)>>;

impl<'f> Edited<'f> {
    /// The findings that are in the patch. `findings` must be in the order in which they were patched.
    pub fn all(findings: &'f [Finding]) -> Vec<Self> {
        let patched = || findings.iter().enumerate().filter(|(_, finding)| finding.is_in_patch());
        let (mut leaving, mut arriving) = (Moves::new(), Moves::new());
        for (position, finding) in patched() {
            for (from, to) in finding.moves() {
                leaving.entry(from).or_default().push((position, to));
                arriving.entry(to).or_default().push((position, from));
            }
        }
        let onward = |mut position: usize, mut address: &'f InstanceAddress| {
            while let Some(next) = leaving.get(address).into_iter().flatten().find(|(at, _)| *at > position) {
                (position, address) = *next;
            }
            address.clone()
        };
        let backward = |mut position: usize, mut address: &'f InstanceAddress| {
            while let Some(last) = arriving.get(address).into_iter().flatten().rfind(|(at, _)| *at < position)
            {
                (position, address) = *last;
            }
            address.clone()
        };
        let edited = |(position, finding): (usize, &'f Finding)| {
            let ObjectAddress { instance, deposed } = &finding.address;
            Edited {
                position,
                finding,
                before: ObjectAddress { instance: backward(position, instance), deposed: deposed.clone() },
                after: ObjectAddress { instance: onward(position, instance), deposed: deposed.clone() },
                moved_to: finding.moves().into_iter().map(|(_, to)| onward(position, to)).collect(),
            }
        };
        patched().map(edited).collect()
    }

    pub fn concerns(&self, address: &InstanceAddress) -> bool {
        self.finding.concerns(address) || self.after.instance == *address || self.moved_to.contains(address)
    }

    /// Whether nothing but the plans speaks for the finding: it is only suspected, or it is the user's own edit.
    pub fn rests_on_plans(&self) -> bool {
        self.finding.diagnosis.as_ref().is_none_or(|diagnosis| diagnosis.verdict == Verdict::Suspected)
    }
}
