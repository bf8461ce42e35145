//! The `mv` commands that undo a move between states.

use std::collections::{BTreeSet, HashMap};

use super::resolve_move::{Move, MoveRule};
use super::{Editor, MV};
use crate::address::{InstanceAddress, ProviderConfig, Rewrite};
use crate::commands::Request;

/// A `mv` that undoes a move.
pub struct Reversal {
    pub request: Request,
    /// The position of the state in which it starts.
    pub state: usize,
    pub to_state: Option<usize>,
}

/// The requests that undo `moves`. One with wildcards does for all, if it matches exactly those.
pub fn ways_back(
    request: &MoveRule,
    moves: &[Move],
    old_providers: &HashMap<&InstanceAddress, Option<String>>,
    destination: &Editor,
) -> Vec<Request> {
    let reversal = |each: &Move, from: &str, to: &str| {
        let mut sources = each.instances.iter().map(|(from, _)| from);
        let old = sources.find_map(|from| ProviderConfig::of_spelling(old_providers[from].as_deref()?));
        Request::new(MV, [from, to]).with_switch("retype", request.retypes).with("provider", old)
    };
    let flags = |each: &Move| reversal(each, "", "").flags;
    let pairs = |moves: &[Move]| BTreeSet::from_iter(moves.iter().flat_map(|each| each.instances.clone()));
    let is_exact = |from: &str, to: &str, moves: &[Move]| {
        let back = MoveRule::new(from, to).resolve(destination).map(|back| pairs(&back));
        back.is_ok_and(|back| back == pairs(moves).into_iter().map(|(from, to)| (to, from)).collect())
    };
    let is_uniform = moves.len() > 1 && moves.windows(2).all(|pair| flags(&pair[0]) == flags(&pair[1]));
    let masked = |address: &dyn ToString| destination.secrets.mask_keys(&address.to_string());
    if is_uniform
        && let Some((from, to)) = Rewrite::inverse(&request.from, &request.to)
        && is_exact(&from, &to, moves)
    {
        return vec![reversal(&moves[0], &masked(&from), &masked(&to))];
    }
    let mut ways = Vec::new();
    for each in moves {
        let mut add = |from: &dyn ToString, to: &dyn ToString| {
            let back = MoveRule::literal(&masked(from), &masked(to));
            ways.push(reversal(each, &back.from, &back.to))
        };
        // A module may have come to lie above modules that the destination had already.
        if is_exact(&each.to.to_string(), &each.from.to_string(), std::slice::from_ref(each)) {
            add(&each.to, &each.from);
        } else {
            for (from, to) in &each.instances {
                add(to, from);
            }
        }
    }
    ways
}
