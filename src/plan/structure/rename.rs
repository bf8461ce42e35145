//! Changing a resource's type, with the `dependencies` that name it, or its provider.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use super::edits::Dependency;
use crate::address::Provider;
use crate::hcl::Expr;
use crate::json::{Edit, Path, is_identifier};
use crate::migration::{Migration, Repair, Structure};
use crate::plan::Expectation;
use crate::plan::prefilter::may_match;
use crate::plan::repair::ProposedFix;
use crate::plan::runner::MigrationRunner;
use crate::plan::scope::PathScope;
use crate::redact::Change;
use crate::state::{Resource, State};

type Dependents<'a> = HashMap<String, Vec<Dependency<'a>>>;

fn dependents<'a>(state: &'a State) -> Dependents<'a> {
    let mut all = Dependents::new();
    for (number, instance) in state.instances() {
        instance.dependencies().for_each(|(position, name)| {
            all.entry(name.into()).or_default().push((number, instance, position))
        });
    }
    all
}

fn as_dependency(resource: &Resource, kind: &str) -> String {
    resource.address_in(&resource.module_call(), kind)
}

/// The new value of the field, or the repair that waits for it.
fn new_text(place: &PathScope, expr: &Expr, awaited: Change) -> Result<Result<String, ProposedFix>> {
    Ok(match place.value(expr)? {
        Ok(value) => {
            ensure!(
                place.value_without_secrets(expr).as_ref() == Some(&value),
                expr.failure("a type or a provider cannot come from a secret")
            );
            Ok(value.as_str().ok_or_else(|| expr.failure("a string is required"))?.to_owned())
        }
        Err(open) => Err(ProposedFix::awaiting(open, awaited.awaited())),
    })
}

fn set_field(number: usize, resource: &Resource, (name, old, new): (&str, &str, &str)) -> ProposedFix {
    ProposedFix {
        structure: vec![(number, Edit { path: Path::key(name), value: Some(new.into()) })],
        changes: vec![Change::of_structure(resource.address(), Path::field(name), old, Some(new))],
        expectations: vec![Expectation::of_field(name)],
        ..ProposedFix::default()
    }
}

fn provider_change(place: &PathScope, expr: &Expr, number: usize) -> Result<ProposedFix> {
    let resource = place.scope.draft.instance.resource;
    let old = resource.provider_spelling.as_deref().unwrap_or(&resource.provider.name);
    let source = match new_text(
        place,
        expr,
        Change::of_structure(resource.address(), Path::field("provider"), old, None),
    )? {
        Ok(source) => source,
        Err(waiting) => return Ok(waiting),
    };
    let provider = Provider::parse(&source).filter(|provider| !provider.is_legacy());
    let new = provider
        .and_then(|provider| provider.in_place_of(old))
        .ok_or_else(|| expr.failure("an address such as \"hashicorp/aws\" is required"))?;
    let has_its_own = resource.instances().any(|instance| instance.member("provider").is_some());
    Ok(ProposedFix {
        outcome: Some(source),
        obstacle: has_its_own
            .then(|| "each instance has a provider of its own; use `tofu state replace-provider`".into()),
        ..if new == old {
            ProposedFix::default()
        } else {
            set_field(number, resource, ("provider", old, &new))
        }
    })
}

fn type_change(
    place: &PathScope,
    expr: &Expr,
    number: usize,
    taken: &HashSet<String>,
) -> Result<ProposedFix> {
    let resource = place.scope.draft.instance.resource;
    let new = match new_text(
        place,
        expr,
        Change::of_structure(resource.address(), Path::field("type"), &resource.type_name, None),
    )? {
        Ok(new) if new == resource.type_name => return Ok(ProposedFix::default()),
        Ok(new) => new,
        Err(waiting) => return Ok(waiting),
    };
    ensure!(is_identifier(&new), expr.failure("a resource type is required"));
    let address = resource.address_in(&resource.module, &new);
    Ok(ProposedFix {
        obstacle: taken.contains(&address).then(|| format!("the state has {address} already")),
        outcome: Some(new.clone()),
        ..set_field(number, resource, ("type", &resource.type_name, &new))
    })
}

impl MigrationRunner<'_> {
    pub(super) fn rename(&mut self, migration: &Migration, field: Structure) -> Result<Vec<ProposedFix>> {
        let state = self.state;
        let group_of = |resource: &Resource| match field {
            Structure::Type => as_dependency(resource, &resource.type_name),
            _ => resource.provider.to_string(),
        };
        let (mut groups, mut places) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (number, resource) in state.resources.iter().enumerate() {
            if self.takes(migration, resource)
                && may_match(migration.selector.when.as_ref(), resource.representative(), self.context)
            {
                let place = *places.entry(group_of(resource)).or_insert(groups.len());
                groups.resize(groups.len().max(place + 1), Vec::new());
                groups[place].push(number);
            }
        }
        let (dependents, mut chosen) = (LazyCell::new(|| dependents(state)), Vec::new());
        let mut taken =
            HashSet::from_iter(state.resources.iter().filter(|_| !groups.is_empty()).map(Resource::address));
        let sizes = LazyCell::new(|| {
            let mut sizes: HashMap<String, usize> = HashMap::new();
            state.resources.iter().for_each(|resource| *sizes.entry(group_of(resource)).or_default() += 1);
            sizes
        });
        for group in groups {
            let found = self.choose(migration, |this, detected| {
                for &number in &group {
                    let resource = &state.resources[number];
                    let it = if field == Structure::Type {
                        resource.type_name.to_string()
                    } else {
                        resource.provider.to_string()
                    };
                    let repair = |place: &PathScope, repair: &Repair| match repair {
                        Repair::Set(expr) if field == Structure::Type => {
                            type_change(place, expr, number, &taken)
                        }
                        Repair::Set(expr) => provider_change(place, expr, number),
                        _ => Ok(ProposedFix::default()),
                    };
                    this.evaluate_case(migration, (resource.representative(), it.into()), repair, detected)?;
                }
                // A dependency names a resource in every instance of its module, so it follows only if all do.
                let (resource, matches) = (&state.resources[group[0]], &mut detected.matches);
                let are_alike = matches.windows(2).all(|pair| {
                    (&pair[0].judgement, &pair[0].repair.outcome)
                        == (&pair[1].judgement, &pair[1].repair.outcome)
                });
                if field == Structure::Type
                    && are_alike
                    && !matches.is_empty()
                    && matches.len() == sizes[&group_of(resource)]
                {
                    let last = matches.len() - 1;
                    follow(&mut matches[last].repair, resource, &dependents);
                }
                Ok(())
            })?;
            for repair in found.iter().filter(|_| field == Structure::Type) {
                let renamed = group.iter().map(|number| &state.resources[*number]);
                taken.extend(renamed.filter_map(|resource| {
                    Some(resource.address_in(&resource.module, repair.outcome.as_ref()?))
                }));
            }
            chosen.extend(found);
        }
        Ok(chosen)
    }
}

fn follow(repair: &mut ProposedFix, resource: &Resource, dependents: &Dependents) {
    let Some(kind) = &repair.outcome else { return };
    let (old, new) = (as_dependency(resource, &resource.type_name), as_dependency(resource, kind));
    for &dependency in dependents.get(&old).into_iter().flatten() {
        repair.edit_dependency(dependency, &old, Some(&new));
    }
}
