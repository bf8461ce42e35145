//! The stage of a migration that reaches beyond one instance: addresses, types, providers, duplicates,
//! deposed twins and cycles.
//!
//! Only version 4 has these in a form that can be changed. An older state can get advice about its providers, and have
//! instances forgotten.

mod address;
mod cycles;
mod duplicates;
mod renames;
mod resource_fields;
mod retype;
mod successors;
mod twins;

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::detect::Detected;
use super::fix::ProposedFix;
use super::runner::MigrationRunner;
use super::scope::{InstanceScope, PathScope};
use crate::commands::edit::InstanceDraft;
use crate::migration::{Condition, Migration, Repair, Structure};
use crate::redact::KnownSecrets;
use crate::state::{Draft, Instance, Resource};

impl<'a> MigrationRunner<'a> {
    pub fn restructure(&mut self, migration: &Migration, structure: Structure) -> Result<Draft> {
        if self.context.missing_evidence(migration).is_some()
            || (!matches!(structure, Structure::Provider | Structure::Address) && self.state.is_legacy())
        {
            return Ok(Draft::default());
        }
        let chosen = match structure {
            Structure::Address => return self.change_addresses(migration),
            Structure::Retype => return self.retype(migration),
            Structure::Renames => return self.follow_renames(migration),
            Structure::DeposedTwins => self.drop_twins(migration)?,
            Structure::Type => self.change_types(migration)?,
            Structure::Provider => self.change_providers(migration)?,
            Structure::Duplicates => self.drop_duplicates(migration)?,
            Structure::Cycles => self.break_cycles(migration)?,
        };
        Draft::of_edits(self.state, chosen.into_iter().flat_map(|fix| fix.structure))
    }

    fn takes(&self, migration: &Migration, resource: &Resource) -> bool {
        migration.selector.takes_provider(resource.representative().provider())
            && migration.selector.takes_resource(resource)
            && self.takes_address(migration, || resource.address().into())
    }

    /// Judges one case, of which `instance` gives the address and `it` the facts.
    fn evaluate_case(
        &self,
        migration: &Migration,
        (instance, it): (Instance, Value),
        fix: impl FnOnce(&PathScope, &Repair) -> Result<ProposedFix>,
        detected: &mut Detected,
    ) -> Result<()> {
        self.with_scope(migration, instance, |scope| judge_case(&scope.about(it), fix, detected))
    }

    fn with_scope<T>(
        &self,
        migration: &Migration,
        instance: Instance,
        run: impl FnOnce(&InstanceScope) -> Result<T>,
    ) -> Result<T> {
        let result =
            InstanceDraft::new(self.state, instance, self.context.evidence, &KnownSecrets::default())
                .and_then(|draft| {
                    run(&InstanceScope::new(migration, &draft, self.context, self.reviewer.inputs()))
                });
        result.with_context(|| instance.address().to_string())
    }

    /// The repairs that the reviewer wants, of those that `find` adds.
    fn choose(
        &mut self,
        migration: &Migration,
        find: impl Fn(&Self, &mut Detected) -> Result<()>,
    ) -> Result<Vec<ProposedFix>> {
        let detect = |this: &Self| {
            let mut detected = Detected::default();
            find(this, &mut detected).map(|()| detected)
        };
        Ok(self.review(migration, detect, |_| Ok(()))?.chosen)
    }
}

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
    let wanted =
        rule.repair.as_ref().filter(|_| !is_only_advised && !migration.advice.iter().any(is_advised));
    let repaired = wanted.map(|wanted| fix(place, wanted)).transpose()?;
    detected.add(place, repaired, open)?;
    if is_only_advised {
        detected.matches.pop_if(|found| found.advice.is_none());
    }
    Ok(())
}
