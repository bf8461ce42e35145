//! The `move` and `forget` blocks of a migration, which take one instance at a time.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::address::{AnyAddress, InstanceAddress};
use crate::commands::refactor::{only_copy_warning, secret_attributes};
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::fix::ProposedFix;
use crate::commands::repair::logic::prefilter::may_match;
use crate::commands::repair::logic::scope::PathScope;
use crate::migration::{Migration, Repair};
use crate::model::Intent;
use crate::redact::Change;
use crate::state::{Draft, Instance, Resource, ResourceMap, SelfCheck, Work};

impl<'a> MigrationRunner<'a> {
    /// The state as a map, and one object of each instance that a migration may match. `None` if none may.
    pub(super) fn instances_for(
        &self,
        migration: &Migration,
    ) -> Result<Option<(ResourceMap<'a>, Vec<Instance<'a>>)>> {
        let when = migration.selector.when.as_ref();
        let is_taken =
            |stored: &Instance| self.takes(migration, *stored) && may_match(when, *stored, self.context);
        let resources =
            self.state.resources.iter().filter(|resource| migration.selector.takes_resource(resource));
        let mut taken = Vec::from_iter(resources.flat_map(Resource::instances).filter(is_taken));
        if taken.is_empty() {
            return Ok(None);
        }
        Work::Restructure.check(self.state)?;
        let map = ResourceMap::of(self.state);
        // Deposed objects go with their instance.
        taken.retain(|stored| {
            let instance = map.get(&stored.address().instance.normalized());
            instance
                .and_then(|instance| instance.current().or(instance.objects.first()))
                .is_some_and(|first| first.stored.offset() == stored.offset())
        });
        Ok(Some((map, taken)))
    }

    pub(super) fn change_addresses(&mut self, migration: &Migration) -> Result<Draft> {
        let Some((mut map, taken)) = self.instances_for(migration)? else { return Ok(Draft::default()) };
        let mut lost_secrets = Vec::new();
        for stored in taken {
            let from = stored.address().instance.normalized();
            let it = Value::from(self.secrets().mask_keys(&from.to_string()));
            let fixes = self.choose_case(migration, (stored, it), |place, repair| {
                address_change(place, repair, &map, &from)
            })?;
            for intent in fixes.into_iter().filter_map(|fix| fix.intent) {
                let instance = map.remove(&from).context(SelfCheck("an instance is moved twice"))?;
                if let Intent::Move { to, .. } = intent {
                    map.insert(to, instance)?;
                } else if let names @ [_, ..] = &secret_attributes(stored)[..] {
                    lost_secrets.push(format!("{from} ({})", names.join(", ")));
                }
            }
        }
        self.proposal.warnings.extend(only_copy_warning(&lost_secrets));
        Ok(map.into_draft()?.0)
    }
}

fn address_change(
    place: &PathScope,
    repair: &Repair,
    map: &ResourceMap,
    from: &InstanceAddress,
) -> Result<ProposedFix> {
    let (secrets, version) = (&place.scope.draft.secrets(), map.state.version());
    let too_old =
        |oldest| (version < oldest).then(|| format!("this cannot be done in a state of version {version}"));
    let removal = Change::of_address(Some(from), None, secrets);
    let Repair::Set(expr) = repair else {
        return Ok(ProposedFix {
            changes: vec![removal],
            intent: Some(Intent::Remove),
            obstacle: too_old(2),
            ..ProposedFix::default()
        });
    };
    let value = match place.value(expr)? {
        Ok(value) => value,
        Err(open) => return Ok(ProposedFix::awaiting(open, removal.awaited())),
    };
    if place.value_without_secrets(expr).as_ref() != Some(&value) {
        let change = removal.awaited().for_lack_of_evidence();
        return Ok(ProposedFix::held("its new address would be made from a secret", change));
    }
    let Some(AnyAddress::Instance(to)) = value.as_str().and_then(|text| AnyAddress::parse(text).ok()) else {
        bail!(expr.failure("the address of an instance is required"));
    };
    if to == *from {
        return Ok(ProposedFix::default());
    }
    let has_other_type =
        (to.resource.is_data, &to.resource.type_name) != (from.resource.is_data, &from.resource.type_name);
    let other_type = has_other_type.then(|| format!("{to} has another type; `field = type` changes that"));
    Ok(ProposedFix {
        changes: vec![Change::of_address(Some(from), Some(&to), secrets)],
        obstacle: too_old(4).or(other_type).or_else(|| map.obstacle(&to, map.get(from)?)),
        intent: Some(Intent::Move { to, state: None }),
        ..ProposedFix::default()
    })
}
