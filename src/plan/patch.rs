//! New text for some instances, and the check that the file holds exactly that afterwards.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use crate::json::{Splice, splice};
use crate::state::State;

#[derive(Default)]
pub struct Patch {
    /// By the number of the resource, and of the instance within it.
    instances: Vec<((usize, usize), Splice)>,
}

impl Patch {
    pub(super) fn replace(&mut self, place: (usize, usize), span: Range<usize>, text: String) {
        self.instances.push((place, Splice { span, text }));
    }

    pub fn is_empty(&self) -> bool {
        self.instances.is_empty()
    }

    /// The patched file under the next serial, or `None` if nothing changes.
    pub fn apply(&self, state: &State) -> Result<Option<String>> {
        if self.is_empty() {
            return Ok(None);
        }
        let serial = state.next_serial()?;
        let splices =
            self.instances.iter().map(|(_, splice)| splice.clone()).chain([state.serial_splice(serial)]);
        let text = splice(state.text, &splices.collect::<Vec<_>>())?;
        self.check(state, serial, &text)
            .context("the patched state failed its check, so it was not written")?;
        Ok(Some(text))
    }

    fn check(&self, before: &State, serial: u64, text: &str) -> Result<()> {
        let after = State::parse(text)?;
        ensure!(after.serial == serial && after.lineage == before.lineage, "its serial or lineage is wrong");
        ensure!(after.resources.len() == before.resources.len(), "the number of resources changed");
        for of_resource in self.instances.chunk_by(|a, b| a.0.0 == b.0.0) {
            let instances = after.resources[of_resource[0].0.0].instances(text)?;
            for ((_, number), splice) in of_resource {
                let is_in_place =
                    instances.get(*number).is_some_and(|instance| instance.node.text() == splice.text);
                ensure!(is_in_place, "an instance is not as it was planned");
            }
        }
        Ok(())
    }
}
