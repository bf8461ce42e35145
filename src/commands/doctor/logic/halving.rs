//! Finding the entry that makes a plan fail, by leaving entries out.

use anyhow::Result;

/// An entry with which the plan fails, and without which it does not, as long as the later ones are left out.
///
/// `groups` has the entries of each provider. `fails_without` plans without the given entries. The plan must fail with
/// all of them. The result is `None` if it also fails with none.
pub fn culprit<T: Clone>(
    groups: &[Vec<T>],
    mut fails_without: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Option<T>> {
    if groups.is_empty() || fails_without(&groups.concat())? {
        return Ok(None);
    }
    let group = first_failing(groups.len(), |kept| fails_without(&groups[kept..].concat()))?;
    let (entries, later) = (&groups[group], groups[group + 1..].concat());
    let entry = first_failing(entries.len(), |kept| fails_without(&[&entries[kept..], &later].concat()))?;
    Ok(entries.get(entry).cloned())
}

/// The position of the item with which the failure begins. The first 0 items pass, and all `length` fail.
fn first_failing(length: usize, mut fails_with_first: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let (mut passing, mut failing) = (0, length);
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        *if fails_with_first(middle)? { &mut failing } else { &mut passing } = middle;
    }
    Ok(passing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guilty_entry_is_found_in_a_few_plans() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut next = 0..;
            let groups = Vec::from_iter(
                (0..random.usize(1..5)).map(|_| Vec::from_iter(next.by_ref().take(random.usize(1..250)))),
            );
            let guilty = Vec::from_iter((0..random.usize(1..4)).map(|_| random.usize(..next.start)));
            let mut plans = 0;
            let found = culprit(&groups, |left_out| {
                plans += 1;
                Ok(guilty.iter().any(|entry| !left_out.contains(entry)))
            });
            assert_eq!(found.unwrap(), guilty.iter().min().copied(), "seed {seed}");
            assert!(plans <= 1 + 2 + 8, "seed {seed}: {plans} plans");
        }
    }

    #[test]
    fn no_entry_is_blamed_for_what_fails_without_all() {
        assert_eq!(culprit(&[vec![1, 2]], |_| Ok(true)).unwrap(), None);
    }
}
