//! New text for some instances or resources, and the check that the file holds exactly that afterwards.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use crate::base::Limit;
use crate::json::{Splice, pieces, splice};
use crate::state::{Instance, SelfCheck, State, loading};

/// What one stage changes, in the order of the file.
#[derive(Default)]
pub struct Layer(Vec<(Place, Splice)>);

#[derive(Clone, Copy)]
enum Place {
    /// The number of the resource, and the position in it.
    Instance(usize, usize),
    Resource(usize),
    RemovedResource(usize),
}

/// Each layer applies to the result of the one before, and the last raises the serial.
#[derive(Default)]
pub struct Patch(Vec<Vec<Splice>>);

pub struct Patched<'a> {
    base: Cow<'a, str>,
    splices: &'a [Splice],
}

impl Layer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn replace_instance(&mut self, resource: usize, instance: Instance, text: String) {
        let span = instance.offset()..instance.offset() + instance.node().text().len();
        self.0.push((Place::Instance(resource, instance.position()), Splice { span, text }));
    }

    /// With no `text` it goes, together with the comma before it. So it cannot be the first.
    pub fn replace_resource(&mut self, state: &State, number: usize, text: Option<String>) {
        let span = |number: usize| state.resources[number].node().span_in(state.text);
        self.0.push(match text {
            Some(text) => (Place::Resource(number), Splice { span: span(number), text }),
            None => (
                Place::RemovedResource(number),
                Splice { span: span(number - 1).end..span(number).end, text: String::new() },
            ),
        });
    }

    fn splices(&self) -> impl Iterator<Item = Splice> {
        self.0.iter().map(|(_, splice)| splice.clone())
    }

    /// The resources that a splice touches or borders on, and the last, which has no comma after it.
    fn touched(&self, state: &State) -> BTreeSet<usize> {
        let numbers = self.0.iter().flat_map(|(place, _)| match *place {
            Place::Instance(number, _) | Place::Resource(number) => number..=number,
            Place::RemovedResource(number) => number - 1..=number,
        });
        numbers.chain(state.resources.len().checked_sub(1)).collect()
    }

    /// Parses the patched text again, and checks that it is what was planned and that Terraform can load it.
    fn check(&self, before: &State, serial: u64) -> Result<()> {
        let has_new_addresses = self.0.iter().any(|(place, _)| matches!(place, Place::Resource(_)));
        let is_legacy = before.resources.iter().any(|resource| resource.is_legacy);
        if is_legacy || has_new_addresses {
            Limit::REWRITTEN.check(before.text.len()).context(TOO_LARGE)?;
        }
        // Resources that stay as they are were parsed already. Leaving them out spares a second copy.
        let kept: Vec<usize> = if is_legacy || has_new_addresses {
            (0..before.resources.len()).collect()
        } else {
            Vec::from_iter(self.touched(before))
        };
        let offset = |number: usize| before.resources[number].offset;
        let run_starts = [0].into_iter().chain(kept.iter().map(|number| number + 1));
        let untouched = run_starts
            .zip(&kept)
            .filter(|(start, end)| start < *end)
            .map(|(start, end)| offset(start)..offset(*end));
        let omit = |span: Range<usize>| Splice { span, text: String::new() };
        let text = splice(
            before.text,
            &Vec::from_iter(self.splices().chain(untouched.map(omit)).chain([before.serial_splice(serial)])),
        )?;

        let after = State::parse(&text).context(FAILED_CHECK)?;
        self.compare(before, &after, serial, kept).context(FAILED_CHECK)?;
        let all = |state| loading::of_state(state).into_iter().map(|(_, problem)| problem);
        let of_instances = |(place, splice): &(Place, Splice)| {
            let Place::Instance(number, position) = *place else { return Ok(()) };
            let old =
                before.resources[number].instance_at(position).map(Instance::problems).unwrap_or_default();
            anyhow::Ok(loading::check_none_added(
                old,
                loading::of_instance(&serde_json::from_str(&splice.text)?, is_legacy),
            )?)
        };
        if has_new_addresses {
            Ok(loading::check_none_added(all(before), all(&after))?)
        } else {
            self.0.iter().try_for_each(of_instances)
        }
    }

    /// `after` has only the resources whose numbers are `kept`.
    fn compare(&self, before: &State, after: &State, serial: u64, kept: Vec<usize>) -> Result<()> {
        ensure!(after.serial == serial && after.lineage == before.lineage, "its serial or lineage is wrong");
        let removed: BTreeSet<usize> = self
            .0
            .iter()
            .filter_map(
                |(place, _)| if let Place::RemovedResource(number) = place { Some(*number) } else { None },
            )
            .collect();
        let remaining = Vec::from_iter(kept.into_iter().filter(|number| !removed.contains(number)));
        ensure!(after.resources.len() == remaining.len(), "the number of resources is wrong");
        let resource = |number| remaining.binary_search(&number).ok().map(|place| &after.resources[place]);
        for (place, splice) in &self.0 {
            let node = match *place {
                Place::Instance(number, position) => {
                    resource(number).and_then(|resource| resource.instance_at(position)).map(Instance::node)
                }
                Place::Resource(number) => resource(number).map(|resource| resource.node()),
                Place::RemovedResource(_) => continue,
            };
            ensure!(
                node.is_some_and(|node| node.text() == splice.text),
                "something is not as it was planned"
            );
        }
        Ok(())
    }
}

const FAILED_CHECK: SelfCheck = SelfCheck("the patched state failed its check, so it was not written");
/// Half of what can be read, since a restore reads the state and its backup.
const MOST_WRITTEN_OBJECTS: usize = 1_000_000;
const TOO_LARGE: &str = "the state cannot be patched";

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a layer on which further stages will work, and gives the text for them.
    pub(super) fn push(&mut self, state: &State, layer: Layer) -> Result<String> {
        Limit::REWRITTEN.check(state.text.len()).context(TOO_LARGE)?;
        layer.check(state, state.serial)?;
        let splices = Vec::from_iter(layer.splices());
        let text = splice(state.text, &splices)?;
        self.0.push(splices);
        Ok(text)
    }

    /// Adds the last layer and the next serial, unless nothing changes at all.
    pub(super) fn finish(&mut self, state: &State, layer: Layer) -> Result<()> {
        if !self.is_empty() || !layer.is_empty() {
            let serial = state.next_serial()?;
            Limit::WRITTEN.check(state.text.len()).context(TOO_LARGE)?;
            ensure!(
                state.resources.len() + state.instances().count() <= MOST_WRITTEN_OBJECTS,
                "{TOO_LARGE}: it has more resources and instances than the limit of {MOST_WRITTEN_OBJECTS}"
            );
            layer.check(state, serial)?;
            self.0.push(layer.splices().chain([state.serial_splice(serial)]).collect());
        }
        Ok(())
    }

    /// `text` must be the one that was examined.
    pub fn apply<'a>(&'a self, text: &'a str) -> Result<Patched<'a>> {
        let Some((last, earlier)) = self.0.split_last() else {
            return Ok(Patched { base: text.into(), splices: &[] });
        };
        let base = earlier
            .iter()
            .try_fold(Cow::Borrowed(text), |text, layer| splice(&text, layer).map(Cow::Owned))?;
        Ok(Patched { base, splices: last })
    }
}

impl Patched<'_> {
    pub fn pieces(&self) -> Result<Vec<&str>> {
        pieces(&self.base, self.splices)
    }
}
