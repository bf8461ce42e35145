//! Deposed objects that have the id of the current one, so that destroying them destroys that.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::base::distinct;
use crate::commands::repair::logic::fix::ProposedFix;
use crate::commands::repair::logic::runner::MigrationRunner;
use crate::json::{FIELDS, Path};
use crate::migration::Migration;
use crate::model::Expectation;
use crate::redact::Change;
use crate::state::{Instance, InstanceId, Object, Sameness, StateEdit, Within, sameness};

/// The names of the attributes in which two objects differ.
fn differences(a: Instance, b: Instance) -> Result<Vec<String>> {
    let (a, b) = (Object::read(a)?.attributes, Object::read(b)?.attributes);
    let names = [&a, &b].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    Ok(distinct(names.filter(|name| a[name] != b[name]).cloned()))
}

impl MigrationRunner<'_> {
    pub(super) fn drop_twins(&mut self, migration: &Migration) -> Result<Vec<ProposedFix>> {
        let mut chosen = Vec::new();
        for (number, resource) in self.state.resources.iter().enumerate() {
            if resource.has_distinct_keys || !migration.selector.takes_resource(resource) {
                continue;
            }
            let (deposed, current): (Vec<_>, Vec<_>) =
                resource.instances().partition(|object| object.deposed().is_some());
            if deposed.is_empty() {
                continue;
            }
            let current = HashMap::<_, _>::from_iter(current.into_iter().map(|own| (own.key(), own)));
            for twin in deposed {
                let live = current.get(&twin.key()).filter(|live| {
                    twin.real_id().is_some()
                        && sameness(twin, **live, Within::OneState) != Sameness::Different
                });
                let is_taken = migration.selector.takes_provider(twin.provider())
                    && self.takes_address(migration, || twin.address());
                let Some(live) = live.filter(|_| is_taken) else { continue };
                let it = json!({"differences": differences(twin, *live)?});
                let removal = || ProposedFix {
                    structure: vec![StateEdit::RemoveInstance(InstanceId {
                        resource: number,
                        position: twin.position(),
                    })],
                    changes: vec![Change::of_structure(
                        twin.address(),
                        Path::key(FIELDS),
                        "the deposed object",
                        None,
                    )],
                    expectations: vec![Expectation::of_field("deposed")],
                    ..ProposedFix::default()
                };
                chosen.extend(self.choose(migration, |this, found| {
                    this.evaluate_case(migration, (twin, it.clone()), |_, _| Ok(removal()), found)
                })?);
            }
        }
        Ok(chosen)
    }
}
