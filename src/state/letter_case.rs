//! Field names in another letter case, such as `"Instances"`, which Terraform reads like the usual ones.
//!
//! Such a state is parsed from a copy in which those names are in lower case. The copy has the same length, so a splice
//! fits both texts, and nothing else has to know.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::{StateError, field_types};
use crate::base::quoted;
use crate::json::{Cursor, Lines, Members, Node};

/// The largest state that is copied, in MiB. A copy stays in memory until the run ends.
const LARGEST: usize = 32;

/// Whether a name could be another spelling of a field's. Terraform also takes two letters beyond ASCII for `k` and `s`.
pub fn is_unusual(name: &str) -> bool {
    name.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii())
}

pub fn has_unusual_name(members: &Members) -> bool {
    members.0.iter().any(|member| is_unusual(&member.name()))
}

/// Whether a member of an instance, or a step of its marks, has an unusual name.
pub fn has_unusual_field(members: &Members) -> bool {
    let marks = members.get("sensitive_attributes").filter(|marks| marks.text() != "[]");
    let is_suspect = |key: &str| is_unusual(key) || key.contains('\\');
    has_unusual_name(members) || marks.is_some_and(|marks| marks.keys().into_iter().any(is_suspect))
}

/// The kinds of object in a state.
#[derive(Clone, Copy)]
enum Kind {
    State,
    Outputs,
    Output,
    Resource,
    Instance,
    MarkStep,
    LegacyModule,
    LegacyResources,
    LegacyResource,
    LegacyInstance,
}

impl Kind {
    /// Whether this kind of object has a field of this name. The keys of a map are not fields.
    fn has_field(self, name: &str) -> bool {
        let fields: &[&str] = match self {
            Kind::State => &[
                "version",
                "terraform_version",
                "serial",
                "lineage",
                "outputs",
                "resources",
                "check_results",
                "modules",
            ],
            Kind::Output => &["value", "type", "sensitive"],
            Kind::Resource => &["module", "mode", "type", "name", "each", "provider", "instances"],
            Kind::Instance => return field_types::field(name, false).is_some(),
            Kind::MarkStep => &["type", "value"],
            Kind::LegacyModule => &["path", "outputs", "resources", "depends_on"],
            Kind::LegacyResource => &["type", "depends_on", "primary", "deposed", "provider"],
            Kind::LegacyInstance => return field_types::field(name, true).is_some(),
            Kind::Outputs | Kind::LegacyResources => &[],
        };
        fields.contains(&name)
    }

    /// The kind of the objects in one of its members, and how many lists lie between.
    fn within(self, name: &str) -> Option<(Kind, usize)> {
        Some(match (self, name) {
            (Kind::State | Kind::LegacyModule, "outputs") => (Kind::Outputs, 0),
            (Kind::Outputs, _) => (Kind::Output, 0),
            (Kind::State, "resources") => (Kind::Resource, 1),
            (Kind::Resource, "instances") => (Kind::Instance, 1),
            (Kind::Instance, "sensitive_attributes") => (Kind::MarkStep, 2),
            (Kind::State, "modules") => (Kind::LegacyModule, 1),
            (Kind::LegacyModule, "resources") => (Kind::LegacyResources, 0),
            (Kind::LegacyResources, _) => (Kind::LegacyResource, 0),
            (Kind::LegacyResource, "primary") => (Kind::LegacyInstance, 0),
            (Kind::LegacyResource, "deposed") => (Kind::LegacyInstance, 1),
            _ => return None,
        })
    }
}

/// One pass over a state, which lowers the names of its fields.
struct Lowering<'a> {
    text: &'a str,
    /// The lowered text, made for the first name that needs it.
    copy: Option<String>,
    refusal: Option<StateError>,
}

impl<'a> Lowering<'a> {
    /// Passes one value. `None` if the pass must stop.
    fn value(&mut self, cursor: &mut Cursor<'a>, kind: Kind, lists: usize) -> Option<()> {
        match (self.text.as_bytes().get(cursor.at)?, lists) {
            (b'[', 1..) => cursor.items(*b"[]", |cursor| self.value(cursor, kind, lists - 1)),
            (b'{', 0) => self.object(cursor, kind),
            _ => cursor.node().map(drop),
        }
    }

    fn object(&mut self, cursor: &mut Cursor<'a>, kind: Kind) -> Option<()> {
        // Each field so far, and whether its name is unusual.
        let mut seen: Vec<(String, bool)> = Vec::new();
        cursor.each_member(|key, name, cursor| {
            let lower = name.replace('\u{17f}', "s").replace('\u{212a}', "k").to_ascii_lowercase();
            if kind.has_field(&lower) {
                match seen.iter().find(|(field, _)| *field == lower) {
                    Some((_, was_unusual)) if *was_unusual || lower != name => {
                        let problem =
                            "its object has that field twice, and Terraform mixes the two. Delete one";
                        return self.refuse(key, problem);
                    }
                    Some(_) => {}
                    None => seen.push((lower.clone(), lower != name)),
                }
                if lower != name {
                    self.respell(key, &lower)?;
                }
            }
            match kind.within(&lower) {
                Some((kind, lists)) => self.value(cursor, kind, lists),
                None => cursor.node().map(drop),
            }
        })
    }

    fn respell(&mut self, key: Node, lower: &str) -> Option<()> {
        let span = key.span_in(self.text);
        if span.len() != lower.len() + 2 {
            return self
                .refuse(key, &format!("it has an escape or a letter beyond ASCII. Write it as \"{lower}\""));
        }
        if self.text.len() > LARGEST << 20 {
            let problem = format!("in a state of more than {LARGEST} MiB, it must be written as \"{lower}\"");
            return self.refuse(key, &problem);
        }
        let copy = self.copy.get_or_insert_with(|| self.text.to_owned());
        copy[span].make_ascii_lowercase();
        Some(())
    }

    fn refuse(&mut self, key: Node, problem: &str) -> Option<()> {
        let (name, line) = (key.string()?, Lines::new(self.text).of(key.span_in(self.text).start));
        self.refusal =
            Some(StateError::LetterCase(format!("{} at line {line}, and {problem}", quoted(&name))));
        None
    }
}

/// The text with the names of its fields in lower case. `None` if they are so already, or if it is not a JSON object.
pub fn in_lower_case(text: &str) -> Result<Option<&'static str>, StateError> {
    /// A parsed state only borrows its text, so the copies are kept here. A run parses the same text several times.
    static COPIES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut lowering = Lowering { text, copy: None, refusal: None };
    let passed = lowering.object(&mut Cursor { text, at: 0 }, Kind::State);
    if let Some(refusal) = lowering.refusal {
        return Err(refusal);
    }
    let Some(copy) = passed.and(lowering.copy) else { return Ok(None) };
    let mut copies = COPIES.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = copies.get(copy.as_str()).copied().unwrap_or_else(|| copy.leak());
    copies.insert(kept);
    Ok(Some(kept))
}
