//! Changing a resource's type, with the `dependencies` that name it, or its provider.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use super::judge_case;
use crate::address::syntax::is_provider;
use crate::address::{ObjectAddress, Provider, ResourceAddress};
use crate::base::distinct;
use crate::commands::repair::logic::MigrationRunner;
use crate::commands::repair::logic::detect::Detected;
use crate::commands::repair::logic::fix::{ProposedFix, dependency_changes};
use crate::commands::repair::logic::prefilter::may_match;
use crate::commands::repair::logic::scope::PathScope;
use crate::hcl::Expr;
use crate::json::{Path, is_identifier};
use crate::migration::{Migration, Repair};
use crate::redact::Change;
use crate::state::{Draft, Instance, MappedObject, Resource, State};

/// The objects of a state, by each name in their `dependencies`.
fn dependents<'a>(state: &'a State) -> HashMap<String, Vec<Instance<'a>>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for (_, object) in state.instances() {
        for name in distinct(object.dependencies().map(|(_, name)| name.into_owned())) {
            all.entry(name).or_default().push(object);
        }
    }
    all
}

/// The new value of the field, or the repair that waits for it.
pub(super) fn new_text(
    place: &PathScope,
    expr: &Expr,
    awaited: Change,
) -> Result<Result<String, ProposedFix>> {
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

/// Whether a new provider is spelled as in a state, and so brings its own module and alias.
pub(super) fn is_spelled_out(source: &str) -> bool {
    source.contains("provider[") && is_provider(source)
}

/// The provider configuration `old`, changed to the provider `source`.
fn respelled(old: &str, source: &str) -> Option<String> {
    if is_spelled_out(source) {
        return Some(source.into());
    }
    Provider::parse(source).filter(|provider| !provider.is_legacy())?.in_place_of(old)
}

fn provider_change(place: &PathScope, expr: &Expr) -> Result<ProposedFix> {
    let (resource, field) = (place.scope.draft.instance.resource, Path::field("provider"));
    let shared = resource.provider_spelling.as_deref().unwrap_or(&resource.provider.name);
    let source = match new_text(place, expr, Change::of_structure(resource.address(), &field, shared, None))?
    {
        Ok(source) => source,
        Err(waiting) => return Ok(waiting),
    };
    // With OpenTofu's provider `for_each`, each object has a provider, and the resource has none.
    let of_object = |object: Instance| Some((object.address(), MappedObject::new(object).provider?));
    let mut spellings: Vec<(ObjectAddress, String)> = resource.instances().filter_map(of_object).collect();
    let obstacle = (!spellings.is_empty() && is_spelled_out(&source)).then(|| {
        "its instances would lose their own provider configurations; use `tfstate-fix replace-provider`"
            .into()
    });
    if resource.provider_spelling.is_some() || spellings.is_empty() {
        spellings.push((resource.address().into(), shared.into()));
    }
    let (secrets, mut changes) = (place.scope.draft.secrets(), Vec::new());
    for (address, old) in spellings {
        let new = respelled(&old, &source)
            .ok_or_else(|| expr.failure("an address such as \"hashicorp/aws\" is required"))?;
        if new != old {
            let [old, new] = [old, new].map(|text| secrets.mask_keys(&text));
            changes.push(Change::of_structure(address, &field, &old, Some(&new)));
        }
    }
    Ok(ProposedFix { outcome: Some(source), obstacle, ..ProposedFix::of_field("provider", changes) })
}

fn type_change(place: &PathScope, expr: &Expr, taken: &HashSet<ResourceAddress>) -> Result<ProposedFix> {
    let resource = place.scope.draft.instance.resource;
    let change = |new: Option<&str>| {
        Change::of_structure(resource.address(), Path::field("type"), &resource.type_name, new)
    };
    let new = match new_text(place, expr, change(None))? {
        Ok(new) if new == resource.type_name => return Ok(ProposedFix::default()),
        Ok(new) => new,
        Err(waiting) => return Ok(waiting),
    };
    ensure!(is_identifier(&new), expr.failure("a resource type is required"));
    let address = resource.address().with_type(&new);
    Ok(ProposedFix {
        obstacle: taken.contains(&address).then(|| format!("the state has {address} already")),
        outcome: Some(new.clone()),
        ..ProposedFix::of_field("type", vec![change(Some(&new))])
    })
}

impl MigrationRunner<'_> {
    /// The numbers of the resources that a migration may match, in groups with the same key.
    fn groups(&self, migration: &Migration, key: impl Fn(&Resource) -> String) -> Vec<Vec<usize>> {
        let (mut groups, mut indexes) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (number, resource) in self.state.resources.iter().enumerate() {
            if self.takes_whole(migration, resource)
                && may_match(migration.selector.when.as_ref(), resource.representative(), self.context)
            {
                let index = *indexes.entry(key(resource)).or_insert(groups.len());
                groups.resize(groups.len().max(index + 1), Vec::new());
                groups[index].push(number);
            }
        }
        groups
    }

    /// Judges each resource of a group. `it` gives its current value, and `change` the fix for a `set` expression.
    fn evaluate_group(
        &self,
        migration: &Migration,
        group: &[usize],
        it: impl Fn(&Resource) -> String,
        change: impl Fn(&PathScope, &Expr) -> Result<ProposedFix>,
        detected: &mut Detected,
    ) -> Result<()> {
        for &number in group {
            let resource = &self.state.resources[number];
            let fix = |place: &PathScope, repair: &Repair| match repair {
                Repair::Set(expr) => Ok(ProposedFix { resources: vec![number], ..change(place, expr)? }),
                _ => Ok(ProposedFix::default()),
            };
            self.with_scope(migration, resource.representative(), |scope| {
                judge_case(&scope.about(it(resource).into()), fix, detected)
            })?;
        }
        Ok(())
    }

    pub(super) fn change_providers(&mut self, migration: &Migration) -> Result<Draft> {
        let provider = |resource: &Resource| resource.representative().provider().to_string();
        let mut chosen = Vec::new();
        for group in self.groups(migration, provider) {
            let fixes = self.choose(migration, |this, detected| {
                this.evaluate_group(migration, &group, provider, provider_change, detected)
            })?;
            chosen.extend(fixes.into_iter().filter_map(|fix| Some((fix.resources, fix.outcome?))));
        }
        self.draft_of(&chosen, |map| {
            for (numbers, source) in &chosen {
                for resource in numbers.iter().map(|number| &self.state.resources[*number]) {
                    map.replace_providers(resource, |old| {
                        respelled(old.unwrap_or(&resource.provider.name), source)
                    });
                }
            }
            Ok(())
        })
    }

    pub(super) fn change_types(&mut self, migration: &Migration) -> Result<Draft> {
        let (state, groups) = (self.state, self.groups(migration, |resource| resource.as_dependency()));
        if groups.is_empty() {
            return Ok(Draft::default());
        }
        let (dependents, mut retyped, mut renamed) =
            (LazyCell::new(|| dependents(state)), Vec::new(), Vec::new());
        let (mut taken, mut sizes) = (HashSet::new(), HashMap::<String, usize>::new());
        for resource in &state.resources {
            taken.insert(resource.address());
            *sizes.entry(resource.as_dependency()).or_default() += 1;
        }
        for group in groups {
            let first = &state.resources[group[0]];
            let (old, name_with) =
                (first.as_dependency(), |new: &str| first.address().with_type(new).in_configuration());
            let fixes = self.choose(migration, |this, detected| {
                let change = |place: &PathScope, expr: &Expr| type_change(place, expr, &taken);
                let type_name = |resource: &Resource| resource.type_name.to_string();
                this.evaluate_group(migration, &group, type_name, change, detected)?;
                // A dependency names a resource in every instance of its module, so it follows only if all do.
                let matches = &mut detected.matches;
                if matches.len() == sizes[&old]
                    && matches.windows(2).all(|pair| pair[0].group_key() == pair[1].group_key())
                    && let Some(last) = matches.last_mut()
                    && let Some(new) = last.fix.outcome.as_deref().map(name_with)
                {
                    let objects = dependents.get(&old).into_iter().flatten();
                    let changes = objects.flat_map(|object| dependency_changes(*object, &old, Some(&new)));
                    last.fix.changes.extend(changes);
                }
                Ok(())
            })?;
            for (numbers, new) in fixes.into_iter().filter_map(|fix| Some((fix.resources, fix.outcome?))) {
                taken.extend(group.iter().map(|number| state.resources[*number].address().with_type(&new)));
                renamed.extend((numbers.len() == sizes[&old]).then(|| (old.clone(), name_with(&new))));
                retyped.extend(numbers.into_iter().map(|number| (number, new.clone())));
            }
        }
        self.draft_of(&retyped, |map| {
            // An object is found by its stored address, so its dependencies change before its type does.
            for (old, new) in &renamed {
                for object in dependents.get(old).into_iter().flatten() {
                    map.replace_dependency(*object, old, Some(new))?;
                }
            }
            retyped.iter().try_for_each(|(number, new)| map.set_type(*number, new))
        })
    }
}
