//! The one pass over a state, which checks its syntax and splits it down to the members of each instance.
//!
//! The resources of a large state are read in parts, side by side. Where a part starts is a guess, which holds only if
//! the part before it ends exactly there. After a wrong guess they are read again as one part.

use std::sync::LazyLock;

use regex::Regex;

use super::entry::{Entry, Interner};
use super::{Resource, StateError, letter_case};
use crate::base::{join, pattern};
use crate::json::{Cursor, Members, Node};

/// The most resources and instances together. Each takes memory, however little text it is.
const MOST_OBJECTS: usize = 1_000_000;
const SMALLEST_PART: usize = 2 << 20;
const MOST_PARTS: usize = 8;

/// A JSON object that may be a state.
pub struct Document<'a> {
    pub top: Members<'a>,
    /// A fault in them counts only once the document is known to be a state.
    pub resources: Result<Vec<Resource<'a>>, StateError>,
    /// The modules of a state of version 1 to 3.
    pub modules: Vec<Members<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, StateError> {
        Document::in_parts(text, (text.len() / SMALLEST_PART).clamp(1, MOST_PARTS))
    }

    fn in_parts(text: &'a str, count: usize) -> Result<Self, StateError> {
        let (mut cursor, mut room) = (Cursor { text, at: 0 }, MOST_OBJECTS + 1);
        let (mut resources, mut modules) = (Ok(Vec::new()), Vec::new());
        let top = cursor.members(|name, cursor| {
            match name {
                "resources" => resources = read_resources(cursor, &mut room, count)?,
                "modules" => {
                    modules = read_objects(cursor, &mut room, |cursor, _| {
                        cursor.members(|_, _| Some(false)).map(Some)
                    })?
                }
                _ => return Some(false),
            }
            Some(true)
        });
        match top.filter(|_| cursor.at == text.len()) {
            Some(top) => Ok(Document { top, resources, modules }),
            None if room == 0 => Err(StateError::TooMany(MOST_OBJECTS)),
            None => Err(StateError::unexpected_at(text, cursor.at)),
        }
    }
}

/// Counts one object. `room` reaches 0 with the first object beyond the limit.
fn count_object(room: &mut usize) -> Option<()> {
    *room = room.saturating_sub(1);
    (*room > 0).then_some(())
}

/// Reads a list of objects, or null for an empty one. `read` is given the position of each, and may leave it out.
fn read_objects<'a, T>(
    cursor: &mut Cursor<'a>,
    room: &mut usize,
    mut read: impl FnMut(&mut Cursor<'a>, usize) -> Option<Option<T>>,
) -> Option<Vec<T>> {
    let (mut objects, mut positions) = (Vec::with_capacity(1), 0..);
    if !cursor.pass_null() {
        cursor.items(*b"[]", |cursor| {
            count_object(room)?;
            read(cursor, positions.next()?).map(|object| objects.extend(object))
        })?;
    }
    Some(objects)
}

/// The resources, or the first fault in one. The outer `None` is for text that is not a list of resources.
type Resources<'a> = Option<Result<Vec<Resource<'a>>, StateError>>;

fn read_resources<'a>(cursor: &mut Cursor<'a>, room: &mut usize, count: usize) -> Resources<'a> {
    if cursor.pass_null() || cursor.pass(b'[').map(|()| cursor.pass(b']'))?.is_some() {
        return Some(Ok(Vec::new()));
    }
    let text = cursor.text;
    let mut starts =
        Vec::from_iter((1..count).filter_map(|part| likely_start(text, text.len() / count * part)));
    starts.dedup();
    if !starts.is_empty()
        && let Some(parts) = read_parts(*cursor, *room / count, &starts)
    {
        let mut resources = Vec::with_capacity(parts.iter().map(|(part, _)| part.len()).sum());
        for (part, end) in parts.into_iter().rev() {
            resources.extend(part);
            *cursor = end;
        }
        return Some(Ok(resources));
    }
    read_part(cursor, room, None)
}

fn likely_start(text: &str, from: usize) -> Option<usize> {
    static MODE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""mode": ?"(managed|data)""#));
    text[..MODE.find_at(text, text.floor_char_boundary(from))?.start()].rfind('{')
}

/// Reads one part from each of `starts` on a thread of its own. Gives each part with its end, the last one first.
fn read_parts<'a>(
    mut cursor: Cursor<'a>,
    room: usize,
    starts: &[usize],
) -> Option<Vec<(Vec<Resource<'a>>, Cursor<'a>)>> {
    let text = cursor.text;
    let mut own = || Some((read_part(&mut cursor, &mut { room }, starts.first().copied())?.ok()?, cursor));
    let Some((&at, later)) = starts.split_first() else { return Some(vec![own()?]) };
    let (rest, own) = join(|| read_parts(Cursor { text, at }, room, later), own);
    Some(rest?.into_iter().chain([own?]).collect())
}

/// Reads resources up to `end`, or to the end of their list.
fn read_part<'a>(cursor: &mut Cursor<'a>, room: &mut usize, end: Option<usize>) -> Resources<'a> {
    let (mut resources, mut interner, mut members) =
        (Ok(Vec::new()), Interner::default(), Members::default());
    while end.is_none_or(|end| cursor.at < end) {
        count_object(room)?;
        let (offset, mut entries) = (cursor.at, Vec::new());
        members.0.clear();
        cursor.each_member(|key, name, cursor| {
            interner.has_seen_unusual_name |= letter_case::is_unusual(name);
            if name == "instances" {
                entries = read_objects(cursor, room, |cursor, position| {
                    // An instance with no members has nothing to find or to edit.
                    Entry::read(cursor, position, &mut interner)
                        .map(|entry| Some(entry).filter(|own| !own.is_empty()))
                })?;
            }
            members.push(key, name, if name == "instances" { Node::NULL } else { cursor.node()? });
            Some(())
        })?;
        resources = resources.and_then(|mut all| {
            all.push(Resource::current(cursor.text, offset, &members, entries, &mut interner)?);
            Ok(all)
        });
        if cursor.pass(b',').is_none() {
            return cursor.pass(b']').filter(|()| end.is_none()).map(|()| resources);
        }
    }
    (end == Some(cursor.at)).then_some(resources)
}

/// Panics unless several parts give exactly what one gives, and only for JSON. True if the text is read.
#[cfg(any(test, fuzzing))]
pub fn assert_parts_agree<'a>(text: &'a str) -> bool {
    let spans = |members: &Members| {
        let span = |node: Node| (!node.is_null()).then(|| node.span_in(text));
        Vec::from_iter(members.0.iter().map(|each| (span(each.key), span(each.value))))
    };
    let summary = |document: Document<'a>| {
        let resource = |each: &Resource<'a>| {
            let entries = Vec::from_iter(each.entries.iter().map(|entry| {
                let own = super::entry::DISTINCT.map(|name| entry.get(name).map(|node| node.span_in(text)));
                let noted = (own, entry.shared.clone(), entry.key.clone(), entry.id, entry.key_hash);
                (entry.position, entry.offset, entry.members().as_ref().map(spans), noted)
            }));
            (each.offset, each.address(), each.provider.clone(), entries)
        };
        Some((spans(&document.top), Vec::from_iter(document.resources.ok()?.iter().map(resource))))
    };
    let [whole, split] = [1, 3].map(|count| Document::in_parts(text, count).ok().and_then(summary));
    assert!(split == whole, "{text}");
    assert!(crate::json::assert_scan_agrees(text) || whole.is_none(), "{text}");
    whole.is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::assert_parts_agree;

    fn state(attributes: &serde_json::Value) -> serde_json::Value {
        let resource =
            json!({"mode": "managed", "type": "é", "name": "n", "instances": [{"attributes": attributes}]});
        json!({"version": 4, "resources": vec![resource; 6], "check_results": null})
    }

    #[test]
    fn with_any_one_character_missing_or_wrong_the_parts_agree_with_the_whole() {
        for text in [
            state(&json!({})).to_string(),
            format!("{:#}\r\n", state(&json!({"a": [-1.5, 10, true, "\n\u{1}"]}))),
        ] {
            assert!(assert_parts_agree(&text));
            for (at, c) in text.char_indices() {
                for other in ["", ",", "]", "}", "\"", "\u{a0}", "[{", "0", "\\", "\n"] {
                    assert_parts_agree(&[&text[..at], other, &text[at + c.len_utf8()..]].concat());
                }
            }
        }
    }

    #[test]
    fn a_value_that_looks_like_a_resource_is_not_taken_for_one() {
        let inner = state(&json!({}));
        let text = json!({"version": 4, "resources": [state(&inner)["resources"][0]]}).to_string();
        assert!(assert_parts_agree(&text));
        assert_eq!(super::Document::in_parts(&text, 3).unwrap().resources.unwrap().len(), 1);
    }
}
