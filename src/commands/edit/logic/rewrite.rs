//! From the attributes that come back from an editor to edits, with each secret back in the place of its mask.
//!
//! A mask that cannot be told to stand for one secret is a mistake, since a guess could give a secret to another owner.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::InstanceDraft;
use crate::json::{Path, items};
use crate::redact::{MASK, Redactor, strings_in};
use crate::state::Edit;

pub(super) fn edits(draft: &mut InstanceDraft, edited: &Value) -> Result<Vec<Edit>> {
    let (attributes, moved, typed) = {
        let redactor = draft.redactor();
        let mut unmasking = Unmasking {
            redactor: &redactor,
            real: &draft.object.attributes,
            moved: Vec::new(),
            typed: Vec::new(),
        };
        let attributes = unmasking.restored(Some(Path::default()), &Path::default(), edited)?;
        (attributes, unmasking.moved, unmasking.typed)
    };
    let marks = draft.object.sensitive_paths();
    for (from, to) in moved {
        let follow = |mark: &Path| {
            let within = mark.0.get(from.0.len()..).unwrap_or_default();
            mark.overlaps(&from).then(|| to.join(within))
        };
        draft.moved_marks.extend(marks.iter().filter_map(follow));
        draft.tainted.push(to);
    }
    // What takes the place of a secret is one too.
    let secrets = typed.iter().filter_map(|path| path.get(&attributes)).flat_map(strings_in);
    draft.more_secrets = draft.more_secrets.with_own(secrets.collect());
    draft.tainted.extend(typed);
    Ok(draft.setting(&Path::default(), &attributes))
}

fn has_mask(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(MASK)) || items(value).any(has_mask)
}

/// How many members two objects have in common.
fn likeness(a: &Value, b: &Value) -> usize {
    a.as_object().into_iter().flatten().filter(|(key, value)| b.get(key) == Some(value)).count()
}

/// The work of putting secrets back.
struct Unmasking<'a> {
    redactor: &'a Redactor<'a>,
    real: &'a Value,
    /// The old and the new path of each secret that has moved within a list.
    moved: Vec<(Path, Path)>,
    /// The paths at which the user has typed over a mask.
    typed: Vec<Path>,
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
            if edited == shown {
                self.moved.extend((origin != path).then(|| (origin.clone(), path.clone())));
                return Ok(real.clone());
            }
            self.typed.push(path.clone());
        }
        Ok(match edited {
            Value::String(text) if text.contains(MASK) && old.is_none_or(|(.., real)| real != edited) => {
                bail!(
                    "{} has {MASK} in it, which keeps a secret only where it stood, and only by itself. Put it back as it was, or type the whole value",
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
                        "in {}, it cannot be told which secret each {MASK} stands for. Change one element of this list at a time. To remove one of several that look alike, use `tfstate-fix unset` with its position",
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
    // The rest have been changed. Each with a mask must be more like one old element than like any other.
    let free = Vec::from_iter((0..shown.len()).filter(|index| !positions.contains(&Some(*index))));
    let changed = Vec::from_iter((0..edited.len()).filter(|index| positions[*index].is_none()));
    for index in changed.iter().copied().filter(|index| has_mask(&edited[*index])) {
        let score = |old: usize, new: usize| likeness(&shown[old], &edited[new]);
        let Some(best) =
            free.iter().copied().filter(|old| has_mask(&shown[*old])).max_by_key(|old| score(*old, index))
        else {
            continue;
        };
        let has_rival = free
            .iter()
            .any(|old| *old != best && has_mask(&shown[*old]) && score(*old, index) == score(best, index))
            || changed.iter().any(|new| {
                *new != index && has_mask(&edited[*new]) && score(best, *new) >= score(best, index)
            });
        ensure!(!has_rival);
        positions[index] = Some(best);
    }
    for index in changed {
        if positions[index].is_none() && is_same_length && !positions.contains(&Some(index)) {
            positions[index] = Some(index);
        }
    }
    Ok(positions)
}
