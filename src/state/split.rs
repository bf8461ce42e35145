//! The quick way through a state of version 4. A large one is read in parts, side by side.
//!
//! Where a part starts is a guess, which holds only if the part before it ends exactly there. After a wrong guess,
//! or at anything unusual, there is no result, and the one pass over the whole decides.

use std::sync::LazyLock;

use regex::Regex;

use super::Resource;
use super::document::{Document, Listed, MOST_OBJECTS};
use super::resource::Providers;
use crate::base::{join, pattern};
use crate::json::Cursor;

const SMALLEST_PART: usize = 2 << 20;
const MOST_PARTS: usize = 8;

/// Some resources, and the place after them.
type Part<'a> = (Vec<Resource<'a>>, Cursor<'a>);

pub fn parse(text: &str) -> Option<Document<'_>> {
    in_parts(text, (text.len() / SMALLEST_PART).clamp(1, MOST_PARTS))
}

/// `room` is how many more objects there may be.
fn listed<'a>(cursor: &mut Cursor<'a>, room: &mut usize) -> Option<Listed<'a>> {
    let mut instances = Vec::new();
    *room = room.checked_sub(1)?;
    let members = cursor.members(|name, cursor| {
        if name == "instances" {
            instances.clear();
            cursor.items(*b"[]", |cursor| {
                *room = room.checked_sub(1)?;
                cursor.members(|_, _| Some(false)).map(|instance| instances.push(instance))
            })?;
        }
        Some(name == "instances")
    })?;
    Some(Listed { members, instances })
}

/// The resources up to `end`, or to the end of their list.
fn part(mut cursor: Cursor<'_>, end: Option<usize>, mut room: usize) -> Option<Part<'_>> {
    let (mut resources, mut providers) = (Vec::new(), Providers::default());
    while end.is_none_or(|end| cursor.at < end) {
        resources.push(Resource::current(cursor.text, listed(&mut cursor, &mut room)?, &mut providers).ok()?);
        if cursor.pass(b',').is_none() {
            return cursor.pass(b']').filter(|()| end.is_none()).map(|()| (resources, cursor));
        }
    }
    (end == Some(cursor.at)).then_some((resources, cursor))
}

/// The parts to the end of the list, last first, with one on its own thread from each of `starts`.
fn parts<'a>(cursor: Cursor<'a>, starts: &[usize], room: usize) -> Option<Vec<Part<'a>>> {
    let Some((&at, later)) = starts.split_first() else { return Some(vec![part(cursor, None, room)?]) };
    let (rest, own) = join(|| parts(Cursor { at, ..cursor }, later, room), || part(cursor, Some(at), room));
    Some(rest?.into_iter().chain([own?]).collect())
}

fn likely_start(text: &str, from: usize) -> Option<usize> {
    static MODE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""mode": ?"(managed|data)""#));
    text[..MODE.find_at(text, text.floor_char_boundary(from))?.start()].rfind('{')
}

fn in_parts(text: &str, count: usize) -> Option<Document<'_>> {
    let (mut cursor, mut resources) = (Cursor { text, at: 0 }, Vec::new());
    let top = cursor.members(|name, cursor| match name {
        "resources" if resources.is_empty() => {
            cursor.pass(b'[')?;
            let mut starts =
                Vec::from_iter((1..count).filter_map(|part| likely_start(text, text.len() / count * part)));
            starts.dedup();
            let parts = parts(*cursor, &starts, MOST_OBJECTS / count)?;
            resources.reserve(parts.iter().map(|(part, _)| part.len()).sum());
            for (part, end) in parts.into_iter().rev() {
                resources.extend(part);
                *cursor = end;
            }
            Some(true)
        }
        "resources" | "modules" => None,
        _ => Some(false),
    })?;
    (cursor.at == text.len()).then_some(Document { top, resources: Ok(resources), modules: Vec::new() })
}

/// Panics unless the parts give nothing, or exactly what the one pass gives.
#[cfg(any(test, fuzzing))]
pub fn assert_parts_agree(text: &str) -> bool {
    let spans = |members: &crate::json::Members| {
        let span = |node: crate::json::Node| (!node.is_null()).then(|| node.span_in(text));
        Vec::from_iter(members.0.iter().map(|each| (span(each.key), span(each.value))))
    };
    let summary = |document: Document| {
        let resource = |each: &Resource| {
            let entries =
                Vec::from_iter(each.entries.iter().map(|entry| (entry.position, spans(&entry.members))));
            (each.offset, each.address(), each.provider.clone(), entries)
        };
        Some((spans(&document.top), Vec::from_iter(document.resources.ok()?.iter().map(resource))))
    };
    let (whole, split) =
        (Document::in_one_pass(text).ok().and_then(summary), in_parts(text, 3).and_then(summary));
    assert!(split.is_none() || split == whole, "{text}");
    split.is_some()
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
        assert!(!assert_parts_agree(
            &json!({"version": 4, "resources": [state(&inner)["resources"][0]]}).to_string()
        ));
    }
}
