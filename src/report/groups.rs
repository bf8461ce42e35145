//! Findings that are alike, so that a report can explain them once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

use super::finding::{Fact, FindingReport};
use super::{Report, StateReport, unified};
use crate::base::{count, some_of};
use crate::model::Diff;

/// A finding with its state.
pub type Member<'r> = (&'r StateReport<'r>, &'r FindingReport<'r>);

/// Two or more findings with the same explanation.
pub struct Group<'r> {
    /// The members, in lists that have the same diff, commands and block too.
    pub by_diff: Vec<Vec<Member<'r>>>,
}

/// The findings of a report, in the arrangement in which a person reads them.
pub struct Arranged<'r> {
    pub groups: Vec<Group<'r>>,
    /// Each state, with its findings that are in no group.
    pub states: Vec<(&'r StateReport<'r>, Vec<&'r FindingReport<'r>>)>,
}

/// The items with the same key, in the order in which each key first comes.
pub fn gather<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut lists, mut positions) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(lists.len());
        lists.resize_with(lists.len().max(position + 1), Vec::new);
        lists[position].push(item);
    }
    lists
}

fn members<'r>(report: &'r Report) -> impl Iterator<Item = Member<'r>> {
    report.states.iter().flat_map(|state| state.findings.iter().map(move |finding| (state, finding)))
}

impl<'r> Arranged<'r> {
    pub fn of(report: &'r Report) -> Self {
        let explanation = |(_, finding): &Member<'r>| {
            (finding.migration, finding.summary, finding.explanation(), finding.outcome as u8)
        };
        let diff = |(_, finding): &Member<'r>| {
            let lines = Vec::from_iter(finding.changes.iter().flat_map(unified::signed_lines));
            (lines, finding.commands, finding.block, finding.consents)
        };
        // Where instances move or go, the order of the changes tells what an address means.
        let keeps_order = report.findings().any(|finding| finding.is_edit && !finding.edits_values());
        let mut alike = if keeps_order { Vec::new() } else { gather(members(report), explanation) };
        alike.retain(|members| members.len() > 1);
        let grouped =
            HashSet::<_>::from_iter(alike.iter().flatten().map(|(_, finding)| &raw const **finding));
        let is_alone = |finding: &&FindingReport<'r>| !grouped.contains(&&raw const **finding);
        let rest = |state: &'r StateReport| (state, state.findings.iter().filter(is_alone).collect());
        Arranged {
            states: report.states.iter().map(rest).collect(),
            groups: alike.into_iter().map(|members| Group { by_diff: gather(members, diff) }).collect(),
        }
    }

    /// How the states are locked whose findings are all in groups, with the number of states for each way.
    pub fn locks(&self) -> BTreeMap<&'r str, usize> {
        let grouped =
            self.states.iter().filter(|(state, rest)| rest.is_empty() && !state.findings.is_empty());
        let mut locks = BTreeMap::new();
        for mode in grouped.filter_map(|(state, _)| state.lock) {
            *locks.entry(mode).or_default() += 1;
        }
        locks
    }
}

impl<'r> Group<'r> {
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

/// What the user should know of their own edits, each sentence once. One that is not about all edits names its own.
pub fn advice(report: &Report) -> Vec<Fact> {
    let edits = Vec::from_iter(members(report).filter(|(_, finding)| finding.is_edit));
    let mut sentences = Vec::new();
    for (state, edit) in &edits {
        // There is no next step after a change that is not made.
        let next = if edit.left.is_some() { "" } else { edit.next };
        let mut facts = Vec::from_iter(next.lines().map(|step| ("Next", step)));
        facts.extend(edit.why_left.as_deref().map(|why| ("Left", why)));
        sentences.extend(facts.into_iter().map(|fact| (fact, state, edit)));
    }
    let mut advice = Vec::new();
    for alike in gather(sentences, |(fact, ..)| *fact) {
        let (label, sentence) = alike[0].0;
        let names = alike.iter().map(|(_, state, edit)| match report.states.len() {
            1 => edit.address.to_string(),
            _ => format!("{} in {}", edit.address, state.location),
        });
        let lead =
            if alike.len() < edits.len() { format!("For {}: ", some_of(names)) } else { String::new() };
        advice.push((label, lead + sentence));
    }
    let is_untried =
        |edit: &FindingReport| edit.verified.is_none_or(|plans| plans.after_refresh == Diff::Unknown);
    if edits.iter().any(|(_, edit)| edit.edits_values() && edit.left.is_none() && is_untried(edit)) {
        advice.push(("Note", "A refresh may write the old value back.".into()));
    }
    advice
}
