//! `mv`: moving instances within a state, or into another.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::arrival::{Moving, collision_hint, has_arrived};
use super::editor::field_change;
use super::resolve_move::{Move, MoveRule};
use super::retype::retype;
use super::way_back::ways_back;
use super::{Arrival, Editor, MV, Miss, Reversal, Step, blocks};
use crate::address::{AnyAddress, InstanceAddress, ProviderConfig};
use crate::evidence::Schemas;
use crate::model::{Intent, check_changes};
use crate::redact::Change;
use crate::state::{MappedInstance, SelfCheck};

pub fn run(
    request: &MoveRule,
    step: &Step,
    editors: &mut [Editor],
    reversals: &mut Vec<Reversal>,
) -> Result<Vec<Miss>> {
    if request.is_unanchored && request.is_pattern() {
        let (each, mut misses) = (request.expand(&editors[step.state].map)?, Vec::new());
        if each.is_empty() {
            let warning = editors[step.state].miss(&request.from).message();
            editors[step.state].warnings.push(warning);
        }
        for request in each {
            misses.extend(run(&request, step, editors, reversals)?);
        }
        return Ok(misses);
    }
    let destination = step.to_state.map_or(step.state, |(destination, _)| destination);
    let schemas =
        [destination, step.state].into_iter().find_map(|index| editors[index].evidence.schemas.as_deref());
    let source = &mut editors[step.state];
    let mut moves = request.resolve(source)?;
    if moves.is_empty() {
        return Ok(vec![source.miss(&request.from)]);
    }
    if step.to_state.is_none() && request.provider.is_none() {
        moves.retain(|each| each.from != each.to);
        if moves.is_empty() {
            let error = format!("nothing moves: {} is where it would go already", request.from);
            return Ok(vec![Miss::new(&request.from, source.secrets.mask_keys(&error))]);
        }
    }
    if step.prints_blocks {
        source.blocks = blocks::moved(&moves, request, source.secrets)?;
    }
    check_changes(moves.iter().map(|each| each.instances.len()).sum())?;
    // All are taken out before any is put back, so that shifts and swaps work.
    let mut taken = Vec::new();
    for (from, to) in moves.iter().flat_map(|each| &each.instances) {
        taken.push(take(request, source, from, to, schemas)?);
    }
    let arrival = step.to_state.map_or(Arrival::New, |(_, arrival)| arrival);
    let has_arrived =
        Vec::from_iter(taken.iter().map(|moving| has_arrived(&editors[destination].map, moving, arrival)));
    if !has_arrived.contains(&true) {
        check_room(&editors[destination], &moves, &taken, step.to_state.is_some())?;
    }
    let old_providers = Vec::from_iter(taken.iter().map(|moving| (moving.from, moving.old_provider.clone())));
    for (moving, has_arrived) in taken.into_iter().zip(has_arrived) {
        report(editors, step, &moving, has_arrived);
        if !has_arrived {
            let editor = &mut editors[destination];
            let hint = if step.to_state.is_some() { collision_hint(&editor.map, &moving) } else { "" };
            let refused = |error| anyhow!("{} cannot move to {}: {error}{hint}", moving.from, moving.to);
            editor.map.insert(moving.to.clone(), moving.instance).map_err(refused)?;
        }
    }
    if step.to_state.is_some() || !reversals.is_empty() {
        let to_state = step.to_state.map(|_| step.state);
        let all = ways_back(request, &moves, &old_providers.into_iter().collect(), &editors[destination]);
        reversals.extend(all.into_iter().map(|request| Reversal { request, state: destination, to_state }));
    }
    Ok(Vec::new())
}

fn take<'m, 'a>(
    request: &MoveRule,
    source: &mut Editor<'a>,
    from: &'m InstanceAddress,
    to: &'m InstanceAddress,
    schemas: Option<&Schemas>,
) -> Result<Moving<'m, 'a>> {
    let (old, new) = (&from.resource, &to.resource);
    ensure!(
        old.is_data == new.is_data,
        "{from} cannot move to {to}: one is a data source, and the other is a managed resource"
    );
    ensure!(
        old.type_name == new.type_name || request.retypes,
        "{from} cannot move to {to}: the resource types differ. If that is what you want, give --retype"
    );
    let mut instance = source.map.remove(from).context(SelfCheck("an instance is in two moves"))?;
    let mut old_provider = None;
    if let Some(provider) = &request.provider {
        let old = instance.provider.take().with_context(|| {
            format!("each instance of {old} has a provider of its own; use replace-provider")
        })?;
        instance.provider = Some(provider.in_place_of(&old, true, ProviderConfig::is_legacy_spelling(&old)));
        old_provider = Some(old).filter(|old| Some(old) != instance.provider.as_ref());
    } else if old.type_name.split('_').next() != new.type_name.split('_').next() {
        source.warnings.push(format!(
            "{} keeps the provider of {}. If it belongs to another, give --provider",
            new.type_name, old.type_name
        ));
    }
    let retyped = if old.type_name == new.type_name {
        Vec::new()
    } else {
        retype(&mut instance, new, source, schemas).with_context(|| format!("{from} cannot move to {to}"))?
    };
    Ok(Moving { from, to, instance, old_provider, retyped })
}

/// Fails if two instances would get one address, or if a whole resource or module would land on one that exists.
fn check_room(destination: &Editor, moves: &[Move], taken: &[Moving], is_another_state: bool) -> Result<()> {
    let (map, mut claimed) = (&destination.map, HashMap::new());
    for each in moves {
        if let Some(other) = claimed.insert(&each.to, &each.from) {
            bail!("{other} and {} would both move to {}", each.from, each.to);
        }
        let existing = match &each.to {
            _ if !each.is_whole => None,
            AnyAddress::Module(module) => map
                .in_module(module, false)
                .find(|(address, _)| map.has(address) && address.resource.module == *module),
            AnyAddress::Instance(address) => {
                map.in_resource(&address.resource).find(|(address, _)| map.has(address))
            }
        };
        if let Some((existing, _)) = existing {
            let colliding = taken.iter().find(|moving| is_another_state && moving.to == existing);
            let hint = colliding.map_or("", |moving| collision_hint(map, moving));
            bail!(
                "{} cannot move to {}: {} has {existing} already{hint}",
                each.from,
                each.to,
                destination.location
            );
        }
    }
    let is_legacy =
        |instance: &MappedInstance| instance.provider.as_deref().map(ProviderConfig::is_legacy_spelling);
    let spellings = LazyCell::new(|| {
        HashSet::<_>::from_iter(
            map.state.resources.iter().filter_map(|resource| is_legacy(&MappedInstance::new(resource))),
        )
    });
    for moving in taken {
        ensure!(
            !is_another_state
                || is_legacy(&moving.instance)
                    .is_none_or(|is_old| spellings.is_empty() || spellings.contains(&is_old)),
            "{} cannot move: one of the states names its providers as Terraform 0.12 does, and the other as \
             later versions do. Upgrade the older one first",
            moving.from
        );
    }
    Ok(())
}

fn report(editors: &mut [Editor], step: &Step, moving: &Moving, has_arrived: bool) {
    const NEXT: &str =
        "Make the same change in the configuration, if you have not yet, and run `terraform plan`.";
    let Moving { from, to, instance, old_provider, retyped } = moving;
    let (secrets, origin) = (editors[step.state].secrets, editors[step.state].location);
    let provider =
        old_provider.as_ref().map(|old| field_change(from, "provider", old, instance.provider.as_deref()));
    let others = provider.into_iter().chain(retyped.iter().cloned());
    let is_by_mover = !retyped.is_empty() && editors[step.state].by_mover.contains(&*to.resource.type_name);
    let how = if is_by_mover { ", with the provider's own mover" } else { "" };
    let Some((destination, _)) = step.to_state else {
        let intent = Intent::Move { to: (*to).clone(), state: None };
        let finding = editors[step.state].report(MV, &format!("Move to {to}{how}"), (from, instance), intent);
        finding.changes =
            [Change::of_address(Some(from), Some(to), secrets)].into_iter().chain(others).collect();
        finding.next = NEXT.into();
        return;
    };
    let location = editors[destination].location;
    let intent = Intent::Move { to: (*to).clone(), state: Some(location.into()) };
    let finding =
        editors[step.state].report(MV, &format!("Move to {to} in {location}"), (from, instance), intent);
    finding.changes = vec![Change::of_address(Some(from), None, secrets)];
    finding.next =
        "Take it out of this configuration, if you have not yet, or the next plan creates a new one.".into();
    editors[step.state].note_departure(instance);
    if !has_arrived {
        let intent = Intent::Arrive { from: (*from).clone(), state: origin.into() };
        let finding =
            editors[destination].report(MV, &format!("Take from {origin}{how}"), (to, instance), intent);
        finding.changes = [Change::of_address(None, Some(to), secrets)].into_iter().chain(others).collect();
        finding.next =
            "Declare it in this configuration, if you have not yet, or the next plan destroys it.".into();
    }
}
