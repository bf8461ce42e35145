//! Objects that are in a state more than once, within one resource or in two that have one address.

use anyhow::Result;
use foldhash::{HashMap, HashMapExt};
use serde_json::{Value, json};

use crate::commands::repair::logic::fix::ProposedFix;
use crate::commands::repair::logic::runner::MigrationRunner;
use crate::json::{FIELDS, Path};
use crate::migration::Migration;
use crate::model::Expectation;
use crate::redact::Change;
use crate::state::{Instance, InstanceId, State, StateEdit};

/// The copies of one object. Each with the number of its resource, in the order of the file.
type Copies<'a> = Vec<(usize, Instance<'a>)>;

fn repeated<'a>(state: &'a State) -> Vec<Copies<'a>> {
    let mut first_entry = HashMap::with_capacity(state.resources.len());
    let mut entries = Vec::from_iter(state.resources.iter().enumerate().map(|(number, resource)| {
        let address = (&resource.module, resource.is_data, &resource.type_name, &resource.name);
        (*first_entry.entry(address).or_insert(number), number)
    }));
    entries.sort_unstable();
    let mut repeated = Vec::new();
    for namesakes in entries.chunk_by(|a, b| a.0 == b.0) {
        if namesakes.len() == 1 && state.resources[namesakes[0].1].has_distinct_keys {
            continue;
        }
        let instances = namesakes.iter().flat_map(|&(_, number)| {
            state.resources[number].instances().map(move |instance| (number, instance))
        });
        let mut keyed = Vec::from_iter(instances.map(|copy| {
            let key = copy.1.member("index_key").map(|key| key.string().ok_or(key.text()));
            ((key, copy.1.deposed()), copy)
        }));
        keyed.sort_by(|a, b| a.0.cmp(&b.0));
        let alike = keyed.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1);
        repeated.extend(alike.map(|alike| Copies::from_iter(alike.iter().map(|(_, copy)| *copy))));
    }
    repeated.sort_by_key(|copies| copies[0].1.offset());
    repeated
}

fn are_identical(copies: &Copies) -> bool {
    let content = |(_, copy): &(usize, Instance)| {
        Some((copy.node().decode::<Value>().ok()?, copy.resource.provider_spelling.clone()?))
    };
    content(&copies[0])
        .is_some_and(|first| copies[1..].iter().all(|other| content(other).as_ref() == Some(&first)))
}

impl MigrationRunner<'_> {
    pub(super) fn drop_duplicates(&mut self, migration: &Migration) -> Result<Vec<ProposedFix>> {
        let mut chosen = Vec::new();
        for copies in repeated(self.state) {
            let first = copies[0].1;
            let is_taken = migration.selector.takes_resource(first.resource)
                && migration.selector.takes_provider(first.provider());
            if !is_taken || !self.takes_address(migration, || first.address()) {
                continue;
            }
            let (identical, lines) = (
                are_identical(&copies),
                Vec::from_iter(copies.iter().map(|(_, copy)| self.lines.of(copy.offset()))),
            );
            let removal = || ProposedFix {
                structure: copies[1..]
                    .iter()
                    .map(|(number, copy)| {
                        StateEdit::RemoveInstance(InstanceId { resource: *number, position: copy.position() })
                    })
                    .collect(),
                changes: lines[1..]
                    .iter()
                    .map(|line| {
                        Change::of_structure(
                            first.address(),
                            Path::key(FIELDS),
                            &format!("the copy at line {line}"),
                            None,
                        )
                    })
                    .collect(),
                expectations: vec![Expectation::of_field("index_key")],
                // Whatever the migration says: each may be the only record of a real object.
                obstacle: (!identical).then(|| "the copies differ".into()),
                ..ProposedFix::default()
            };
            let it = json!({"identical": identical, "lines": lines});
            chosen.extend(self.choose(migration, |this, found| {
                this.evaluate_case(migration, (first, it.clone()), |_, _| Ok(removal()), found)
            })?);
        }
        Ok(chosen)
    }
}
