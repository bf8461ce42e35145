//! Changing a resource's type, with the `dependencies` that name it, or its provider.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use crate::address::syntax::is_provider;
use crate::address::{Provider, ResourceAddress};
use crate::commands::repair::logic::detect::{Detected, Match};
use crate::commands::repair::logic::fix::{Dependency, ProposedFix};
use crate::commands::repair::logic::prefilter::may_match;
use crate::commands::repair::logic::runner::MigrationRunner;
use crate::commands::repair::logic::scope::PathScope;
use crate::hcl::Expr;
use crate::json::{Path, is_identifier};
use crate::migration::{Migration, Repair};
use crate::model::Expectation;
use crate::redact::Change;
use crate::state::{Resource, State, StateEdit};

/// The elements of `dependencies`, by the address that they name.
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

/// The fix that makes `edit`, which changes the field `name` of a resource from `old` to `new`.
fn set_field(edit: StateEdit, resource: &Resource, [name, old, new]: [&str; 3]) -> ProposedFix {
    ProposedFix {
        structure: vec![edit],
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
    let whole = Some(source.clone()).filter(|text| text.contains("provider[") && is_provider(text));
    let new = whole
        .or_else(|| provider?.in_place_of(old))
        .ok_or_else(|| expr.failure("an address such as \"hashicorp/aws\" is required"))?;
    let has_its_own = resource.instances().any(|instance| instance.member("provider").is_some());
    Ok(ProposedFix {
        outcome: Some(source),
        obstacle: has_its_own
            .then(|| "each instance has a provider of its own; use `tfstate-fix replace-provider`".into()),
        ..if new == old {
            ProposedFix::default()
        } else {
            set_field(
                StateEdit::SetProvider { resource: number, spelling: new.clone() },
                resource,
                ["provider", old, &new],
            )
        }
    })
}

fn type_change(
    place: &PathScope,
    expr: &Expr,
    number: usize,
    taken: &HashSet<ResourceAddress>,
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
    let address = resource.address().with_type(&new);
    Ok(ProposedFix {
        obstacle: taken.contains(&address).then(|| format!("the state has {address} already")),
        outcome: Some(new.clone()),
        ..set_field(
            StateEdit::SetType { resource: number, type_name: new.clone() },
            resource,
            ["type", &resource.type_name, &new],
        )
    })
}

impl MigrationRunner<'_> {
    /// The numbers of the resources that a migration may match, in groups with the same key.
    fn groups(&self, migration: &Migration, key: impl Fn(&Resource) -> String) -> Vec<Vec<usize>> {
        let (mut groups, mut places) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (number, resource) in self.state.resources.iter().enumerate() {
            if self.takes(migration, resource)
                && may_match(migration.selector.when.as_ref(), resource.representative(), self.context)
            {
                let place = *places.entry(key(resource)).or_insert(groups.len());
                groups.resize(groups.len().max(place + 1), Vec::new());
                groups[place].push(number);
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
        change: impl Fn(&PathScope, &Expr, usize) -> Result<ProposedFix>,
        detected: &mut Detected,
    ) -> Result<()> {
        for &number in group {
            let resource = &self.state.resources[number];
            let fix = |place: &PathScope, repair: &Repair| match repair {
                Repair::Set(expr) => change(place, expr, number),
                _ => Ok(ProposedFix::default()),
            };
            self.evaluate_case(migration, (resource.representative(), it(resource).into()), fix, detected)?;
        }
        Ok(())
    }

    pub(super) fn change_providers(&mut self, migration: &Migration) -> Result<Vec<ProposedFix>> {
        let (provider, mut chosen) = (|resource: &Resource| resource.provider.to_string(), Vec::new());
        for group in self.groups(migration, provider) {
            chosen.extend(self.choose(migration, |this, detected| {
                this.evaluate_group(migration, &group, provider, provider_change, detected)
            })?);
        }
        Ok(chosen)
    }

    pub(super) fn change_types(&mut self, migration: &Migration) -> Result<Vec<ProposedFix>> {
        let (state, groups) = (self.state, self.groups(migration, |resource| resource.as_dependency()));
        if groups.is_empty() {
            return Ok(Vec::new());
        }
        let (dependents, mut chosen) = (LazyCell::new(|| dependents(state)), Vec::new());
        let (mut taken, mut sizes) = (HashSet::new(), HashMap::<String, usize>::new());
        for resource in &state.resources {
            taken.insert(resource.address());
            *sizes.entry(resource.as_dependency()).or_default() += 1;
        }
        for group in groups {
            let first = &state.resources[group[0]];
            let old = first.as_dependency();
            let fixes = self.choose(migration, |this, detected| {
                let change =
                    |place: &PathScope, expr: &Expr, number| type_change(place, expr, number, &taken);
                this.evaluate_group(
                    migration,
                    &group,
                    |resource| resource.type_name.to_string(),
                    change,
                    detected,
                )?;
                // A dependency names a resource in every instance of its module, so it follows only if all do.
                let matches = &mut detected.matches;
                if matches.len() == sizes[&old]
                    && matches.windows(2).all(|pair| pair[0].group_key() == pair[1].group_key())
                    && let Some(Match { fix, .. }) = matches.last_mut()
                    && let Some(new) =
                        fix.outcome.as_ref().map(|new| first.address().with_type(new).in_configuration())
                {
                    for &dependency in dependents.get(&old).into_iter().flatten() {
                        fix.edit_dependency(dependency, &old, Some(&new));
                    }
                }
                Ok(())
            })?;
            for new in fixes.iter().filter_map(|fix| fix.outcome.as_ref()) {
                taken.extend(group.iter().map(|number| state.resources[*number].address().with_type(new)));
            }
            chosen.extend(fixes);
        }
        Ok(chosen)
    }
}
