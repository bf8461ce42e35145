//! New text for some instances or resources, and the check that the state has exactly that afterwards.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::patch::TOO_LARGE;
use super::{Instance, InstanceId, SelfCheck, State, loading};
use crate::base::Limit;
use crate::json::{Splice, splice};

/// The edits of one pass over a state, which has either instances or whole resources replaced.
#[derive(Default)]
pub struct Draft {
    /// Each splice covers only the part of its instance that differs.
    instances: Vec<(InstanceId, Splice)>,
    /// The new text of each resource by its number. `None` removes it.
    pub(super) resources: BTreeMap<usize, Option<String>>,
}

const FAILED_CHECK: SelfCheck = SelfCheck("the patched state failed its check, so it was not written");
const NOT_AS_PLANNED: &str = "something is not as it was planned";

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.instances.is_empty() && self.resources.is_empty()
    }

    pub fn replace_instance(&mut self, resource: usize, instance: Instance, text: &str) {
        let splice = Splice::between(instance.offset(), instance.node().text(), text);
        self.instances.push((InstanceId { resource, position: instance.position() }, splice));
    }

    /// The splices that make these edits and set the serial, once their result has passed its check.
    pub(super) fn checked_splices(&self, state: &State, serial: u64) -> Result<Vec<Splice>> {
        let mut splices = Vec::from_iter(self.instances.iter().map(|(_, splice)| splice.clone()));
        splices.extend(self.resource_splices(state));
        splices.push(state.serial_splice(serial));
        let kept = if state.is_legacy() || !self.resources.is_empty() {
            Limit::REWRITTEN.check(state.text.len()).context(TOO_LARGE)?;
            BTreeSet::from_iter(0..state.resources.len())
        } else {
            // Resources that stay as they are were parsed already, and leaving them out spares a copy of a large state.
            self.instances
                .iter()
                .map(|(id, _)| id.resource)
                .chain(state.resources.len().checked_sub(1))
                .collect()
        };
        let text = splice(state.text, &[&splices[..], &omissions(state, &kept)].concat())?;
        let after = State::parse(&text).context(FAILED_CHECK)?;
        for (old, new) in self.compare(state, &after, serial, kept).context(FAILED_CHECK)? {
            loading::check_none_added(old.problems(), new.problems())?;
        }

        if !self.resources.is_empty() {
            let all = |state| loading::of_state(state).into_iter().map(|(_, problem)| problem);
            loading::check_none_added(all(state), all(&after))?;
        }

        Ok(splices)
    }

    /// A removed resource takes the comma before it along. Those at the start of the list take the one after them.
    fn resource_splices(&self, state: &State) -> Vec<Splice> {
        let span = |number: usize| state.resources[number].node().span_in(state.text);
        let first_kept = (0..state.resources.len()).find(|number| self.resources.get(number) != Some(&None));
        let splice = |(&number, text): (&usize, &Option<String>)| {
            let span = match text {
                None if first_kept.is_some_and(|first| first < number) => {
                    span(number - 1).end..span(number).end
                }
                None if number + 1 < state.resources.len() => span(number).start..span(number + 1).start,
                _ => span(number),
            };
            Splice { span, text: text.clone().unwrap_or_default() }
        };
        self.resources.iter().map(splice).collect()
    }

    /// Fails unless `after`, which was made of the `kept` resources, has these edits. Gives each edited instance before and after.
    fn compare<'s>(
        &self,
        before: &'s State,
        after: &'s State,
        serial: u64,
        kept: BTreeSet<usize>,
    ) -> Result<Vec<(Instance<'s>, Instance<'s>)>> {
        ensure!(after.serial == serial && after.lineage == before.lineage, "its serial or lineage is wrong");
        let remaining =
            Vec::from_iter(kept.into_iter().filter(|number| self.resources.get(number) != Some(&None)));
        ensure!(after.resources.len() == remaining.len(), "the number of resources is wrong");
        let resource = |number| remaining.binary_search(&number).ok().map(|place| &after.resources[place]);
        let mut edited = Vec::new();
        for (id, Splice { span, text }) in &self.instances {
            let old = before.resources[id.resource].instance_at(id.position).context(NOT_AS_PLANNED)?;
            let new = resource(id.resource)
                .and_then(|resource| resource.instance_at(id.position))
                .context(NOT_AS_PLANNED)?;
            let within =
                Splice { span: span.start - old.offset()..span.end - old.offset(), text: text.clone() };
            ensure!(new.node().text() == splice(old.node().text(), &[within])?, NOT_AS_PLANNED);
            edited.push((old, new));
        }
        for (number, text) in &self.resources {
            ensure!(
                resource(*number).map(|resource| resource.node().text()) == text.as_deref(),
                NOT_AS_PLANNED
            );
        }
        Ok(edited)
    }
}

/// The splices that leave out each run of resources before one of those `kept`.
fn omissions(state: &State, kept: &BTreeSet<usize>) -> Vec<Splice> {
    let offset = |number: usize| state.resources[number].offset;
    let runs = [0]
        .into_iter()
        .chain(kept.iter().map(|number| number + 1))
        .zip(kept)
        .filter(|(start, end)| start < end);
    runs.map(|(start, end)| Splice { span: offset(start)..offset(*end), text: String::new() }).collect()
}
