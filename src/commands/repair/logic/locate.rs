//! The places within one instance at which a rule looks: its paths, or what its algorithm finds.

use serde_json::{Value, json};

use super::scope::InstanceScope;
use crate::address::syntax::is_resource;
use crate::address::without_keys;
use crate::base::distinct;
use crate::hcl::unknown;
use crate::json::Path;
use crate::migration::{Locator, Migration, Rule, Search};
use crate::state::{Instance, State, loading};

/// A path, and what the algorithm says about it. Expressions see that as `found`.
type Location = (Path, Value);

/// Whether a migration may find something, as far as its algorithms can tell without decoding the instance.
pub fn may_locate(migration: &Migration, instance: Instance) -> bool {
    migration.rules.iter().any(|rule| match rule.locator {
        Locator::Search(Search::InvalidDependencies) => !loading::invalid_dependencies(instance).is_empty(),
        Locator::Search(Search::InvalidMarks) => !loading::invalid_marks(instance).is_empty(),
        Locator::Search(Search::InvalidPrivate) => loading::missing_encoding(instance).is_some(),
        Locator::Search(Search::InvalidFields) => !loading::invalid_fields(instance).is_empty(),
        _ => true,
    })
}

/// Whether a migration looks only for faults that keep a state from loading.
pub fn seeks_loading_faults(migration: &Migration) -> bool {
    use Search::{InvalidDependencies, InvalidFields, InvalidMarks, InvalidPrivate};
    let mut locators = migration.rules.iter().map(|rule| &rule.locator);
    locators.all(|at| {
        matches!(at, Locator::Search(InvalidDependencies | InvalidMarks | InvalidPrivate | InvalidFields))
    })
}

pub(super) fn locations(scope: &InstanceScope, rule: &Rule) -> Vec<Location> {
    let object = &scope.draft.object;
    match &rule.locator {
        Locator::Paths { patterns, allow_missing } => {
            bare(patterns.iter().flat_map(|at| at.locate(object.root(&at.start().0), *allow_missing)))
        }
        Locator::Search(search) => searched(scope, *search),
        Locator::Structure(_) => Vec::new(),
    }
}

fn bare(paths: impl IntoIterator<Item = Path>) -> Vec<Location> {
    paths.into_iter().map(|path| (path, Value::Null)).collect()
}

fn searched(scope: &InstanceScope, search: Search) -> Vec<Location> {
    let (object, schema) = (&scope.draft.object, scope.draft.evidence.schema());
    // An earlier migration may have changed the fields.
    let loaded =
        |find: &dyn Fn(Instance) -> Vec<Location>| scope.draft.instance.with_text(&object.text, find);
    match search {
        // Flat attributes have yet to pass through the provider's own upgrade.
        Search::KeysOutsideSchema | Search::WrongTypes if object.is_flat() => Vec::new(),
        Search::KeysOutsideSchema => {
            bare(schema.into_iter().flat_map(|schema| schema.keys_outside(&object.attributes)))
        }
        Search::WrongTypes => wrong_types(scope),
        Search::FlatAttributes => bare(
            (object.is_flat() && !scope.draft.instance.resource.is_legacy && schema.is_some())
                .then(Path::default),
        ),
        Search::ReplacePaths => replace_paths(scope),
        Search::InvalidDependencies => loaded(&|instance| {
            let location = |position: usize| {
                let path = Path::field("dependencies").child(position);
                let text = object.get(&path).and_then(Value::as_str).unwrap_or_default();
                (path, json!({"address": intended_address(text, scope.draft.state)}))
            };
            loading::invalid_dependencies(instance).into_iter().map(location).collect()
        }),
        Search::InvalidMarks => loaded(&|instance| {
            let marks = Path::field("sensitive_attributes");
            bare(loading::invalid_marks(instance).into_iter().map(|position| marks.child(position)))
        }),
        Search::InvalidPrivate => loaded(&|instance| {
            let location = |encoding| (Path::field("private"), json!({"lacks": encoding}));
            Vec::from_iter(loading::missing_encoding(instance).map(location))
        }),
        Search::InvalidFields => loaded(&|instance| {
            let location = |(name, wanted)| {
                let is_absent = name == "provider" && instance.resource.provider_spelling.is_none();
                (Path::field(name), json!({"wanted": wanted, "is_absent": is_absent}))
            };
            loading::invalid_fields(instance).into_iter().map(location).collect()
        }),
    }
}

/// The address that a damaged dependency stood for: itself without keys, or the one resource that its sound bytes spell.
fn intended_address(text: &str, state: &State) -> Option<String> {
    let plain = without_keys(text.trim());
    if is_resource(&plain) {
        return Some(plain);
    }
    if !text.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let fits = |name: &String| {
        name.len() == text.len()
            && name.bytes().zip(text.bytes()).all(|(a, b)| a == b || b.is_ascii_control())
    };
    let names = distinct(state.resources.iter().map(|resource| resource.as_dependency()).filter(fits));
    <[String; 1]>::try_from(names).ok().map(|[only]| only).filter(|only| is_resource(only))
}

fn wrong_types(scope: &InstanceScope) -> Vec<Location> {
    let (object, evidence) = (&scope.draft.object, &scope.draft.evidence);
    let Some(schema) = evidence.schema() else { return Vec::new() };
    let mut locations = Vec::new();
    // The view of a block with just the keys `value` and `type` is not what is stored.
    let misfits = schema.misfits(&object.attributes).into_iter();
    for misfit in misfits.filter(|misfit| object.dynamic_around(&misfit.path).is_none()) {
        let mut found = json!({"wanted": misfit.wanted, "is_convertible": misfit.converted.is_some(), "is_stand_in": scope.context.evidence.is_probe});
        match misfit.converted {
            Some(converted) => found["converted"] = converted,
            None if scope.context.evidence.is_probe => found["planned"] = Value::Null,
            None if schema.is_in_set(&misfit.path, &object.attributes) => {
                found["planned"] = unknown(
                    "it lies in a set, which the plan may have in another order; `tfstate-fix set` can give it a value",
                );
            }
            None if scope.context.evidence.has_failed_probe => {
                found["planned"] = unknown("only a plan can tell the value, and that has other errors too");
            }
            None => found["planned"] = evidence.planned_at(&misfit.path),
        }
        locations.push((misfit.path, found));
    }
    locations
}

/// The causes of the instance's replacement. Nothing is found if a migration for its own type edits any of them.
fn replace_paths(scope: &InstanceScope) -> Vec<Location> {
    let (instance, object) = (scope.draft.instance, &scope.draft.object);
    let causes = scope.draft.evidence.change().map(|change| change.replace_paths()).unwrap_or_default();
    let particular = scope.context.catalogue.iter().filter(|other| {
        let selector = &other.selector;
        other.about.id != scope.migration.about.id
            && !selector.takes_every_type()
            && selector.takes_resource(instance.resource)
            && selector.takes_provider(instance.provider())
    });
    let is_covered = particular.flat_map(|other| &other.rules).any(|rule| match &rule.locator {
        Locator::Paths { patterns, .. } => {
            let starts = patterns.iter().map(|pattern| pattern.start().0).filter(|start| !start.0.is_empty());
            starts.into_iter().any(|start| causes.iter().any(|cause| cause.overlaps(&start)))
        }
        _ => false,
    });
    if is_covered {
        return Vec::new();
    }
    let is_null = |path: &Path| {
        object.get(path).is_none_or(Value::is_null)
            && object.get(&path.parent()).is_some_and(Value::is_object)
    };
    let is_unset = |path: &Path| scope.draft.evidence.configured(path, &object.attributes).is_null();
    let found = json!({"are_all_unset": causes.iter().all(|cause| is_null(cause) && is_unset(cause))});
    causes.iter().map(|cause| (cause.clone(), found.clone())).collect()
}
