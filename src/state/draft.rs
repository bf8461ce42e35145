//! New text for some instances or resources, and the check that the state has exactly that afterwards.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Instance, SelfCheck, State, Work, loading};
use crate::address::ObjectAddress;
use crate::base::Limit;
use crate::json::{Edit, Path, Splice, edit_text, splice};

/// The edits of one pass over a state, which has either instances or whole resources replaced.
#[derive(Default)]
pub struct Draft {
    /// For each edited instance: the number of its resource, its position there, and a splice of what differs.
    instances: Vec<(usize, usize, Splice)>,
    /// The new text of each resource by its number. `None` removes it.
    pub(super) resources: BTreeMap<usize, Option<String>>,
    /// The texts of new resources, by the number of the one that they go before.
    pub(super) insertions: BTreeMap<usize, Vec<String>>,
    /// The new list of modules of a state of version 2 or 3.
    pub(super) modules: Option<String>,
    /// The objects that the result must have, in order. `None` if that is not checked.
    pub(super) objects: Option<Vec<ObjectAddress>>,
    /// Whether the new text of some instance may taint its object.
    may_taint: bool,
    drops_check_results: bool,
    /// The new text of the outputs.
    outputs: Option<String>,
}

const FAILED_CHECK: SelfCheck = SelfCheck("the patched state failed its check, so it was not written");
const NOT_AS_DRAFTED: &str = "something is not as it was drafted";

impl Draft {
    /// The draft that leaves null for `check_results`, as Terraform does where there are none.
    pub fn without_check_results() -> Self {
        Draft { drops_check_results: true, ..Draft::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.instances.is_empty()
            && !self.drops_check_results
            && self.outputs.is_none()
            && !self.changes_structure()
    }

    fn changes_structure(&self) -> bool {
        !self.resources.is_empty() || !self.insertions.is_empty() || self.modules.is_some()
    }

    /// Whether the draft changes more than the values of objects.
    pub(super) fn changes_objects(&self) -> bool {
        self.may_taint || self.changes_structure()
    }

    pub fn replace_instance(&mut self, resource: usize, instance: Instance, text: &str) {
        self.may_taint |= text.contains("tainted");
        let splice = Splice::between(instance.offset(), instance.node().text(), text);
        self.instances.push((resource, instance.position(), splice));
    }

    /// Gives outputs of a state of version 4 these stored forms. `None` removes one.
    pub fn set_outputs(&mut self, state: &State, outputs: BTreeMap<String, Option<Value>>) -> Result<()> {
        let stored = state.outputs();
        let changed = outputs.into_iter().filter(|(name, new)| new.is_some() || stored.get(name).is_some());
        let edits = Vec::from_iter(changed.map(|(name, value)| Edit { path: Path::key(&name), value }));
        if !edits.is_empty() {
            let text =
                state.member("outputs").filter(|node| !node.is_null()).map_or("{}", |node| node.text());
            self.outputs = Some(edit_text(text, &edits, &state.style, &state.top_margin())?);
        }
        Ok(())
    }

    /// The splices that make these edits and set the serial, once their result has passed its check.
    pub(super) fn checked_splices(&self, state: &State, serial: u64) -> Result<Vec<Splice>> {
        let resources = self.resources.values().flatten().chain(self.insertions.values().flatten());
        let texts = resources.chain(self.instances.iter().map(|(.., splice)| &splice.text));
        Limit::NEW_TEXT
            .check(texts.map(String::len).sum())
            .context("what this rewrites in one state must be taken a part at a time")?;
        let mut splices = Vec::from_iter(self.instances.iter().map(|(.., splice)| splice.clone()));
        splices.extend(self.resource_splices(state));
        splices.extend(self.modules.clone().map(|modules| state.member_splice("modules", modules)));
        splices.extend(self.drops_check_results.then(|| state.member_splice("check_results", "null".into())));
        splices.extend(self.outputs.clone().map(|outputs| state.member_splice("outputs", outputs)));
        splices.push(state.serial_splice(serial));
        let kept = if state.is_legacy() || self.changes_structure() {
            Work::Restructure.check(state)?;
            BTreeSet::from_iter(0..state.resources.len())
        } else {
            // Resources that stay as they are were parsed already, and leaving them out spares a copy of a large state.
            let edited = self.instances.iter().map(|(number, ..)| *number);
            edited.chain(state.resources.len().checked_sub(1)).collect()
        };
        let text = splice(state.text, &[&splices[..], &omissions(state, &kept)].concat())?;
        let after = State::parse(&text).context(FAILED_CHECK)?;
        for (old, new) in self.compare(state, &after, serial, kept).context(FAILED_CHECK)? {
            loading::check_none_added(old.problems(), new.problems())?;
        }

        if self.changes_structure() {
            let all = |state| loading::of_state(state).into_iter().map(|(_, problem)| problem);
            loading::check_none_added(all(state), all(&after))?;
        }

        Ok(splices)
    }

    fn is_removed(&self, number: usize) -> bool {
        self.resources.get(&number) == Some(&None)
    }

    /// One splice for each replaced resource, and one for each gap where resources go or come.
    fn resource_splices(&self, state: &State) -> Vec<Splice> {
        if !self.changes_structure() {
            return Vec::new();
        }
        let span = |number: usize| state.resources[number].node().span_in(state.text);
        let replaced = self.resources.iter().filter_map(|(number, text)| Some((*number, text.clone()?)));
        let mut splices = Vec::from_iter(replaced.map(|(number, text)| Splice { span: span(number), text }));
        let (length, mut first) = (state.resources.len(), 0);
        for next in (0..=length).filter(|number| !self.is_removed(*number)) {
            // The resources from `first` up to `next` go, and `new` comes in their place.
            let inserted = self.insertions.range(first..=next).flat_map(|(_, texts)| texts);
            let new = Vec::from_iter(inserted.map(String::as_str));
            let (before, after) = (first.checked_sub(1), Some(next).filter(|next| *next < length));
            let is_unchanged = first == next && new.is_empty();
            first = next + 1;
            if is_unchanged {
                continue;
            }
            let Some(neighbour) = before.or(after) else {
                let list = state.style.enclose(['[', ']'], &new, &state.top_margin());
                splices.push(state.member_splice("resources", list));
                continue;
            };
            let separator = match state.resources.get(neighbour + 1) {
                Some(following) => state.text[span(neighbour).end..following.offset].to_owned(),
                None => state.style.separator(state.margin_at(span(neighbour).start)),
            };
            let start = before.map_or(state.resources[0].offset, |before| span(before).end);
            let end = after.map_or_else(|| span(length - 1).end, |after| state.resources[after].offset);
            let pieces = Vec::from_iter(before.map(|_| "").into_iter().chain(new).chain(after.map(|_| "")));
            splices.push(Splice { span: start..end, text: pieces.join(&separator) });
        }
        splices
    }

    /// Fails unless `after`, which was made of the `kept` resources, has these edits. Gives each edited instance before
    /// and after.
    fn compare<'s>(
        &self,
        before: &'s State,
        after: &'s State,
        serial: u64,
        kept: BTreeSet<usize>,
    ) -> Result<Vec<(Instance<'s>, Instance<'s>)>> {
        ensure!(after.serial == serial && after.lineage == before.lineage, "its serial or lineage is wrong");
        let outputs = after.member("outputs").map(|node| node.text());
        ensure!(self.outputs.is_none() || outputs == self.outputs.as_deref(), NOT_AS_DRAFTED);
        if let Some(objects) = &self.objects {
            let normalized =
                |address: ObjectAddress| ObjectAddress { instance: address.instance.normalized(), ..address };
            let mut found = Vec::from_iter(after.instances().map(|(_, entry)| normalized(entry.address())));
            found.sort();
            ensure!(found == *objects, NOT_AS_DRAFTED);
        }
        if self.modules.is_some() {
            return Ok(Vec::new());
        }
        // For each resource of the result: its number before, and its new text.
        let mut expected = Vec::new();
        for number in kept.into_iter().chain([before.resources.len()]) {
            expected
                .extend(self.insertions.get(&number).into_iter().flatten().map(|text| (None, Some(text))));
            if number < before.resources.len() && !self.is_removed(number) {
                expected.push((Some(number), self.resources.get(&number).and_then(Option::as_ref)));
            }
        }
        ensure!(after.resources.len() == expected.len(), "the number of resources is wrong");
        for ((_, text), resource) in expected.iter().zip(&after.resources) {
            ensure!(text.is_none_or(|text| resource.node().text() == text), NOT_AS_DRAFTED);
        }
        // A draft that edits instances inserts nothing, so the numbers are in order.
        let resource =
            |number| after.resources.get(expected.binary_search_by_key(&Some(number), |(old, _)| *old).ok()?);
        let mut edited = Vec::new();
        for &(number, position, Splice { ref span, ref text }) in &self.instances {
            let old = before.resources[number].instance_at(position).context(NOT_AS_DRAFTED)?;
            let resource = resource(number).context(NOT_AS_DRAFTED)?;
            let new = resource.instance_at(position).context(NOT_AS_DRAFTED)?;
            let within =
                Splice { span: span.start - old.offset()..span.end - old.offset(), text: text.clone() };
            ensure!(new.node().text() == splice(old.node().text(), &[within])?, NOT_AS_DRAFTED);
            edited.push((old, new));
        }
        Ok(edited)
    }
}

/// The splices that leave out each run of resources before one of those `kept`.
fn omissions(state: &State, kept: &BTreeSet<usize>) -> Vec<Splice> {
    let offset = |number: usize| state.resources[number].offset;
    let starts = [0].into_iter().chain(kept.iter().map(|number| number + 1));
    let runs = starts.zip(kept).filter(|(start, end)| start < end);
    runs.map(|(start, end)| Splice { span: offset(start)..offset(*end), text: String::new() }).collect()
}
