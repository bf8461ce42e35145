//! Putting each loss of a plan after the one that causes it.

use std::collections::{HashMap, HashSet};

use crate::model::Loss;

/// The losses, each followed by its effects. A cause that is no loss itself is dropped.
pub fn from_their_roots(mut losses: Vec<Loss>) -> Vec<Loss> {
    let known = HashSet::<_>::from_iter(losses.iter().map(|loss| loss.address.clone()));
    let mut effects = HashMap::<_, Vec<_>>::new();
    for (position, loss) in losses.iter_mut().enumerate() {
        loss.because_of.take_if(|(cause, _)| !known.contains(cause));
        effects.entry(loss.because_of.as_ref().map(|(cause, _)| cause.clone())).or_default().push(position);
    }
    let roots = effects.remove(&None).unwrap_or_default();
    let (mut left, mut sorted) = (Vec::from_iter(losses.into_iter().map(Some)), Vec::new());
    // Stored dependencies may form a circle, which then starts anywhere.
    for root in roots.into_iter().chain(0..left.len()) {
        let mut waiting = vec![root];
        while let Some(position) = waiting.pop() {
            let Some(mut loss) = left[position].take() else { continue };
            loss.because_of.take_if(|_| position == root);
            waiting.extend(effects.remove(&Some(loss.address.clone())).into_iter().flatten().rev());
            sorted.push(loss);
        }
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::{InstanceAddress, ObjectAddress};
    use crate::model::LossAction;

    #[test]
    fn every_loss_stays_and_comes_after_its_cause() {
        let address =
            |number: usize| ObjectAddress::from(InstanceAddress::parse(&format!("t.a{number}")).unwrap());
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let loss = |number| Loss {
                because_of: random.bool().then(|| (address(random.usize(..14)), LossAction::Replace)),
                ..Loss::new(address(number), LossAction::Replace, String::new(), String::new())
            };
            let mut seen = HashSet::new();
            for loss in from_their_roots((0..12).map(loss).collect()) {
                assert!(loss.because_of.is_none_or(|(cause, _)| seen.contains(&cause)), "seed {seed}");
                seen.insert(loss.address);
            }
            assert_eq!(seen.len(), 12);
        }
    }
}
