//! Objects that are in a state more than once, within one resource or in two that have one address.

use std::collections::HashSet;

use anyhow::Result;
use foldhash::{HashMap, HashMapExt};
use serde_json::{Value, json};

use crate::address::{InstanceAddress, ResourceAddress};
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::detect::Match;
use crate::commands::repair::logic::fix::ProposedFix;
use crate::json::{FIELDS, Path};
use crate::migration::Migration;
use crate::redact::Change;
use crate::state::{Draft, Instance, State};

/// The copies of each object that the state has more than once, in the order of the file.
fn repeated<'a>(state: &'a State) -> Vec<Vec<Instance<'a>>> {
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
        let instances = namesakes.iter().flat_map(|&(_, number)| state.resources[number].instances());
        let mut keyed = Vec::from_iter(instances.map(|copy| {
            let key = copy.member("index_key").map(|key| key.string().ok_or(key.text()));
            ((key, copy.deposed()), copy)
        }));
        keyed.sort_by(|a, b| a.0.cmp(&b.0));
        let alike = keyed.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1);
        repeated.extend(alike.map(|alike| Vec::from_iter(alike.iter().map(|(_, copy)| *copy))));
    }
    repeated.sort_by_key(|copies| copies[0].offset());
    repeated
}

fn are_identical(copies: &[Instance]) -> bool {
    let content = |copy: &Instance| {
        Some((copy.node().decode::<Value>().ok()?, copy.resource.provider_spelling.clone()?))
    };
    content(&copies[0])
        .is_some_and(|first| copies[1..].iter().all(|other| content(other).as_ref() == Some(&first)))
}

/// The resources that the state lists more than once, with different providers.
fn ambiguous(state: &State) -> HashSet<ResourceAddress> {
    let (mut providers, mut found) = (HashMap::new(), HashSet::new());
    for resource in &state.resources {
        let address = InstanceAddress::from(resource.address()).normalized().resource;
        if *providers.entry(address.clone()).or_insert(&resource.provider_spelling)
            != &resource.provider_spelling
        {
            found.insert(address);
        }
    }
    found
}

impl MigrationRunner<'_> {
    /// Holds matches back if they touch an ambiguous resource. That would be written as one, with one provider.
    pub(super) fn hold_if_ambiguous(&self, matches: &mut [Match]) {
        let changed = matches.iter().flat_map(|each| {
            each.fix.changes.iter().map(|change| change.address.as_ref().unwrap_or(&each.address))
        });
        let mut changed = changed.map(|address| address.instance.clone().normalized().resource);
        let is_ambiguous =
            |address: &_| self.ambiguous.get_or_init(|| ambiguous(self.state)).contains(address);
        let Some(resource) = changed.find(is_ambiguous) else { return };
        for each in matches {
            each.judgement
                .held
                .get_or_insert(format!("the state lists {resource} twice, with different providers"));
        }
    }

    pub(super) fn drop_duplicates(&mut self, migration: &Migration) -> Result<Draft> {
        let mut chosen = Vec::new();
        for copies in repeated(self.state) {
            let first = copies[0];
            if !self.takes(migration, first) {
                continue;
            }
            let identical = are_identical(&copies);
            let lines = Vec::from_iter(copies.iter().map(|copy| self.lines.of(copy.offset())));
            let change = |line| {
                let copy = format!("the copy at line {line}");
                Change::of_structure(first.address(), Path::key(FIELDS), &copy, None)
            };
            let removal = || ProposedFix {
                // Whatever the migration says, each copy may be the only record of a real object.
                obstacle: (!identical).then(|| "the copies differ".into()),
                ..ProposedFix::of_field("index_key", lines[1..].iter().map(change).collect())
            };
            let it = json!({"identical": identical, "lines": lines});
            if !self.choose_case(migration, (first, it), |_, _| Ok(removal()))?.is_empty() {
                chosen.extend_from_slice(&copies[1..]);
            }
        }
        self.draft_of(&chosen, |map| {
            map.remove_objects(&chosen);
            Ok(())
        })
    }
}
