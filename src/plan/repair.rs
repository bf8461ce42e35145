//! What one match's patch consists of, and working that out at a location in an instance.

use anyhow::Result;
use serde_json::Value;

use super::Probe;
use super::site::{Open, Spot};
use crate::json::{self, Path};
use crate::migration::Repair;
use crate::report::Change;
use crate::state::{Action, Edit};

#[derive(Default)]
pub struct Repaired {
    pub edits: Vec<Edit>,
    /// Edits of whole resources, by their numbers.
    pub structure: Vec<(usize, json::Edit)>,
    pub changes: Vec<Change>,
    pub probes: Vec<Probe>,
    /// The edits that write a secret.
    pub tainted: Vec<Path>,
    /// The sensitive marks that come with values from the plan.
    pub marks: Vec<Path>,
    /// Why the evidence cannot tell the new value.
    pub unknown: Option<String>,
    /// Why it must not be made.
    pub obstacle: Option<String>,
    /// The new type or provider, or the dropped edge. Matches that differ in it are not one finding.
    pub outcome: Option<String>,
}

impl Repaired {
    pub fn absorb(&mut self, other: Repaired) {
        self.edits.extend(other.edits);
        self.structure.extend(other.structure);
        self.changes.extend(other.changes);
        self.probes.extend(other.probes);
        self.tainted.extend(other.tainted);
        self.marks.extend(other.marks);
        self.outcome = other.outcome;
    }

    /// For a new value that is open.
    pub fn awaiting(open: Open, change: Change) -> Self {
        let unknown = if let Open::Evidence(reason) = open { Some(reason) } else { None };
        let change = if unknown.is_some() { change.for_lack_of_evidence() } else { change };
        Repaired { changes: vec![change], unknown, ..Repaired::default() }
    }

    pub(super) fn at(spot: &Spot, repair: &Repair) -> Result<Self> {
        let Spot { site, path, .. } = spot;
        let object = &site.subject.object;
        let only = |action| vec![Edit { path: path.clone(), action }];
        let mut result = Repaired::default();
        spot.has_read_plan.set(false);
        match (repair, object.get(path)) {
            (Repair::Remove | Repair::RemoveChosen(_) | Repair::MoveTo(_), None) => {}
            (Repair::Remove | Repair::RemoveChosen(_), Some(_)) => {
                result.changes.push(site.veil().removal(path));
                result.edits = only(Action::Remove);
            }
            (Repair::Rekey, _) => {
                result
                    .changes
                    .extend(object.rekeyed(path).into_iter().map(|(from, to)| Change::rekey(path, from, to)));
                result.edits = only(Action::Rekey);
            }
            (Repair::MoveTo(to), Some(value)) => result = moved(spot, value, path.parent().join(&to.0)),
            (Repair::Set(expr), _) => match spot.value(expr)? {
                Err(open) => return Ok(Repaired::awaiting(open, site.veil().pending(path))),
                Ok(new) => {
                    result.edits = site.subject.setting(path, &new);
                    if spot.has_read_plan.get() {
                        result.marks = site.subject.planned_marks(&result.edits);
                    }
                    if !result.edits.is_empty() {
                        describe_set(spot, spot.value_without_secrets(expr), &mut result);
                    }
                }
            },
        }
        result.probes = result.edits.iter().map(|edit| Probe::of(edit, object)).collect();
        Ok(result)
    }
}

fn moved(spot: &Spot, value: &Value, to: Path) -> Repaired {
    let (veil, object) = (spot.site.veil(), &spot.site.subject.object);
    // A null has been moved already, or was never there.
    if value.is_null() {
        return Repaired::default();
    }
    let removal = veil.removal(&spot.path);
    let obstacle = match object.get(&to) {
        Some(there) if !there.is_null() && there != value => Some("has another value already"),
        None if !object.get(&to.parent()).is_some_and(Value::is_object) => {
            Some("lies in a block that is not there")
        }
        _ => None,
    };
    Repaired {
        obstacle: obstacle.map(|obstacle| format!("{} {obstacle}", veil.path(&to))),
        tainted: Vec::from_iter(removal.sensitive.then(|| to.clone())),
        changes: vec![removal.clone(), veil.change(&to, value, removal.sensitive)],
        edits: vec![
            Edit { path: spot.path.clone(), action: Action::MoveTo(to.clone()) },
            Edit { path: to, action: Action::Set(value.clone()) },
        ],
        ..Repaired::default()
    }
}

/// A new value is secret if it comes out differently when the secrets are masked first.
fn describe_set(spot: &Spot, without_secrets: Option<Value>, result: &mut Repaired) {
    let veil = spot.site.veil();
    for edit in &result.edits {
        let Action::Set(value) = &edit.action else {
            result.changes.push(veil.removal(&edit.path));
            continue;
        };
        let within = Path(edit.path.0[spot.path.0.len()..].to_vec());
        let is_tainted = without_secrets.as_ref().and_then(|plain| within.get(plain)) != Some(value);
        result.tainted.extend(is_tainted.then(|| edit.path.clone()));
        result.changes.push(veil.change(&edit.path, value, is_tainted));
    }
}
