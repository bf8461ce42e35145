//! The stage of a migration that reaches beyond one instance: addresses, types, providers, duplicates,
//! deposed twins, cycles and check results.
//!
//! Only version 4 has these in a form that can be changed. An older state can get advice about its providers, and have
//! instances forgotten.

mod address;
mod check_results;
mod cycles;
mod duplicates;
mod instance_providers;
mod renames;
mod resource_fields;
mod retype;
mod successors;
mod twins;

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::MigrationRunner;
use super::detect::Detected;
use super::fix::ProposedFix;
use super::scope::{InstanceScope, PathScope};
use crate::migration::{Condition, Migration, Repair, Structure};
use crate::state::{Draft, Instance, Resource, ResourceMap, Work};

impl<'a> MigrationRunner<'a> {
    pub fn restructure(&mut self, migration: &Migration, structure: Structure) -> Result<Draft> {
        if self.context.missing_evidence(migration).is_some()
            || (!matches!(structure, Structure::Provider | Structure::Address) && self.state.is_legacy())
        {
            return Ok(Draft::default());
        }
        match structure {
            Structure::Address => self.change_addresses(migration),
            Structure::Retype => self.retype(migration),
            Structure::Renames => self.follow_renames(migration),
            Structure::DeposedTwins => self.drop_twins(migration),
            Structure::Type => self.change_types(migration),
            Structure::Provider => self.change_providers(migration),
            Structure::Duplicates => self.drop_duplicates(migration),
            Structure::Cycles => self.break_cycles(migration),
            Structure::InstanceProviders => self.share_providers(migration),
            Structure::CheckResults => self.drop_check_results(migration),
        }
    }

    /// The draft that `edit` makes. Mapping a large state is slow, so that is spared if nothing is `chosen`.
    fn draft_of<T>(
        &self,
        chosen: &[T],
        edit: impl FnOnce(&mut ResourceMap<'a>) -> Result<()>,
    ) -> Result<Draft> {
        if chosen.is_empty() {
            return Ok(Draft::default());
        }
        Work::Restructure.check(self.state)?;
        let mut map = ResourceMap::of(self.state);
        edit(&mut map)?;
        Ok(map.into_draft()?.0)
    }

    /// Whether a migration takes a resource as a whole.
    fn takes_whole(&self, migration: &Migration, resource: &Resource) -> bool {
        migration.selector.takes_resource(resource)
            && migration.selector.takes_provider(resource.representative().provider())
            && self.takes_address(migration, || resource.address().into())
    }

    /// The repairs that the reviewer wants for one case, of which `instance` gives the address and `it` the facts.
    fn choose_case(
        &mut self,
        migration: &Migration,
        (instance, it): (Instance, Value),
        fix: impl Fn(&PathScope, &Repair) -> Result<ProposedFix>,
    ) -> Result<Vec<ProposedFix>> {
        self.choose(migration, |this, detected| {
            this.with_scope(migration, instance, |scope| judge_case(&scope.about(it.clone()), &fix, detected))
        })
    }

    fn with_scope<T>(
        &self,
        migration: &Migration,
        instance: Instance,
        run: impl FnOnce(&InstanceScope) -> Result<T>,
    ) -> Result<T> {
        let inputs = self.reviewer.inputs();
        let with_draft = |draft| run(&InstanceScope::new(migration, &draft, self.context, inputs));
        self.decoded(instance).and_then(with_draft).with_context(|| instance.address().to_string())
    }

    /// The repairs that the reviewer wants, of those that `find` adds.
    fn choose(
        &mut self,
        migration: &Migration,
        find: impl Fn(&Self, &mut Detected) -> Result<()>,
    ) -> Result<Vec<ProposedFix>> {
        let detect = |this: &Self| {
            let mut detected = Detected::default();
            find(this, &mut detected)?;
            this.hold_if_ambiguous(&mut detected.matches);
            Ok(detected)
        };
        Ok(self.review(migration, detect, |_| Ok(()))?.chosen)
    }
}

/// Adds a match to `detected`, unless a condition of the migration is false for this case.
fn judge_case(
    place: &PathScope,
    fix: impl FnOnce(&PathScope, &Repair) -> Result<ProposedFix>,
    detected: &mut Detected,
) -> Result<()> {
    let InstanceScope { migration, draft, .. } = place.scope;
    let (rule, mut open) = (&migration.rules[0], None);
    for condition in [&migration.selector.when, &rule.when] {
        match place.is_true(condition.as_ref())? {
            Ok(false) => return Ok(()),
            holds => open = open.or(holds.err()),
        }
    }
    let is_only_advised =
        draft.instance.resource.is_legacy && migration.structure() != Some(Structure::Address);
    // Where no patch helps, there may be no new value to compute.
    let is_advised = |advice: &Condition| matches!(place.is_true(advice.when.as_ref()), Ok(Ok(true)));
    let repaired = match &rule.repair {
        Some(repair) if !is_only_advised && !migration.advice.iter().any(is_advised) => {
            Some(fix(place, repair)?)
        }
        _ => None,
    };
    detected.add(place, repaired, open)?;
    if is_only_advised {
        detected.matches.pop_if(|found| found.advice.is_none());
    }
    Ok(())
}
