//! What a change to the list of a state's objects is meant to bring about.

use crate::address::InstanceAddress;

/// What becomes of the instance of a finding as a whole. `--verify` holds real plans against it.
#[derive(Clone, PartialEq)]
pub enum Intent {
    /// It gets another address, in this state or in the one at this location.
    Move { to: InstanceAddress, state: Option<String> },
    /// It and other instances of its resource move at once. At `spare`, an object is still created or destroyed.
    Shift { moves: Vec<(InstanceAddress, InstanceAddress)>, spare: Option<InstanceAddress> },
    /// It comes from the state at this location.
    Arrive { from: InstanceAddress, state: String },
    /// It comes from a copy or from an import, and Terraform is to keep it.
    Enter,
    /// Terraform forgets it, and may create it again.
    Remove,
    /// Terraform is to replace it.
    Taint,
    /// It stays where it is, and Terraform is to leave it there.
    Keep,
}

impl Intent {
    /// The moves within its state, for a finding at `address`.
    pub fn moves<'i>(
        &'i self,
        address: &'i InstanceAddress,
    ) -> Vec<(&'i InstanceAddress, &'i InstanceAddress)> {
        match self {
            Intent::Move { to, state: None } => vec![(address, to)],
            Intent::Shift { moves, .. } => moves.iter().map(|(from, to)| (from, to)).collect(),
            _ => Vec::new(),
        }
    }
}

/// The plan that must pass on a patched state, as a file of actions asks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PlanCheck {
    /// The plan may have changes, but no error.
    Succeeds,
    IsEmpty,
}
