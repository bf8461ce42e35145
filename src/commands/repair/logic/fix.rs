//! What one match's patch consists of, and working that out at a location in an instance.

use anyhow::{Context, Result};
use serde_json::Value;

use super::scope::{PathScope, Undecided};
use crate::address::InstanceAddress;
use crate::json::Path;
use crate::migration::Repair;
use crate::model::{Expectation, Intent};
use crate::redact::Change;
use crate::state::{Edit, EditAction, Instance, SelfCheck};

/// The patch for one match, which has not been chosen yet.
#[derive(Default)]
pub struct ProposedFix {
    pub edits: Vec<Edit>,
    /// The numbers of the resources that get the type or the provider in `outcome`.
    pub resources: Vec<usize>,
    /// The move or the removal of the instance, if there is one.
    pub intent: Option<Intent>,
    /// The addresses that the instance has under its new type, each with the text of its object.
    pub retyped: Vec<(InstanceAddress, String)>,
    /// The attributes with a secret that the new type drops.
    pub lost_secrets: Vec<String>,
    /// The block with which the configuration can do the same.
    pub block: Option<String>,
    pub changes: Vec<Change>,
    pub expectations: Vec<Expectation>,
    /// The paths at which the edits write a secret.
    pub tainted: Vec<Path>,
    /// The sensitive marks that come with values from the plan.
    pub marks: Vec<Path>,
    /// Why the evidence cannot tell the new value.
    pub unknown: Option<String>,
    /// Why the fix may be wrong.
    pub doubt: Option<String>,
    /// Why the fix must not be made.
    pub obstacle: Option<String>,
    /// The new type or provider, or the dropped edge. Matches that differ in it are not one finding.
    pub outcome: Option<String>,
}

impl ProposedFix {
    pub fn absorb(&mut self, other: ProposedFix) {
        self.edits.extend(other.edits);
        self.resources.extend(other.resources);
        self.changes.extend(other.changes);
        self.expectations.extend(other.expectations);
        self.tainted.extend(other.tainted);
        self.marks.extend(other.marks);
        self.retyped.extend(other.retyped);
        self.lost_secrets = other.lost_secrets;
        (self.outcome, self.intent, self.block) = (other.outcome, other.intent, other.block);
    }

    /// A fix that makes these changes in a field. The algorithm that proposes it edits the state.
    pub fn of_field(name: &str, changes: Vec<Change>) -> Self {
        ProposedFix { changes, expectations: vec![Expectation::of_field(name)], ..ProposedFix::default() }
    }

    /// A fix that is shown with this change, and must not be made.
    pub fn held(obstacle: impl Into<String>, change: Change) -> Self {
        ProposedFix { changes: vec![change], obstacle: Some(obstacle.into()), ..ProposedFix::default() }
    }

    /// A fix whose new value waits for a variable or for evidence.
    pub fn awaiting(open: Undecided, change: Change) -> Self {
        let unknown = if let Undecided::Evidence(reason) = open { Some(reason) } else { None };
        let change = if unknown.is_some() { change.for_lack_of_evidence() } else { change };
        ProposedFix { changes: vec![change], unknown, ..ProposedFix::default() }
    }

    pub(super) fn at(place: &PathScope, fix: &Repair) -> Result<Self> {
        let PathScope { scope, path, .. } = place;
        let object = &scope.draft.object;
        let only = |action| vec![Edit { path: path.clone(), action }];
        let mut result = ProposedFix::default();
        place.has_read_plan.set(false);
        match (fix, object.get(path)) {
            (Repair::Remove | Repair::RemoveChosen(_) | Repair::MoveTo(_), None) | (Repair::Retype(_), _) => {
            }
            (Repair::Remove | Repair::RemoveChosen(_), Some(_)) => {
                result.changes.push(scope.redactor().removal(path));
                result.edits = only(EditAction::Remove);
            }
            (Repair::Rekey, _) => {
                let rekeyed = object.rekeyed(path).into_iter();
                result.changes.extend(rekeyed.map(|(from, to)| Change::rekey(path, from, to)));
                result.edits = only(EditAction::Rekey);
            }
            (Repair::Expand, _) => {
                let schema =
                    scope.draft.evidence.schema().context(SelfCheck("there is no schema to expand by"))?;
                let (address, name) = (scope.draft.address.clone(), Path::field("attributes_flat"));
                result.changes.push(Change::of_structure(address, name, "flat", Some("nested")));
                result.edits = only(EditAction::Expand(schema.expanded(&object.attributes)));
            }
            (Repair::MoveTo(to), Some(value)) => result = moved(place, value, path.parent().join(&to.0)),
            (Repair::Set(expr), _) => match place.value(expr)? {
                Err(open) => return Ok(ProposedFix::awaiting(open, scope.redactor().pending(path))),
                Ok(new) => {
                    result.edits = scope.draft.setting(path, &new);
                    if place.has_read_plan.get() {
                        result.marks = scope.draft.planned_marks(&result.edits);
                    }
                    if !result.edits.is_empty() {
                        describe_set(place, place.value_without_secrets(expr), &mut result);
                    }
                }
            },
        }
        result.expectations = result.edits.iter().map(|edit| Expectation::of(edit, object)).collect();
        Ok(result)
    }
}

/// The changes that replace a name in an object's `dependencies`, or remove it for `None`.
pub fn dependency_changes(object: Instance, old: &str, new: Option<&str>) -> Vec<Change> {
    let positions = object.dependencies().filter(|(_, name)| name == old);
    let paths = positions.map(|(position, _)| Path::field("dependencies").child(position));
    paths.map(|path| Change::of_structure(object.address(), path, old, new)).collect()
}

fn moved(place: &PathScope, value: &Value, to: Path) -> ProposedFix {
    let (redactor, object) = (place.scope.redactor(), &place.scope.draft.object);
    // A null has been moved already, or was never there.
    if value.is_null() {
        return ProposedFix::default();
    }
    let removal = redactor.removal(&place.path);
    let obstacle = match object.get(&to) {
        Some(there) if !there.is_null() && there != value => Some("has another value already"),
        None if !object.get(&to.parent()).is_some_and(Value::is_object) => {
            Some("lies in a block that is not there")
        }
        _ => None,
    };
    ProposedFix {
        obstacle: obstacle.map(|obstacle| format!("{} {obstacle}", redactor.path(&to))),
        tainted: Vec::from_iter(removal.has_secret().then(|| to.clone())),
        changes: vec![removal.clone(), redactor.change(&to, value, removal.has_secret())],
        edits: vec![
            Edit { path: place.path.clone(), action: EditAction::MoveTo(to.clone()) },
            Edit { path: to, action: EditAction::Set(value.clone()) },
        ],
        ..ProposedFix::default()
    }
}

/// Adds the changes of a `set`. A new value is secret if it comes out differently with the secrets masked.
fn describe_set(place: &PathScope, without_secrets: Option<Value>, result: &mut ProposedFix) {
    let redactor = place.scope.redactor();
    for edit in &result.edits {
        let EditAction::Set(value) = &edit.action else {
            result.changes.push(redactor.removal(&edit.path));
            continue;
        };
        let within = Path(edit.path.0[place.path.0.len()..].to_vec());
        let is_tainted = without_secrets.as_ref().and_then(|plain| within.get(plain)) != Some(value);
        result.tainted.extend(is_tainted.then(|| edit.path.clone()));
        result.changes.push(redactor.change(&edit.path, value, is_tainted));
    }
}
