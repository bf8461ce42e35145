//! A state file: its resources and their instances, as spans over the original text.
//!
//! One pass checks the syntax of the whole file and finds the resources. An instance is decoded only
//! when someone asks for its [`Object`].

mod conflict;
mod diff;
mod document;
mod draft;
pub mod dynamic;
mod entry;
mod error;
mod excerpt;
mod field_types;
pub mod fields;
mod flat;
mod holdings;
mod identity;
mod instance;
mod letter_case;
pub mod loading;
mod marks;
mod merge;
mod movements;
mod object;
mod pairing;
mod patch;
mod private;
mod refusal;
mod resource;
mod resource_map;
mod salvage;
mod value_counts;
mod value_edit;
mod work;
mod writer;

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::OnceLock;

use anyhow::Context;
pub use conflict::ConflictSides;
pub use diff::diff_values;
use document::Document;
#[cfg(any(test, fuzzing))]
pub use document::assert_only_json_is_read;
pub use draft::Draft;
pub use error::{StateError, UNFINISHED_WRITE};
pub use excerpt::Excerpt;
pub use flat::flatten;
pub use holdings::{Holdings, Overlap, overlaps};
pub use identity::{Sameness, Within, digest_of, has_marks_of, identifier, other_entry_of, sameness};
pub use instance::Instance;
pub use merge::{Conflict, Merge, MergeRule, Merged, Side, bring_back};
pub use movements::Movements;
pub use object::{MOST_VALUES, Object};
pub use pairing::{changed_entries, pairs, successors};
pub use patch::Patch;
pub use private::decode_private;
pub use refusal::{Refusal, SelfCheck};
pub use resource::Resource;
pub use resource_map::{MappedInstance, MappedObject, ResourceMap};
pub use salvage::Remains;
use serde_json::json;
use value_counts::ValueCounts;
pub use value_edit::{Edit, EditAction};
pub use work::{MOST_CHANGES, Work};

use crate::base::{Decoded, decode, decode_damaged, pattern};
use crate::json::{Members, Node, Splice, Style, pieces};
use regex::Regex;

/// A parsed state, which borrows its text.
pub struct State<'a> {
    pub text: &'a str,
    pub serial: u64,
    pub lineage: Option<Cow<'a, str>>,
    pub resources: Vec<Resource<'a>>,
    pub style: Style,
    output_maps: Vec<Node<'a>>,
    top: Members<'a>,
    value_counts: ValueCounts,
    remembered: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl<'a> State<'a> {
    /// Decodes a file for [`State::parse`].
    pub fn decode(bytes: &[u8]) -> Result<Decoded<'_>, StateError> {
        // The rest of such a file is part old and part new, so no caller may have it.
        if bytes.starts_with(UNFINISHED_WRITE.as_bytes()) {
            return Err(StateError::Unfinished);
        }
        decode(bytes).map_err(|error| StateError::of_archive(bytes).unwrap_or(error.into()))
    }

    /// Decodes bytes that are not needed afterwards, so that a large state is not in memory twice.
    pub fn into_text(bytes: Vec<u8>) -> Result<String, StateError> {
        match State::decode(&bytes)? {
            Decoded { byte_order_mark: None, .. } => Ok(String::from_utf8(bytes).unwrap_or_default()),
            marked => Ok(marked.into_owned()),
        }
    }

    /// Parses a state. If the name of a field is not in lower case, [`State::text`] is a copy in which it is.
    pub fn parse(text: &'a str) -> Result<Self, StateError> {
        let exact = State::parse_exactly(text);
        let may_differ = match &exact {
            Ok(state) => state.may_have_unusual_names(),
            Err(error) => !error.is_torn() && !matches!(error, StateError::TooMany(_)),
        };
        if may_differ && let Some(lowered) = letter_case::in_lower_case(text)? {
            drop(exact);
            return State::parse_exactly(lowered);
        }
        exact
    }

    fn may_have_unusual_names(&self) -> bool {
        let mut outputs = self.outputs().0.into_iter().filter_map(|output| output.value.members());
        self.version() < 4
            || letter_case::has_unusual_name(&self.top)
            || self.resources.iter().any(|resource| resource.may_have_unusual_names)
            || outputs.any(|fields| letter_case::has_unusual_name(&fields))
    }

    fn parse_exactly(text: &'a str) -> Result<Self, StateError> {
        if text.trim().is_empty() {
            return Err(StateError::Empty);
        }
        let Document { top, resources, modules } = Document::parse(text)?;
        let mut resources = match error::sniff_version(&top)? {
            4 if !modules.is_empty() => return Err(StateError::Mislabelled("modules", 4)),
            4 => resources?,
            version if !resources.is_ok_and(|all| all.is_empty()) => {
                return Err(StateError::Mislabelled("resources", version));
            }
            _ => Resource::legacy(text, &modules)?,
        };
        if resources.is_empty()
            && let Some(backend) = top.get("backend").and_then(Node::members)
        {
            return Err(StateError::BackendPointer(backend.string("type").unwrap_or_default().into()));
        }
        writer::note_writer(&mut resources, top.string("terraform_version").as_deref());
        let malformed = |node| StateError::malformed(text, node, "`serial` must be a whole number");
        let serial = top.get("serial").map_or(Ok(0), |node| node.decode().map_err(|_| malformed(node)))?;
        Ok(State {
            text,
            serial,
            lineage: top.string("lineage"),
            resources,
            style: Style::of(text, &top),
            output_maps: modules.iter().chain([&top]).filter_map(|holder| holder.get("outputs")).collect(),
            top,
            value_counts: ValueCounts::default(),
            remembered: OnceLock::new(),
        })
    }

    /// The result of `work`, computed once. There is room for one type of result, which `redact` uses for the secrets.
    pub fn remembered<T: Any + Send + Sync + Clone>(&self, work: impl Fn() -> T) -> T {
        self.remembered.get_or_init(|| Box::new(work())).downcast_ref().cloned().unwrap_or_else(work)
    }

    /// The text of a state that has nothing in it yet, for the Terraform that wrote `like`.
    pub fn blank(like: Option<&State>, lineage: &str) -> String {
        let version = like.and_then(|like| like.top.string("terraform_version")).unwrap_or("0.12.0".into());
        let state = json!({
            "version": 4, "terraform_version": version, "serial": 0, "lineage": lineage, "outputs": {},
            "resources": [],
        });
        format!("{state:#}\n")
    }

    /// Whether this is the empty state, with a new lineage, that Terraform stores in place of one that was deleted.
    pub fn is_blank(&self) -> bool {
        self.resources.is_empty() && self.serial <= 1 && self.outputs().0.is_empty()
    }

    /// The version of the state's format.
    pub fn version(&self) -> u64 {
        self.top.get("version").and_then(|version| version.decode().ok()).unwrap_or_default()
    }

    /// Each instance, with the number of its resource.
    pub fn instances(&self) -> impl Iterator<Item = (usize, Instance<'_>)> {
        let numbered = self.resources.iter().enumerate();
        numbered.flat_map(|(number, resource)| resource.instances().map(move |instance| (number, instance)))
    }

    /// Whether the state is of version 1 to 3, and has resources.
    pub fn is_legacy(&self) -> bool {
        self.resources.iter().any(|resource| resource.is_legacy)
    }

    /// The indentation of the line at `offset`.
    pub fn margin_at(&self, offset: usize) -> &'a str {
        self.style.margin(&self.text[..offset]).unwrap_or_default()
    }

    pub fn next_serial(&self) -> anyhow::Result<u64> {
        self.serial.checked_add(1).context("the state's serial cannot be raised any further")
    }

    pub fn serial_splice(&self, serial: u64) -> Splice {
        self.member_splice("serial", serial.to_string())
    }

    /// The span of a top-level member's value. The parser does not keep the spans of the resources and the modules.
    fn member_span(&self, name: &str) -> Option<Range<usize>> {
        let after_key = &self.text[self.top.find(name)?.key.span_in(self.text).end..];
        let value = after_key.trim_start().strip_prefix(':')?.trim_start();
        Some(Node::at(self.text, self.text.len() - value.len()).span_in(self.text))
    }

    /// The margin of the resources.
    fn resource_margin(&self) -> String {
        match self.resources.first() {
            Some(resource) => self.margin_at(resource.offset).to_owned(),
            None => self.style.indented(&self.top_margin()),
        }
    }

    /// The margin of the instances.
    pub fn instance_margin(&self) -> String {
        self.style.indented(&self.style.indented(&self.resource_margin()))
    }

    /// Whether two states have the same bytes, but for their serials.
    pub fn has_content_of(&self, other: &State) -> bool {
        let serial = [other.serial_splice(self.serial)];
        let pieces = pieces(other.text, &serial).unwrap_or_default();
        self.text == other.text
            || pieces.into_iter().try_fold(self.text, |rest, piece| rest.strip_prefix(piece)) == Some("")
    }

    /// The margin of the top-level members.
    fn top_margin(&self) -> String {
        self.style.indented("")
    }

    /// Gives a top-level member this text as its value.
    fn member_splice(&self, name: &str, text: String) -> Splice {
        if let Some(span) = self.member_span(name) {
            return Splice { span, text };
        }
        let end = self.top.get("version").map_or(0, |version| version.span_in(self.text).end);
        let margin = self.margin_at(end);
        let member = self.style.member(name, &0.into(), margin);
        Splice { span: end..end, text: self.style.separator(margin) + member.trim_end_matches('0') + &text }
    }

    /// A top-level member other than the resources.
    pub fn member(&self, name: &str) -> Option<Node<'a>> {
        self.top.get(name)
    }

    /// The outputs, by name. Versions 1 to 3 keep the outputs of every module.
    pub fn outputs(&self) -> Members<'a> {
        Members(self.output_maps.iter().filter_map(|map| map.members()).flat_map(|map| map.0).collect())
    }
}

/// Whether a file with this start may be a state. Terraform writes the keys that are looked for first, and sorting
/// leaves `lineage` near the start.
pub fn starts_like_a_state(start: &[u8]) -> bool {
    let text = decode_damaged(start).to_ascii_lowercase();
    let has = |key: &str| text.contains(&format!("\"{key}\""));
    let others =
        ["version", "terraform_version", "serial", "modules"].into_iter().filter(|key| has(key)).count();
    text.trim_start().starts_with('{') && (has("lineage") || others >= 2)
}

/// The lineage in the text of a state. The text is not parsed, since a damaged or an encrypted state has a lineage too.
pub fn lineage_in(text: &str) -> Option<&str> {
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?i:lineage)"\s*:\s*"([^"]+)""#));
    Some(MEMBER.captures(text)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests;
