//! Reading a large state's resources in parts, side by side.
//!
//! Where a part starts is a guess, which holds only if the part before it ends exactly there. After a wrong guess,
//! or at anything unusual, there is no result, and the one pass over the whole decides.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::document::{Document, Listed, MOST_OBJECTS};
use crate::json::{Member, Node};
use crate::threads::beside;

const SMALLEST_PART: usize = 2 << 20;
const MOST_PARTS: usize = 4;

pub fn parse(text: &str) -> Option<Document<'_>> {
    let wanted = Some((text.len() / SMALLEST_PART).min(MOST_PARTS)).filter(|parts| *parts > 1)?;
    in_parts(text, wanted.min(std::thread::available_parallelism().ok()?.get()))
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Passes `mark`, with the white space around it.
    fn pass(&mut self, mark: char) -> Option<()> {
        let trimmed = |text: &'a str| text.trim_start_matches([' ', '\t', '\r', '\n']);
        self.at = self.text.len() - trimmed(trimmed(&self.text[self.at..]).strip_prefix(mark)?).len();
        Some(())
    }

    fn value<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(&self.text[self.at..]).into_iter();
        let value = values.next()?.ok()?;
        self.at += values.byte_offset();
        Some(value)
    }

    /// The resources from here to `end`, or to the end of their list.
    fn resources(mut self, end: Option<usize>, mut room: usize) -> Option<(Vec<Listed<'a>>, Self)> {
        let mut resources = Vec::new();
        while end.is_none_or(|end| self.at < end) {
            let resource: Listed = self.value()?;
            room = room.checked_sub(1 + resource.instances.len())?;
            resources.push(resource);
            if self.pass(',').is_none() {
                return self.pass(']').filter(|()| end.is_none()).map(|()| (resources, self));
            }
        }
        (end == Some(self.at)).then_some((resources, self))
    }

    /// The same to the end of the list, with a part on its own thread from each of `starts`.
    fn parts(self, starts: &[usize], room: usize) -> Option<(Vec<Listed<'a>>, Self)> {
        let Some((&at, later)) = starts.split_first() else { return self.resources(None, room) };
        let (rest, own) =
            beside(|| Cursor { at, ..self }.parts(later, room), || self.resources(Some(at), room));
        let ((mut resources, _), (rest, end)) = (own?, rest?);
        resources.extend(rest);
        Some((resources, end))
    }
}

fn likely_start(text: &str, from: usize) -> Option<usize> {
    static MODE: LazyLock<Regex> = LazyLock::new(|| crate::text::pattern(r#""mode": ?"(managed|data)""#));
    text[..MODE.find_at(text, text.floor_char_boundary(from))?.start()].rfind('{')
}

fn in_parts(text: &str, parts: usize) -> Option<Document<'_>> {
    let (mut cursor, mut document) = (Cursor { text, at: 0 }, Document::default());
    cursor.pass('{')?;
    loop {
        let key: Node = cursor.value()?;
        cursor.pass(':')?;
        let value = match &*key.string()? {
            "resources" if document.resources.is_empty() => {
                cursor.pass('[')?;
                let mut starts = Vec::from_iter(
                    (1..parts).filter_map(|part| likely_start(text, text.len() / parts * part)),
                );
                starts.dedup();
                (document.resources, cursor) = cursor.parts(&starts, MOST_OBJECTS / parts)?;
                Node::NULL
            }
            "resources" | "modules" => return None,
            _ => cursor.value()?,
        };
        document.top.0.push(Member::new(key, value));
        if cursor.pass(',').is_none() {
            return cursor.pass('}').filter(|()| cursor.at == text.len()).map(|()| document);
        }
    }
}

/// Panics unless the parts give nothing, or exactly what the one pass gives.
#[cfg(any(test, fuzzing))]
pub fn assert_parts_agree(text: &str) -> bool {
    let outline = |document: Document| {
        let resources =
            document.resources.into_iter().flat_map(|each| [each.members].into_iter().chain(each.instances));
        let span = |node: Node| (!node.is_null()).then(|| node.span_in(text));
        let spans = |members: crate::json::Members| {
            Vec::from_iter(members.0.iter().map(|each| (span(each.key), span(each.value))))
        };
        Vec::from_iter(resources.chain([document.top]).chain(document.modules).map(spans))
    };
    let (whole, split) = (Document::in_one_pass(text).ok().map(outline), in_parts(text, 3).map(outline));
    assert!(split.is_none() || split == whole, "{text}");
    split.is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::assert_parts_agree;

    fn state(attributes: &serde_json::Value) -> serde_json::Value {
        let resource = json!({"mode": "managed", "type": "é", "instances": [{"attributes": attributes}]});
        json!({"version": 4, "resources": vec![resource; 6], "check_results": null})
    }

    #[test]
    fn with_any_one_character_missing_or_wrong_the_parts_agree_with_the_whole() {
        for text in [state(&json!({})).to_string(), format!("{:#}\r\n", state(&json!({"a": [1]})))] {
            assert!(assert_parts_agree(&text));
            for (at, c) in text.char_indices() {
                for other in ["", ",", "]", "}", "\"", "\u{a0}", "[{"] {
                    assert_parts_agree(&[&text[..at], other, &text[at + c.len_utf8()..]].concat());
                }
            }
        }
    }

    #[test]
    fn a_value_that_looks_like_a_resource_is_not_taken_for_one() {
        let inner = state(&json!({}));
        assert!(!assert_parts_agree(
            &json!({"version": 4, "resources": [{"instances": [{"attributes": inner}]}]}).to_string()
        ));
    }
}
