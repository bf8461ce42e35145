//! The one pass over a state, which checks its syntax and splits it down to the members of each instance.

use super::entry::{Entry, Interner};
use super::{Resource, StateError, letter_case};
use crate::json::{Cursor, Members, Node};

/// The most resources and instances together. Each takes memory, however little text it is.
const MOST_OBJECTS: usize = 1_000_000;

/// A JSON object that may be a state.
pub struct Document<'a> {
    pub top: Members<'a>,
    /// The resources, or the first fault in one. A fault counts only once the document is known to be a state.
    pub resources: Result<Vec<Resource<'a>>, StateError>,
    /// The modules of a state of version 1 to 3.
    pub modules: Vec<Members<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, StateError> {
        let (mut cursor, mut room) = (Cursor { text, at: 0 }, MOST_OBJECTS + 1);
        let (mut resources, mut modules) = (Ok(Vec::new()), Vec::new());
        let top = cursor.members(|name, cursor| {
            match name {
                "resources" => resources = read_resources(cursor, &mut room)?,
                "modules" => {
                    modules = read_objects(cursor, &mut room, |cursor, _| {
                        cursor.members(|_, _| Some(false)).map(Some)
                    })?
                }
                _ => return Some(false),
            }
            Some(true)
        });
        match top {
            Some(top) if cursor.at == text.len() => Ok(Document { top, resources, modules }),
            _ if room == 0 => Err(StateError::TooMany(MOST_OBJECTS)),
            _ => Err(StateError::unexpected_at(text, cursor.at)),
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

/// The resources, or the first fault in one. `None` for text that is not a list of resources.
fn read_resources<'a>(
    cursor: &mut Cursor<'a>,
    room: &mut usize,
) -> Option<Result<Vec<Resource<'a>>, StateError>> {
    let (mut resources, mut interner, mut members) =
        (Ok(Vec::new()), Interner::default(), Members::default());
    if cursor.pass_null() {
        return Some(resources);
    }
    cursor.items(*b"[]", |cursor| {
        count_object(room)?;
        let (offset, mut entries) = (cursor.at, Vec::new());
        members.0.clear();
        cursor.each_member(|key, name, cursor| {
            interner.has_seen_unusual_name |= letter_case::is_unusual(name);
            if name == "instances" {
                entries = read_objects(cursor, room, |cursor, position| {
                    let entry = Entry::read(cursor, position, &mut interner)?;
                    // An instance with no members has nothing to find or to edit.
                    Some(if entry.is_empty() { None } else { Some(entry) })
                })?;
            }
            members.push(key, name, if name == "instances" { Node::NULL } else { cursor.node()? });
            Some(())
        })?;
        if let Ok(all) = &mut resources {
            match Resource::current(cursor.text, offset, &members, entries, &mut interner) {
                Ok(resource) => all.push(resource),
                Err(fault) => resources = Err(fault),
            }
        }
        Some(())
    })?;
    Some(resources)
}

/// Panics if the parser reads a text that is not JSON, or the scanner and serde_json disagree. True if the text is read.
#[cfg(any(test, fuzzing))]
pub fn assert_only_json_is_read(text: &str) -> bool {
    let is_read = Document::parse(text).is_ok();
    assert!(crate::json::assert_scan_agrees(text) || !is_read, "{text}");
    is_read
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::assert_only_json_is_read;

    fn state(attributes: &serde_json::Value) -> serde_json::Value {
        let resource =
            json!({"mode": "managed", "type": "é", "name": "n", "instances": [{"attributes": attributes}]});
        json!({"version": 4, "resources": vec![resource; 6], "check_results": null})
    }

    #[test]
    fn with_any_one_character_missing_or_wrong_only_json_is_read() {
        for text in [
            state(&json!({})).to_string(),
            format!("{:#}\r\n", state(&json!({"a": [-1.5, 10, true, "\n\u{1}"]}))),
        ] {
            assert!(assert_only_json_is_read(&text));
            for (at, c) in text.char_indices() {
                for other in ["", ",", "]", "}", "\"", "\u{a0}", "[{", "0", "\\", "\n"] {
                    assert_only_json_is_read(&[&text[..at], other, &text[at + c.len_utf8()..]].concat());
                }
            }
        }
    }

    #[test]
    fn a_value_that_looks_like_a_resource_is_not_taken_for_one() {
        let inner = state(&json!({}));
        let text = json!({"version": 4, "resources": [state(&inner)["resources"][0]]}).to_string();
        assert!(assert_only_json_is_read(&text));
        assert_eq!(super::Document::parse(&text).unwrap().resources.unwrap().len(), 1);
    }
}
