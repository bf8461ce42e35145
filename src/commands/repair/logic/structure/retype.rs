//! The `retype` block of a migration, which gives one instance at a time another type.

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::judge_case;
use super::successors::{Query, Successor, Successors};
use crate::address::{InstanceAddress, ProviderConfig};
use crate::commands::refactor::{Mapping, only_copy_warning};
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::detect::{Detected, Match};
use crate::commands::repair::logic::fix::ProposedFix;
use crate::commands::repair::logic::scope::{InstanceScope, PathScope, Undecided};
use crate::hcl::Expr;
use crate::json::{Path, is_identifier};
use crate::migration::{Migration, Repair, Retype};
use crate::model::Intent;
use crate::redact::{Change, strings_in};
use crate::state::{Draft, Edit, EditAction, MappedInstance, Refusal, ResourceMap, SelfCheck};

impl MigrationRunner<'_> {
    pub(super) fn retype(&mut self, migration: &Migration) -> Result<Draft> {
        let (Some(Repair::Retype(retype)), Some((mut map, taken))) =
            (&migration.rules[0].repair, self.instances_for(migration)?)
        else {
            return Ok(Draft::default());
        };
        let (successors, mut lost_secrets) = (Successors::new(self.context.evidence, self.state), Vec::new());
        for stored in taken {
            let from = stored.address().instance.normalized();
            let fixes = self.choose(migration, |this, detected| {
                this.with_scope(migration, stored, |scope| detect(scope, retype, &successors, &map, detected))
            })?;
            for fix in fixes {
                let old = map.remove(&from).context(SelfCheck("an instance is retyped twice"))?;
                for (to, text) in fix.retyped {
                    let mut new = with_provider(&old, retype);
                    new.objects[0].text = Some(text);
                    map.insert(to, new)?;
                }
                if !fix.lost_secrets.is_empty() {
                    lost_secrets.push(format!("{from} ({})", fix.lost_secrets.join(", ")));
                }
            }
        }
        self.proposal.warnings.extend(only_copy_warning(&lost_secrets));
        Ok(map.into_draft()?.0)
    }
}

/// The instance with the provider of the new type. Its module and its alias stay.
fn with_provider<'a>(instance: &MappedInstance<'a>, retype: &Retype) -> MappedInstance<'a> {
    let respelled = retype.provider.as_ref().zip(instance.provider.as_ref());
    let respelled =
        respelled.map(|(new, old)| new.in_place_of(old, false, ProviderConfig::is_legacy_spelling(old)));
    MappedInstance { provider: respelled.or(instance.provider.clone()), ..instance.clone() }
}

/// The value of an optional key of the block, or why it has none yet. `expected` describes `T` for the error.
fn value<T: DeserializeOwned>(
    place: &PathScope,
    expr: Option<&Expr>,
    expected: &str,
) -> Result<Result<Option<T>, Undecided>> {
    let Some(expr) = expr else { return Ok(Ok(None)) };
    Ok(match place.value(expr)? {
        Ok(value) => {
            Ok(serde_json::from_value(value).map_err(|_| expr.failure(format!("{expected} is required")))?)
        }
        Err(open) => Err(open),
    })
}

/// Adds one match for each successor. They all make one finding, since the old instance can go only once.
fn detect(
    scope: &InstanceScope,
    retype: &Retype,
    successors: &Successors,
    map: &ResourceMap,
    detected: &mut Detected,
) -> Result<()> {
    let (draft, from) = (scope.draft, scope.draft.address.instance.clone().normalized());
    let about = || scope.about(draft.secrets().mask_keys(&from.to_string()).into());
    let is_moved = scope.context.evidence.moved_instance(&from).is_some();
    let has_left =
        draft.evidence.declares_type(&from.resource.type_name) == false && draft.evidence.moved_to() != "";
    if !(is_moved || has_left) || about().is_true(scope.migration.selector.when.as_ref())? == Ok(false) {
        return Ok(());
    }
    let Ok(to) = about().value(&retype.to)? else { return Ok(()) };
    let is_other_type = |name: &&str| is_identifier(name) && *name != from.resource.type_name;
    let names = to.as_array().map_or(std::slice::from_ref(&to), Vec::as_slice).iter();
    let types = names.map(|name| name.as_str().filter(is_other_type).map(str::to_owned));
    let types =
        Option::<Vec<_>>::from_iter(types).ok_or_else(|| retype.to.failure("another type is required"))?;
    let Ok(same) = value::<Map<String, Value>>(&about(), retype.same.as_ref(), "an object")? else {
        return Ok(());
    };
    let parse = |path: &str| {
        Path::parse(path).map_err(|error| retype.same.as_ref().unwrap_or(&retype.to).failure(error))
    };
    let same = same.into_iter().flatten().map(|(path, value)| Ok((parse(&path)?, value)));
    let same = same.collect::<Result<Vec<_>>>()?;

    let provider = draft.instance.resource.provider_spelling.as_deref().and_then(ProviderConfig::of_spelling);
    let provider_alias = &provider.and_then(|config| config.alias).unwrap_or_default();
    let query = Query { from: &from, types: &types, same: &same, splits: retype.splits, provider_alias };
    let found = successors.find(&query, map);
    for successor in &found {
        let mut place = about();
        place.found = json!({
            "type": successor.address.resource.type_name,
            "address": draft.secrets().mask_keys(&successor.address.to_string()),
            "config": successor.arguments,
            "is_moved": successor.is_moved,
            "is_taken": map.has(&successor.address),
        });
        let fix = |place: &PathScope, _: &Repair| {
            let mut fix = retyping(place, retype, &from, successor, map)?;
            let taint = || "it is tainted, so the plan replaces it under the new type too".into();
            fix.doubt = successor.doubt.clone().or(draft.instance.is_tainted().then(taint));
            fix.obstacle = successor.obstacle.clone().or(fix.obstacle);
            Ok(fix)
        };
        judge_case(&place, fix, detected)?;
    }
    let matches = &mut detected.matches;
    let moves = matches.iter().flat_map(|each| &each.fix.retyped).map(|(to, _)| (from.clone(), to.clone()));
    let intent = match Vec::from_iter(moves) {
        moves if moves.len() == 1 => Some(Intent::Move { to: moves[0].1.clone(), state: None }),
        moves => (!moves.is_empty()).then_some(Intent::Shift { moves, spare: None }),
    };
    let worst = matches.iter().max_by_key(|Match { advice, judgement, .. }| {
        (advice.is_some(), judgement.held.is_some(), judgement.verdict, !judgement.lacks_only_proof)
    });
    if let Some((judgement, advice)) = worst.map(|worst| (worst.judgement.clone(), worst.advice.clone())) {
        let mut shown = Vec::new();
        for each in matches {
            (each.judgement, each.advice, each.fix.intent) =
                (judgement.clone(), advice.clone(), intent.clone());
            // What goes from the old instance is shown once.
            each.fix.changes.retain(|change| change.address.is_some() || !shown.contains(change));
            shown.extend(each.fix.changes.iter().filter(|change| change.address.is_none()).cloned());
        }
    }
    Ok(())
}

/// The fix that gives the instance the type and the address of one successor.
fn retyping(
    place: &PathScope,
    retype: &Retype,
    from: &InstanceAddress,
    Successor { address: to, .. }: &Successor,
    map: &ResourceMap,
) -> Result<ProposedFix> {
    let (draft, redactor) = (place.scope.draft, place.scope.redactor());
    let moved = Change::of_address(Some(from), Some(to), &draft.secrets());
    let held = |obstacle: String| ProposedFix::held(obstacle, moved.clone());
    let stored = map.get(from).context(SelfCheck("the instance is gone"))?;
    let instance = &with_provider(stored, retype);
    let new_type = &to.resource.type_name;
    let obstacle = if draft.object.is_flat() {
        Some("its attributes are flat. Run `terraform apply -refresh-only` with the old type first".into())
    } else if instance.objects.len() > 1 || draft.address.deposed.is_some() {
        Some("it has a deposed object. Let Terraform destroy that with the old type first".into())
    } else if retype.provider.is_some() && draft.instance.member("provider").is_some() {
        Some("it has a provider configuration of its own. Use `tfstate-fix mv --retype --provider`".into())
    } else if retype.provider.is_none() && draft.evidence.provider_has(new_type) == Some(false) {
        Some(format!("this version of the provider has no {new_type}. Install one that has it first"))
    } else if map.has(to) {
        Some(format!(
            "the state has {to} already. If that is the same object, forget this entry with `tfstate-fix rm`"
        ))
    } else {
        map.obstacle(to, instance)
    };
    if let Some(obstacle) = obstacle {
        return Ok(held(obstacle));
    }
    let mapping = match mapping(place, retype, to)? {
        Ok(mapping) => mapping,
        Err(open) => return Ok(ProposedFix::awaiting(open, moved)),
    };
    let (new, others) = match mapping.apply(&draft.object, draft.state, draft.instance) {
        Ok(result) => result,
        Err(error) => return Ok(held(error.downcast::<Refusal>()?.to_string())),
    };

    if draft.object.attributes.get("id").is_some()
        && new.attributes.get("id").is_none()
        && mapping.schema.is_none()
    {
        return Ok(held("the migration would drop its id. Name `id` in `keep` or in `set`".into()));
    }

    let plain = retype.set.as_ref().and_then(|set| place.value_without_secrets(set)).unwrap_or_default();
    let (mut changes, mut marks) = (vec![moved], Vec::new());
    if let Some((old, new)) =
        stored.provider.as_ref().zip(instance.provider.as_ref()).filter(|(old, new)| old != new)
    {
        changes.push(
            Change::of_structure(from.clone(), Path::field("provider"), old, Some(new)).in_own_instance(),
        );
    }
    for Edit { path, .. } in &mapping.set {
        let value = new.get(path).unwrap_or(&Value::Null);
        let is_tainted = path.get(&plain) != Some(value);
        // Nothing else would tell that a value under a new name was made from a secret.
        let is_new = draft.object.get(path) != Some(value);
        marks.extend((is_tainted && is_new && !value.is_null()).then(|| path.clone()));
        if is_new {
            let change = redactor.change(path, value, is_tainted);
            changes.push(if retype.splits { change.at(to.clone().into()) } else { change });
        }
    }
    changes.extend(others);
    let set = Vec::from_iter(mapping.set.iter().filter_map(|edit| new.get(&edit.path)).flat_map(strings_in));
    let is_lost = |name: &&str| {
        let old = strings_in(&draft.object.attributes[*name]);
        new.attributes.get(name).is_none() && (old.is_empty() || !old.iter().all(|text| set.contains(text)))
    };
    let lost_secrets = redactor.secret_attributes().into_iter().filter(is_lost).map(str::to_owned).collect();
    let retyped = vec![(to.clone(), draft.marked(new, &marks)?.text)];
    Ok(ProposedFix { changes, retyped, lost_secrets, ..ProposedFix::default() })
}

fn mapping<'a>(
    place: &PathScope<'_, 'a>,
    retype: &Retype,
    to: &InstanceAddress,
) -> Result<Result<Mapping<'a>, Undecided>> {
    let (draft, names) = (place.scope.draft, "a list of names");
    let (version, keep, dropped, set) = match (
        value::<u64>(place, retype.schema_version.as_ref(), "a whole number")?,
        value::<Vec<String>>(place, retype.keep.as_ref(), names)?,
        value::<Vec<String>>(place, retype.drop.as_ref(), names)?,
        value::<Map<String, Value>>(place, retype.set.as_ref(), "an object")?,
    ) {
        (Ok(version), Ok(keep), Ok(dropped), Ok(set)) => (version, keep, dropped, set),
        (Err(open), ..) | (_, Err(open), ..) | (.., Err(open), _) | (.., Err(open)) => return Ok(Err(open)),
    };
    let schemas = place.scope.context.evidence.schemas.as_deref();
    // A later schema does not count, since the provider's upgrade takes the object there.
    let schema = schemas
        .and_then(|all| {
            all.of(
                retype.provider.as_ref().map_or(draft.instance.provider(), |new| &new.provider),
                to.resource.is_data,
                &to.resource.type_name,
            )
        })
        .filter(|schema| version.is_some_and(|version| schema.version <= version));
    let is_dropped = |name: &&String| {
        dropped.as_ref().is_some_and(|dropped| dropped.contains(name))
            || (schema.is_none() && keep.as_ref().is_some_and(|keep| !keep.contains(name)))
    };
    let stored = draft.object.attributes.as_object().into_iter().flat_map(Map::keys);
    let mut dropped = Vec::from_iter(stored.filter(is_dropped).map(|name| Path::key(name)));
    // Another implementation would misread the private data.
    dropped.extend(version.map(|_| Path::field("private")));
    let mut edits = Vec::new();
    for (name, value) in set.into_iter().flatten() {
        ensure!(is_identifier(&name), "the keys of `set` must be the names of attributes");
        edits.push(Edit { path: Path::key(&name), action: EditAction::Set(value) });
    }
    let schema_version = schema.map(|schema| schema.version).or(version);
    Ok(Ok(Mapping { schema, schema_version, dropped, set: edits }))
}
