//! What a merge makes of the versions of one object.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::{Merge, MergeRule, Versions};
use crate::address::ObjectAddress;
use crate::json::{Edit, Path, Step, edit_text, equal};
use crate::state::{Instance, MappedObject, Sameness, Within, sameness};

/// The fields that say what the real object is like. Two sides that both change one of them disagree on the object.
const SUBSTANCE: [&str; 4] = ["attributes", "attributes_flat", "status", "schema_version"];
/// The fields that belong to the address, and so hold for whichever object is there.
const SLOT: [&str; 4] = ["index_key", "deposed", "provider", "dependencies"];
/// The lists of which a merge keeps the elements of both sides.
const SETS: [&str; 2] = ["dependencies", "sensitive_attributes"];

impl<'a> Merge<'a> {
    /// The merged version of one object, if it stays. The outer `None` is a conflict.
    pub(super) fn settle(
        &self,
        [base, ours, theirs]: Versions<'a>,
    ) -> Result<Option<Option<MappedObject<'a>>>> {
        let take = |entry: Option<Instance<'a>>| Ok(Some(entry.map(MappedObject::new)));
        let is_managed = ours.is_some_and(|entry| !entry.resource.is_data);
        match self.rule {
            MergeRule::ObjectOrOnlyOurs if is_managed && theirs.is_none() => return Ok(None),
            MergeRule::TheirsIsNewer => return take(theirs.or(ours)),
            _ if is_identical(base, theirs) => return take(ours),
            _ if is_identical(base, ours) => return take(theirs),
            _ => {}
        }
        if let (MergeRule::Value, Some(base), Some(ours), Some(theirs)) = (self.rule, base, ours, theirs) {
            return Ok(self.combine([base, ours, theirs])?.map(Some));
        }
        let (kept, other) = if means_the_same(base, theirs) || means_the_same(ours, theirs) {
            (ours, theirs)
        } else if means_the_same(base, ours) {
            (theirs, ours)
        } else if [base, ours, theirs].iter().flatten().all(|entry| entry.resource.is_data) {
            // The next plan reads a data source again.
            return take(ours);
        } else {
            return Ok(None);
        };
        match kept.zip(other) {
            Some((kept, other)) if sameness(kept, other, Within::OneState) != Sameness::Different => {
                Ok(self.with_fields_of(base, kept, other)?.map(Some))
            }
            _ => take(kept),
        }
    }

    /// `kept`, with what `other` has changed in the fields that Terraform keeps for itself. `None` if both changed one.
    fn with_fields_of(
        &self,
        base: Option<Instance>,
        kept: Instance<'a>,
        other: Instance,
    ) -> Result<Option<MappedObject<'a>>> {
        let old = base.map(decoded).transpose()?.unwrap_or_default();
        let (in_kept, in_other, mut edits) = (decoded(kept)?, decoded(other)?, Vec::new());
        let names =
            [&in_kept, &in_other].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
        for name in BTreeSet::from_iter(names.map(String::as_str)) {
            let [old, in_kept, in_other] = [&old, &in_kept, &in_other].map(|entry| entry.get(name));
            let is_address = ["index_key", "deposed"].contains(&name);
            if is_address || SUBSTANCE.contains(&name) || is_same(in_kept, in_other) || is_same(old, in_other)
            {
                continue;
            }
            let value = match (in_kept.and_then(Value::as_array), in_other.and_then(Value::as_array)) {
                _ if is_same(old, in_kept) => in_other.cloned(),
                (in_kept, in_other) if SETS.contains(&name) => {
                    let mut all = in_kept.cloned().unwrap_or_default();
                    let new = in_other.into_iter().flatten().filter(|one| !all.contains(one));
                    all.extend(Vec::from_iter(new.cloned()));
                    Some(all.into())
                }
                _ => return Ok(None),
            };
            edits.push(Edit { path: Path::key(name), value });
        }
        self.edited(kept, kept, &edits).map(Some)
    }

    /// One object with the changes of both sides, unless they changed the same value.
    fn combine(&self, [base, ours, theirs]: [Instance<'a>; 3]) -> Result<Option<MappedObject<'a>>> {
        let stored = if slot(base) == slot(ours) {
            theirs
        } else if slot(base) == slot(theirs) || slot(ours) == slot(theirs) {
            ours
        } else {
            return Ok(None);
        };
        let (old, our, their, mut edits) = (decoded(base)?, decoded(ours)?, decoded(theirs)?, Vec::new());
        if !merge_values(&Path::default(), [&old, &our, &their].map(Some), &mut edits) {
            return Ok(None);
        }
        let field = |edit: &Edit| {
            if let Some(Step::Key(name)) = edit.path.0.first() { name.to_string() } else { String::new() }
        };
        let fields = BTreeSet::from_iter(edits.iter().map(field));
        // Nothing that was true of one object may go into the object that has replaced it.
        let is_replaced =
            !base.resource.is_data && sameness(base, ours, Within::OneState) == Sameness::Different;
        let is_misplaced = is_replaced && fields.iter().any(|name| !SLOT.contains(&name.as_str()));
        let is_outdated = base.schema_version() != ours.schema_version()
            && fields.iter().any(|name| name.starts_with("attributes"));
        // A replacement can keep its id, so any change since speaks against a taint.
        let is_wrongly_tainted =
            theirs.is_tainted() && fields.contains("status") && !base.has_attributes_of(ours);
        if is_misplaced || is_outdated || is_wrongly_tainted {
            return Ok(None);
        }
        self.edited(stored, ours, &edits).map(Some)
    }

    /// The edited text of `entry`, at the address of `stored`.
    fn edited(&self, stored: Instance<'a>, entry: Instance, edits: &[Edit]) -> Result<MappedObject<'a>> {
        let text = edit_text(entry.node().text(), edits, &self.ours.style, &self.ours.instance_margin())?;
        Ok(MappedObject::with_text(stored, text))
    }
}

fn decoded(entry: Instance) -> serde_json::Result<Value> {
    entry.node().decode()
}

/// The address and the provider configuration of an entry.
fn slot(entry: Instance<'_>) -> (ObjectAddress, Option<&str>) {
    (entry.address(), entry.resource.provider_spelling.as_deref())
}

fn is_identical(a: Option<Instance>, b: Option<Instance>) -> bool {
    let Some((a, b)) = a.zip(b) else { return a.is_none() && b.is_none() };
    a.node().text() == b.node().text() && slot(a) == slot(b)
}

fn is_same(a: Option<&Value>, b: Option<&Value>) -> bool {
    equal(a.unwrap_or(&Value::Null), b.unwrap_or(&Value::Null), false)
}

/// Whether two entries say the same of their real object, at the same address.
fn means_the_same(a: Option<Instance>, b: Option<Instance>) -> bool {
    let Some((a, b)) = a.zip(b) else { return a.is_none() && b.is_none() };
    let [Ok(first), Ok(second)] = [a, b].map(decoded) else { return false };
    slot(a) == slot(b) && SUBSTANCE.iter().all(|name| is_same(first.get(name), second.get(name)))
}

/// Adds the edits that make their changes in our value. False if both changed the same part of it.
fn merge_values(path: &Path, [base, ours, theirs]: [Option<&Value>; 3], edits: &mut Vec<Edit>) -> bool {
    if is_same(base, theirs) || is_same(ours, theirs) {
        return true;
    }
    match (base, ours, theirs) {
        (Some(Value::Object(base)), Some(Value::Object(ours)), Some(Value::Object(theirs))) => {
            BTreeSet::from_iter(base.keys().chain(theirs.keys())).into_iter().all(|key| {
                merge_values(&path.child(key.as_str()), [base, ours, theirs].map(|map| map.get(key)), edits)
            })
        }
        _ if is_same(base, ours) => {
            edits.push(Edit { path: path.clone(), value: theirs.cloned() });
            true
        }
        (Some(Value::Array(base)), Some(Value::Array(ours)), Some(Value::Array(theirs)))
            if base.len() == ours.len() && base.len() == theirs.len() =>
        {
            // If several elements changed, they may be those of a set that has changed its order.
            let is_changed = |index: &usize| !is_same(base.get(*index), ours.get(*index));
            let may_be_reordered = (0..base.len()).filter(is_changed).count() > 1;
            (0..base.len()).all(|index| {
                let all @ [old, _, their] = [base, ours, theirs].map(|list| list.get(index));
                if may_be_reordered && is_changed(&index) {
                    is_same(old, their)
                } else {
                    merge_values(&path.child(index), all, edits)
                }
            })
        }
        // Terraform writes these lists anew at each apply.
        _ => SETS.iter().any(|name| *path == Path::key(name)),
    }
}
