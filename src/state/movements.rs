//! What becomes of the real objects between two versions of a state.

use foldhash::HashSet;

use super::{Instance, Sameness, State, Within, changed_entries, pairs, sameness};

/// What becomes of the real objects on the way from one version of a state to another.
#[derive(Default)]
pub struct Movements<'a> {
    /// The entries whose objects the new version lacks. That includes one whose address another object takes.
    pub gone: Vec<Instance<'a>>,
    /// The entries whose objects the old version lacks.
    pub added: Vec<Instance<'a>>,
    /// Each object that stays, and changes its address or its taint, before and after.
    pub kept: Vec<[Instance<'a>; 2]>,
}

impl<'a> Movements<'a> {
    pub fn between(old: Option<&'a State>, new: &'a State) -> Self {
        let [old, new] = changed_entries(old, new).map(|mut entries| {
            // A damaged state may have one entry twice.
            let mut seen = HashSet::default();
            entries.retain(|entry| !entry.resource.is_data && seen.insert(entry.address()));
            entries
        });
        let mut all = Movements::default();
        for pair in pairs(&old, &new, false) {
            match pair {
                [Some(before), Some(after)]
                    if sameness(before, after, Within::OneState) != Sameness::Different =>
                {
                    if before.is_tainted() != after.is_tainted() || before.address() != after.address() {
                        all.kept.push([before, after]);
                    }
                }
                [before, after] => {
                    all.gone.extend(before);
                    all.added.extend(after);
                }
            }
        }
        all
    }

    /// The entries of the objects that are tainted now, and were not before.
    pub fn tainted(&self) -> impl Iterator<Item = Instance<'a>> {
        let tainted = self.kept.iter().filter(|[before, after]| after.is_tainted() && !before.is_tainted());
        tainted.map(|[_, after]| *after)
    }
}
