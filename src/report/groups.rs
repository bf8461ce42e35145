//! Findings that are alike, so that a report can explain them once.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::finding::FindingReport;
use super::{Report, StateReport, text, unified};
use crate::base::count;

/// A finding with its state.
pub type Member<'r> = (&'r StateReport<'r>, &'r FindingReport<'r>);

/// Two or more findings with the same explanation.
pub struct Group<'r> {
    /// Those in one list have the same diff, commands and block too.
    pub by_diff: Vec<Vec<Member<'r>>>,
}

/// The items with the same key, in the order in which each key first comes.
fn gather<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> String) -> Vec<Vec<T>> {
    let (mut lists, mut places) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(lists.len());
        lists.resize_with(lists.len().max(place + 1), Vec::new);
        lists[place].push(item);
    }
    lists
}

impl<'r> Group<'r> {
    pub fn of(report: &'r Report) -> Vec<Self> {
        let all =
            report.states.iter().flat_map(|state| state.findings.iter().map(move |finding| (state, finding)));
        let explanation = |(_, own): &Member| {
            format!(
                "{:?}",
                (
                    own.migration,
                    own.summary,
                    text::facts(own),
                    own.next,
                    own.left.map(|left| &left.detail),
                    own.outcome as u8
                )
            )
        };
        let diff = |(_, own): &Member| {
            let lines = Vec::from_iter(own.changes.iter().flat_map(unified::signed_lines));
            format!("{:?}", (lines, own.commands, own.block, own.consents))
        };
        let alike = gather(all.filter(|(_, finding)| !finding.is_brief), explanation).into_iter();
        alike
            .filter(|members| members.len() > 1)
            .map(|members| Group { by_diff: gather(members, diff) })
            .collect()
    }

    pub fn first(&self) -> &'r FindingReport<'r> {
        self.by_diff[0][0].1
    }

    pub fn members(&self) -> impl Iterator<Item = &Member<'r>> {
        self.by_diff.iter().flatten()
    }

    /// `3 findings in 2 states`
    pub fn size(&self) -> String {
        let states = HashSet::<_>::from_iter(self.members().map(|(state, _)| state.location));
        format!("{} in {}", count(self.members().count(), "finding"), count(states.len(), "state"))
    }
}

/// For each state, its findings that are in none of `groups`.
pub fn ungrouped<'r>(report: &'r Report, groups: &[Group]) -> Vec<Vec<&'r FindingReport<'r>>> {
    let grouped = HashSet::<_>::from_iter(
        groups.iter().flat_map(Group::members).map(|(_, own)| std::ptr::from_ref(*own).addr()),
    );
    let is_alone = |finding: &&FindingReport| !grouped.contains(&std::ptr::from_ref(*finding).addr());
    report.states.iter().map(|state| state.findings.iter().filter(is_alone).collect()).collect()
}

/// How many findings each migration has, and in how many states.
pub fn counts<'r>(report: &'r Report) -> BTreeMap<&'r str, (usize, usize)> {
    let mut counts = BTreeMap::<_, (usize, usize)>::new();
    for state in &report.states {
        let mut seen = HashSet::new();
        for finding in &state.findings {
            let (findings, states) = counts.entry(finding.migration).or_default();
            (*findings, *states) = (*findings + 1, *states + usize::from(seen.insert(finding.migration)));
        }
    }
    counts
}

/// How the states of the groups are locked, with the number of states for each way.
pub fn locks<'r>(groups: &[Group<'r>]) -> BTreeMap<&'r str, usize> {
    let states = HashMap::<_, _>::from_iter(
        groups.iter().flat_map(Group::members).map(|(state, _)| (state.location, state.lock)),
    );
    let mut locks = BTreeMap::new();
    for mode in states.into_values().flatten() {
        *locks.entry(mode).or_default() += 1;
    }
    locks
}
