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

    pub fn replace_instance(&mut self, resource: usize, instance: Instance, text: String) {
        let span = instance.offset()..instance.offset() + instance.node().text().len();
        self.instances.push((InstanceId { resource, position: instance.position() }, Splice { span, text }));
    }

    /// The splices that make these edits and set the serial, once their result has passed its check.
    pub(super) fn checked_splices(&self, state: &State, serial: u64) -> Result<Vec<Splice>> {
        let mut splices = Vec::from_iter(self.instances.iter().map(|(_, splice)| splice.clone()));
        splices.extend(self.resource_splices(state));
        splices.push(state.serial_splice(serial));
        let is_legacy = state.is_legacy();
        let kept = if is_legacy || !self.resources.is_empty() {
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
        self.compare(state, &after, serial, kept).context(FAILED_CHECK)?;

        if !self.resources.is_empty() {
            let all = |state| loading::of_state(state).into_iter().map(|(_, problem)| problem);
            loading::check_none_added(all(state), all(&after))?;
        }
        for (id, splice) in &self.instances {
            let old = state.resources[id.resource].instance_at(id.position).map(Instance::problems);
            let new = loading::of_instance(&serde_json::from_str(&splice.text)?, is_legacy);
            loading::check_none_added(old.unwrap_or_default(), new)?;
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

    /// Fails unless `after`, which was made of the `kept` resources, has these edits.
    fn compare(&self, before: &State, after: &State, serial: u64, kept: BTreeSet<usize>) -> Result<()> {
        ensure!(after.serial == serial && after.lineage == before.lineage, "its serial or lineage is wrong");
        let remaining =
            Vec::from_iter(kept.into_iter().filter(|number| self.resources.get(number) != Some(&None)));
        ensure!(after.resources.len() == remaining.len(), "the number of resources is wrong");
        let resource = |number| remaining.binary_search(&number).ok().map(|place| &after.resources[place]);
        for (id, splice) in &self.instances {
            let instance = resource(id.resource).and_then(|resource| resource.instance_at(id.position));
            ensure!(instance.is_some_and(|instance| instance.node().text() == splice.text), NOT_AS_PLANNED);
        }
        for (number, text) in &self.resources {
            ensure!(
                resource(*number).map(|resource| resource.node().text()) == text.as_deref(),
                NOT_AS_PLANNED
            );
        }
        Ok(())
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
