//! Deposed objects that have the id of the current one, so that destroying them destroys that.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::base::distinct;
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::fix::ProposedFix;
use crate::json::{FIELDS, Path};
use crate::migration::Migration;
use crate::redact::Change;
use crate::state::{Draft, Instance, Object, Sameness, Within, sameness};

/// The names of the attributes in which two objects differ.
fn differences(a: Instance, b: Instance) -> Result<Vec<String>> {
    let (a, b) = (Object::read(a)?.attributes, Object::read(b)?.attributes);
    let names = [&a, &b].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    Ok(distinct(names.filter(|name| a[name] != b[name]).cloned()))
}

impl MigrationRunner<'_> {
    pub(super) fn drop_twins(&mut self, migration: &Migration) -> Result<Draft> {
        let mut chosen = Vec::new();
        for resource in &self.state.resources {
            if resource.has_distinct_keys || !migration.selector.takes_resource(resource) {
                continue;
            }
            let (deposed, current): (Vec<_>, Vec<_>) =
                resource.instances().partition(|object| object.deposed().is_some());
            if deposed.is_empty() {
                continue;
            }
            let current =
                HashMap::<_, _>::from_iter(current.into_iter().map(|object| (object.key(), object)));
            for twin in deposed {
                let Some(&live) = current.get(&twin.key()) else { continue };
                let is_twin =
                    twin.real_id().is_some() && sameness(twin, live, Within::OneState) != Sameness::Different;
                if !is_twin || !self.takes(migration, twin) {
                    continue;
                }
                let it = json!({"differences": differences(twin, live)?});
                let change =
                    Change::of_structure(twin.address(), Path::key(FIELDS), "the deposed object", None);
                let fixes = self.choose_case(migration, (twin, it), |_, _| {
                    Ok(ProposedFix::of_field("deposed", vec![change.clone()]))
                })?;
                chosen.extend(fixes.first().map(|_| twin));
            }
        }
        self.draft_of(&chosen, |map| {
            map.remove_objects(&chosen);
            Ok(())
        })
    }
}
