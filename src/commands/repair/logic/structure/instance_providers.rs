//! Giving one provider configuration to a resource whose instances each have their own.

use anyhow::{Result, ensure};
use serde_json::json;

use super::resource_fields::{is_spelled_out, new_text};
use crate::base::distinct;
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::fix::ProposedFix;
use crate::commands::repair::logic::scope::PathScope;
use crate::evidence::{InstanceEvidence, PlanJson};
use crate::json::Path;
use crate::migration::{Migration, Repair};
use crate::redact::Change;
use crate::state::{Draft, Instance, MappedObject, Resource};

/// Whether a plan has read none of a resource's objects, and creates one of them again.
fn is_passed_over(resource: &Resource, plan: &PlanJson) -> bool {
    let change = |object: Instance| Some(&plan.change(&object.address())?.change);
    let is_read = |object: Instance| {
        plan.found_gone(&object.address())
            || change(object).is_some_and(|change| change.actions != ["create"])
    };
    !resource.instances().any(is_read) && resource.instances().any(|object| change(object).is_some())
}

fn sharing(place: &PathScope, repair: &Repair) -> Result<ProposedFix> {
    let Repair::Set(expr) = repair else { return Ok(ProposedFix::default()) };
    let (resource, secrets) = (place.scope.draft.instance.resource, place.scope.draft.secrets());
    let shared = |new| Change::of_new_structure(resource.address(), Path::field("provider"), new);
    let spelling = match new_text(place, expr, shared(None))? {
        Ok(spelling) => spelling,
        Err(waiting) => return Ok(waiting),
    };
    ensure!(is_spelled_out(&spelling), expr.failure("a provider as a state spells it is required"));
    let removal = |object: Instance| {
        let own = secrets.mask_keys(&MappedObject::new(object).provider?);
        Some(Change::of_structure(object.address(), Path::field("provider"), &own, None))
    };
    let changes = [shared(Some(&spelling))].into_iter().chain(resource.instances().filter_map(removal));
    let fix = ProposedFix::of_field("provider", changes.collect());
    Ok(ProposedFix { outcome: Some(spelling), ..fix })
}

impl MigrationRunner<'_> {
    pub(super) fn share_providers(&mut self, migration: &Migration) -> Result<Draft> {
        let (evidence, mut chosen) = (self.context.evidence, Vec::new());
        for resource in &self.state.resources {
            if resource.provider_spelling.is_some() || !self.takes_whole(migration, resource) {
                continue;
            }
            let own = distinct(resource.instances().filter_map(|object| MappedObject::new(object).provider));
            if own.is_empty() {
                continue;
            }
            let first = resource.representative();
            let it = json!({
                "count": own.len(),
                "configured": InstanceEvidence::new(evidence, first).configured_provider_block(),
                "is_passed_over": evidence.plan.as_ref().is_some_and(|plan| is_passed_over(resource, plan)),
            });
            let fixes = self.choose_case(migration, (first, it), sharing)?;
            chosen.extend(fixes.into_iter().filter_map(|fix| Some((resource, fix.outcome?))));
        }
        self.draft_of(&chosen, |map| {
            for (resource, spelling) in &chosen {
                map.share_provider(resource, spelling);
            }
            Ok(())
        })
    }
}
