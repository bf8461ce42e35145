//! From the attributes that come back from an editor to edits, with each secret back in the place of its mask.
//!
//! A mask that cannot be told to stand for one secret is a mistake, since a guess could give a secret to another owner.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::InstanceDraft;
use super::types::type_doubt;
use crate::json::{Path, items};
use crate::redact::{HIDDEN, MASK, Redactor, has_placeholder, strings_in};
use crate::state::{Edit, EditAction};

pub(super) fn edits(
    draft: &mut InstanceDraft,
    edited: &Value,
    warnings: &mut Vec<String>,
) -> Result<Vec<Edit>> {
    let (attributes, places) = {
        let mut unmasking =
            Unmasking { redactor: &draft.redactor(), real: &draft.object.attributes, places: Vec::new() };
        (unmasking.restored(Some(Path::default()), &Path::default(), edited)?, unmasking.places)
    };
    // A secret stays one in its new place, and so is what has been typed over one.
    let changed = places.iter().map(|(_, to)| to).filter(|to| to.get(&attributes) != draft.object.get(to));
    let changed = Vec::from_iter(changed.cloned());
    let secrets = changed.iter().filter_map(|path| path.get(&attributes)).flat_map(strings_in);
    draft.more_secrets = draft.more_secrets.with_own(secrets.collect());
    draft.tainted.extend(changed);
    draft.secret_places = places;
    let edits = draft.setting(&Path::default(), &attributes);
    for Edit { path, action } in &edits {
        if let EditAction::Set(new) = action
            && let Some(doubt) = type_doubt(draft, path, new)
        {
            warnings.push(format!("{} {doubt}", draft.redactor().path(path)));
        }
    }
    Ok(edits)
}

/// The text of the instance with the edits, in which each sensitive mark has followed its secret.
pub(super) fn text_after(draft: &InstanceDraft, edits: &[Edit]) -> Result<String> {
    let new = draft.edited(edits).map_err(|error| {
        // The storage refuses an edit without naming it.
        let refused = edits.iter().find(|edit| draft.edited(std::slice::from_ref(edit)).is_err());
        let place = refused.map(|edit| draft.redactor().path(&edit.path).to_string());
        match place {
            Some(place) if !error.to_string().contains(&place) => error.context(place),
            _ => error,
        }
    })?;
    let attributes = new.attributes.clone();
    let destinations = |mark: &Path| {
        let overlapping = draft.secret_places.iter().filter(|(from, _)| from.overlaps(mark));
        let moved = |(_, to): &(Path, Path)| {
            Path(to.0.iter().chain(mark.0.iter().skip(to.0.len())).take(mark.0.len()).cloned().collect())
        };
        let found = Vec::from_iter(overlapping.map(moved));
        let is_removed =
            edits.iter().any(|edit| edit.action == EditAction::Remove && mark.starts_with(&edit.path));
        let is_gone = is_removed || (mark.get(&attributes).is_none() && draft.object.get(mark).is_some());
        if found.is_empty() && !is_gone { vec![mark.clone()] } else { found }
    };
    let margin = draft.state.margin_at(draft.instance.offset());
    Ok(new.with_marks_of(&draft.object, destinations, &draft.state.style, margin)?.text)
}

fn has_mask(value: &Value) -> bool {
    value.as_str().is_some_and(has_placeholder) || items(value).any(has_mask)
}

/// How many members two objects have in common.
fn likeness(a: &Value, b: &Value) -> usize {
    a.as_object().into_iter().flatten().filter(|(key, value)| b.get(key) == Some(value)).count()
}

/// The work of putting secrets back.
struct Unmasking<'a> {
    redactor: &'a Redactor<'a>,
    real: &'a Value,
    /// The old and the new path of each secret, whether it was kept or typed over.
    places: Vec<(Path, Path)>,
}

impl Unmasking<'_> {
    /// The value `edited`, which stands at `path`, with its secrets. It was at `origin` in the old attributes, if anywhere.
    fn restored(&mut self, origin: Option<Path>, path: &Path, edited: &Value) -> Result<Value> {
        let old = origin.as_ref().and_then(|origin| {
            Some((origin, origin.get(self.redactor.attributes())?, origin.get(self.real)?))
        });
        if let Some((origin, shown, real)) = old
            && shown.is_string()
            && shown != real
        {
            self.places.push((origin.clone(), path.clone()));
            if edited == shown {
                return Ok(real.clone());
            }
        }
        Ok(match edited {
            Value::String(text) if has_placeholder(text) && old.is_none_or(|(.., real)| real != edited) => {
                let mask = if text.contains(MASK) { MASK } else { HIDDEN };
                bail!(
                    "{} has {mask} in it, which keeps a secret only where it stood, and only by itself. Put it back as it was, or type the whole value",
                    self.redactor.path(path)
                )
            }
            Value::Object(members) => {
                let mut restored = Map::new();
                for (key, member) in members {
                    let origin = origin.as_ref().map(|origin| origin.child(key.as_str()));
                    restored.insert(key.clone(), self.restored(origin, &path.child(key.as_str()), member)?);
                }
                restored.into()
            }
            Value::Array(elements) => {
                let lists = old.and_then(|(_, shown, real)| shown.as_array().zip(real.as_array()));
                let (shown, real) = lists.map_or((&[][..], &[][..]), |(shown, real)| (shown, real));
                let Ok(positions) = old_positions(shown, real, elements) else {
                    bail!(
                        "in {}, it cannot be told which secret each {MASK} stands for. Either change its elements, or add, remove and reorder them, but not both in one edit. A new element needs its own value. To remove one of several that look alike, use `tfstate-fix unset` with its position",
                        self.redactor.path(path)
                    )
                };
                let mut restored = Vec::new();
                for (index, (element, position)) in elements.iter().zip(positions).enumerate() {
                    let origin =
                        origin.as_ref().zip(position).map(|(origin, position)| origin.child(position));
                    restored.push(self.restored(origin, &path.child(index), element)?);
                }
                restored.into()
            }
            other => other.clone(),
        })
    }
}

/// The position that each element of an edited list had before. Fails if that is in doubt for one with a mask in it.
fn old_positions(shown: &[Value], real: &[Value], edited: &[Value]) -> Result<Vec<Option<usize>>> {
    let is_same_length = shown.len() == edited.len();
    if shown == edited || !edited.iter().any(has_mask) {
        return Ok((0..edited.len()).map(|index| is_same_length.then_some(index)).collect());
    }
    let alike = |list: &[Value], element: &Value| {
        Vec::from_iter((0..list.len()).filter(|index| list[*index] == *element))
    };
    let mut positions = vec![None; edited.len()];
    for (index, element) in edited.iter().enumerate() {
        let (before, now) = (alike(shown, element), alike(edited, element));
        let rank = now.iter().position(|other| *other == index).unwrap_or_default();
        positions[index] = match before[..] {
            [] => None,
            _ if before.len() == now.len() => Some(before[rank]),
            _ if is_same_length && now.iter().all(|index| before.contains(index)) => Some(index),
            [first, ..] => {
                ensure!(before.iter().all(|other| real[*other] == real[first]));
                Some(first)
            }
        };
    }
    // The rest are changed or new. Only in a list that keeps its order can the two be told apart.
    let changed = Vec::from_iter((0..edited.len()).filter(|index| positions[*index].is_none()));
    let keeps_order =
        is_same_length && positions.iter().enumerate().all(|(index, old)| old.is_none_or(|old| old == index));
    for &index in &changed {
        let own = || likeness(&shown[index], &edited[index]);
        let has_rival = || changed.iter().any(|other| likeness(&shown[*other], &edited[index]) > own());
        ensure!(!has_mask(&edited[index]) || (keeps_order && !has_rival()));
        positions[index] = keeps_order.then_some(index);
    }
    Ok(positions)
}
