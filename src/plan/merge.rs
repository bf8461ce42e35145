//! Combining two versions of a state, object by object.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::pairing::{Likeness, Objects, pair, real_object};
use crate::address::{AddressPattern, ObjectAddress};
use crate::base::quoted;
use crate::json::{Edit, Path, edit_text, equal};
use crate::state::{Part, Parts, State};

/// One of the two versions of a [`Merge`].
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Ours,
    Theirs,
}

/// The changes from `base` to `theirs`, made in `ours`. Without a base, whatever either side has is kept.
pub struct Merge<'a> {
    pub base: Option<&'a State<'a>>,
    pub ours: &'a State<'a>,
    pub theirs: &'a State<'a>,
    pub rule: MergeRule,
}

/// What counts as a conflict in a [`Merge`].
#[derive(Clone, Copy, PartialEq)]
pub enum MergeRule {
    /// Both sides changed one value.
    Value,
    /// Both sides changed one object.
    Object,
    /// That too, and an object that only we have, since they may have destroyed it.
    ObjectOrOnlyOurs,
}

/// The result of a [`Merge`].
pub struct Merged {
    pub text: String,
    /// The objects that both sides changed.
    pub conflicts: Vec<ObjectAddress>,
}

/// One object in the base, in ours and in theirs.
type Versions<'p, 'a> = [Option<&'p Part<'a>>; 3];

fn objects<'a>(parts: &Parts<'a>) -> Objects<'a> {
    parts.objects.iter().map(|(address, part)| (address.clone(), part.stored)).collect()
}

impl<'a> Merge<'a> {
    /// `choose` says which side to keep of an object that both changed.
    pub fn run(&self, choose: &dyn Fn(&ObjectAddress) -> Side) -> Result<Merged> {
        let base = self.base.map(Parts::of).transpose()?.unwrap_or_default();
        let (ours, theirs) = (Parts::of(self.ours)?, Parts::of(self.theirs)?);
        let (mut merged, mut conflicts) = (Parts::default(), Vec::new());
        for versions @ [old, our, their] in versions(&base, &ours, &theirs) {
            let part = match (self.settle(versions)?, our.or(their).or(old)) {
                (Some(settled), _) => settled,
                (None, any) => {
                    let address =
                        conflicts.push_mut(any.map(|part| part.stored.address()).unwrap_or_default());
                    if choose(address) == Side::Ours { our } else { their }.cloned()
                }
            };
            part.map(|part| merged.insert(part)).transpose()?;
        }
        // The next apply computes outputs again, so they are never worth a question.
        for name in BTreeSet::from_iter(ours.outputs.keys().chain(theirs.outputs.keys())) {
            let [old, our, their] = [&base, &ours, &theirs].map(|parts| parts.outputs.get(name));
            let is_theirs = old == our || (old != their && self.theirs.serial > self.ours.serial);
            merged.outputs.extend(if is_theirs { their } else { our }.map(|text| (name.clone(), *text)));
        }
        check_no_new_twins(&merged, [&ours, &theirs])?;
        conflicts.sort();
        Ok(Merged { text: merged.assemble(&[self.ours, self.theirs])?, conflicts })
    }

    /// What becomes of one object. The outer `None` is a conflict.
    fn settle(&self, [base, ours, theirs]: Versions<'_, 'a>) -> Result<Option<Option<Part<'a>>>> {
        let is_identical = |a: Option<&Part>, b: Option<&Part>| {
            a.map(|a| (place(a), &a.text)) == b.map(|b| (place(b), &b.text))
        };
        let is_managed = ours.is_some_and(|part| !part.stored.resource.is_data);
        if self.rule == MergeRule::ObjectOrOnlyOurs && is_managed && theirs.is_none() {
            return Ok(None);
        }
        if is_identical(base, theirs) {
            return Ok(Some(ours.cloned()));
        }
        if is_identical(base, ours) {
            return Ok(Some(theirs.cloned()));
        }
        if let (MergeRule::Value, Some(base), Some(ours), Some(theirs)) = (self.rule, base, ours, theirs) {
            return Ok(self.combine([base, ours, theirs])?.map(Some));
        }
        let is_data = [base, ours, theirs].iter().flatten().all(|part| part.stored.resource.is_data);
        Ok(match () {
            () if means_the_same(base, theirs) || means_the_same(ours, theirs) => Some(ours.cloned()),
            () if means_the_same(base, ours) => Some(theirs.cloned()),
            // The next plan reads it again.
            () => is_data.then(|| ours.cloned()),
        })
    }

    /// One object with the changes of both sides, unless they changed the same value.
    fn combine(&self, parts @ [base, ours, theirs]: [&Part<'a>; 3]) -> Result<Option<Part<'a>>> {
        let stored = match () {
            () if place(base) == place(ours) => theirs.stored,
            () if place(base) == place(theirs) || place(ours) == place(theirs) => ours.stored,
            () => return Ok(None),
        };
        let [old, our, their] = parts.map(|part| serde_json::from_str::<Value>(&part.text));
        let (old, our, their, mut edits) = (old?, our?, their?, Vec::new());
        if !merge_values(&Path::default(), [&old, &our, &their].map(Some), &mut edits) {
            return Ok(None);
        }
        // An old value does not belong in a new object, or under a new schema.
        let is_another =
            ["/attributes/id", "/schema_version"].iter().any(|at| old.pointer(at) != our.pointer(at));
        if is_another && edits.iter().any(|edit| edit.path.to_string().starts_with("attributes")) {
            return Ok(None);
        }
        let text = edit_text(&ours.text, &edits, &self.ours.style, &self.ours.instance_margin())?;
        Ok(Some(Part { stored, text: text.into() }))
    }
}

/// Every object of the three states, with its versions.
fn versions<'p, 'a>(
    base: &'p Parts<'a>,
    ours: &'p Parts<'a>,
    theirs: &'p Parts<'a>,
) -> Vec<Versions<'p, 'a>> {
    let (old, mut added) = (objects(base), [objects(ours), objects(theirs)]);
    let [to_ours, to_theirs] = added.each_mut().map(|side| {
        let pairs = pair(&old, side, Likeness::Id);
        for address in pairs.values() {
            side.remove(address);
        }
        pairs
    });
    let [our_new, mut their_new] = added;
    let shared = pair(&our_new, &their_new, Likeness::TypeAndId);
    for address in shared.values() {
        their_new.remove(address);
    }
    let find = |parts: &'p Parts<'a>, pairs: &BTreeMap<_, _>, address| parts.objects.get(pairs.get(address)?);
    let kept = base
        .objects
        .iter()
        .map(|(at, part)| [Some(part), find(ours, &to_ours, at), find(theirs, &to_theirs, at)]);
    kept.chain(our_new.keys().map(|at| [None, ours.objects.get(at), find(theirs, &shared, at)]))
        .chain(their_new.keys().map(|at| [None, None, theirs.objects.get(at)]))
        .collect()
}

/// Fails if one real object would have more addresses than on either side. A plan would destroy it for the extra one.
fn check_no_new_twins(merged: &Parts, sides: [&Parts; 2]) -> Result<()> {
    let addresses = |parts: &Parts| {
        let mut all = BTreeMap::<_, Vec<String>>::new();
        for (object, address) in
            parts.objects.iter().filter_map(|(at, part)| Some((real_object(part.stored)?, at)))
        {
            all.entry(object).or_default().push(address.to_string());
        }
        all
    };
    let sides = sides.map(addresses);
    for (object, places) in addresses(merged) {
        let is_known =
            sides.iter().any(|side| side.get(&object).is_some_and(|own| own.len() >= places.len()));
        ensure!(
            is_known || places.len() == 1,
            "one object would be in the state as both {}",
            places.join(" and ")
        );
    }
    Ok(())
}

/// The address and the provider configuration.
fn place<'p>(part: &'p Part) -> (ObjectAddress, Option<&'p str>) {
    (part.stored.address(), part.stored.resource.provider_spelling.as_deref())
}

fn is_same(a: Option<&Value>, b: Option<&Value>) -> bool {
    equal(a.unwrap_or(&Value::Null), b.unwrap_or(&Value::Null), false)
}

/// Whether two objects differ only in what Terraform writes anew at each apply.
fn means_the_same(a: Option<&Part>, b: Option<&Part>) -> bool {
    let Some((a, b)) = a.zip(b) else { return a.is_none() && b.is_none() };
    let [Ok(first), Ok(second)] = [a, b].map(|part| serde_json::from_str::<Value>(&part.text)) else {
        return false;
    };
    let names = ["attributes", "attributes_flat", "status", "schema_version"];
    place(a) == place(b) && names.iter().all(|name| is_same(first.get(name), second.get(name)))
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
        // Terraform writes these anew at each apply.
        _ => ["dependencies", "sensitive_attributes"].iter().any(|name| *path == Path::key(name)),
    }
}

/// The text of `current`, with the objects that `targets` cover as `copy` has them. Nothing is removed.
pub fn bring_back(current: &State, copy: &State, targets: &[AddressPattern]) -> Result<String> {
    let (mut parts, wanted) = (Parts::of(current)?, Parts::of(copy)?);
    let pairs = pair(&objects(&wanted), &objects(&parts), Likeness::TypeAndId);
    for target in targets {
        let mut covered =
            wanted.objects.iter().filter(|(address, _)| target.covers(&address.instance)).peekable();
        ensure!(
            covered.peek().is_some(),
            "--target {} matches no resource of the copy",
            quoted(&target.text)
        );
        for (address, part) in covered {
            let elsewhere = pairs.get(address).filter(|now| {
                let is_replaced = wanted.objects.contains_key(now)
                    && targets.iter().any(|target| target.covers(&now.instance));
                *now != address && !is_replaced
            });
            if let Some(now) = elsewhere {
                bail!(
                    "the object of {address} is now at {now}, and would be in the state twice. Move it back with `tfstate-fix mv`"
                );
            }
            parts.objects.insert(address.clone(), part.clone());
        }
    }
    parts.assemble(&[current, copy])
}
