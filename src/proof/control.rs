//! How far a plan in the private copy can be believed.
//!
//! The control is the copy's plan of the unpatched state. Where that differs from the user's own plan, the copy is not
//! like the directory.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::PlanResult;
use super::doubts::{Difference, Doubts};
use crate::address::{InstanceAddress, ObjectAddress};
use crate::base::pattern;
use crate::evidence::{PlannedChange, ResourceChange};
use crate::terraform::{PlanError, is_about_access};

/// Whether two values are equal but for points in time, since `plantimestamp()` differs in every plan.
fn is_alike(a: &Value, b: &Value) -> bool {
    fn timeless(text: &str) -> Cow<'_, str> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?"));
        TIME.replace_all(text, "")
    }
    match (a, b) {
        _ if a == b => true,
        (Value::String(a), Value::String(b)) => timeless(a) == timeless(b),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_alike(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_alike(a, b)))
        }
        _ => false,
    }
}

/// How far two planned changes differ. What a refresh reads may change by itself, so only the values that the plan sets are compared.
fn difference(a: &PlannedChange, b: &PlannedChange) -> Difference {
    let causes = |change: &PlannedChange| BTreeSet::from_iter(change.replace_paths());
    let changed = a.changed_attributes();
    if a.actions != b.actions || causes(a) != causes(b) || changed != b.changed_attributes() {
        return Difference::Actions;
    }
    let has_same_values = if a.before.is_null() {
        is_alike(&a.after, &b.after)
    } else {
        changed.iter().all(|name| is_alike(&a.after[name], &b.after[name]))
    };
    if has_same_values { Difference::None } else { Difference::Values }
}

fn changes(planned: &PlanResult) -> HashMap<&ObjectAddress, &ResourceChange> {
    let all = planned.summary.iter().flat_map(|summary| &summary.plan.changes);
    all.map(|change| (&change.address, change)).collect()
}

/// The instances for which two plans differ. A plan with errors tells nothing of what it has not reached.
pub fn differences(a: &PlanResult, b: &PlanResult) -> BTreeMap<InstanceAddress, Difference> {
    let (first, second, mut found) = (changes(a), changes(b), BTreeMap::new());
    for address in first.keys().chain(second.keys()) {
        let extent = match (first.get(address), second.get(address)) {
            (Some(first), Some(second)) if a.has_values == b.has_values => {
                difference(&first.change, &second.change)
            }
            (Some(first), Some(second)) if first.change.replaces() && second.change.replaces() => {
                Difference::None
            }
            (Some(first), Some(second)) if first.change.actions == second.change.actions => Difference::None,
            (None, _) if a.whole().is_none() => Difference::None,
            (_, None) if b.whole().is_none() => Difference::None,
            _ => Difference::Actions,
        };
        if extent > Difference::None {
            let worst = found.entry(address.instance.clone()).or_insert(extent);
            *worst = extent.max(*worst);
        }
    }
    found
}

/// The errors that only one of the user's own plan and the control has.
pub fn unmatched_errors(users_plan: &PlanResult, control: &PlanResult) -> Vec<PlanError> {
    // A plan that cannot begin reports any one of its obstacles, and each backend has its own words for a state that does
    // not load. Those errors cannot be compared, unless they are about reaching the backend.
    let cannot_begin = |planned: &PlanResult| {
        let is_of_state = |error: &PlanError| {
            (error.place.is_none() || error.address.is_some())
                && !is_about_access(&error.summary)
                && !is_about_access(&error.detail)
        };
        planned.summary.is_none() && planned.errors.iter().all(is_of_state)
    };
    if cannot_begin(users_plan) && cannot_begin(control) {
        return Vec::new();
    }
    let only_in = |one: &PlanResult, other: &PlanResult| {
        Vec::from_iter(one.errors.iter().filter(|error| !other.has_error(error)).cloned())
    };
    [only_in(control, users_plan), only_in(users_plan, control)].concat()
}

/// The copy's plan of a patched state, with the changes of the user's own plan wherever the control differs.
pub fn corrected(patched: &PlanResult, users_plan: &PlanResult, control: &PlanResult) -> PlanResult {
    let (differing, effects) = (differences(users_plan, control), differences(control, patched));
    let effect = |address: InstanceAddress| {
        let effect = effects.get(&address).copied().unwrap_or(Difference::None);
        (address, effect)
    };
    let doubts = Doubts { differing: differing.into_keys().map(effect).collect(), ..Doubts::default() };
    let (Some(summary), Some(real), Some(copied)) = (&patched.summary, &users_plan.summary, &control.summary)
    else {
        return PlanResult { doubts, ..patched.clone() };
    };
    let is_doubted = |change: &&ResourceChange| doubts.covers(&change.address.instance);
    let believed = summary.plan.changes.iter().filter(|change| !is_doubted(change));
    let changes = Vec::from_iter(believed.chain(real.plan.changes.iter().filter(is_doubted)).cloned());
    let [outputs, real, copied] =
        [summary, real, copied].map(|summary| BTreeSet::from_iter(summary.plan.changed_outputs.clone()));
    let outputs = &(&outputs - &(&copied - &real)) | &(&real - &copied);
    let summary = Some(summary.with_changes(changes, Vec::from_iter(outputs)));
    PlanResult { summary, doubts, ..patched.clone() }
}
