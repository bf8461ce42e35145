//! Finding the secrets of a whole state, while decoding as little of it as possible.
//!
//! [`Sources`] says what is secret. The search only spares it the instances and attributes that cannot be secret.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::known_secrets::SHORTEST_TRACEABLE;
use super::names::{is_rendered_input, secrecy_of_attribute};
use super::schema_marks::TypeMarks;
use super::secrecy::Secrecy;
use super::sources::{Collected, Sources};
use super::{KnownSecrets, Subject, is_secret_name};
use crate::base::by_halves;
use crate::json::{Node, Path};
use crate::state::{Instance, Object, Resource, State};

impl KnownSecrets {
    /// All secrets of a state: those of its outputs, and those of every instance.
    ///
    /// The first call for a state searches it, so leave this until there is something to show.
    pub fn of(state: &State) -> Self {
        state.remembered(|| {
            let mut all = Collected::default();
            if let Some((outputs, marks)) = outputs_of(state) {
                Sources::new(Subject::OUTPUTS, &outputs, &marks).collect(&mut all);
            }
            // The keys of a sensitive output are mostly the names of its parts, such as `address`.
            all.keys.clear();
            for part in in_instances(state) {
                all.values.extend(part.values);
                all.words.extend(part.words);
                // A short key is told from chance only beside its map.
                all.keys.extend(part.keys.into_iter().filter(|key| key.len() >= SHORTEST_TRACEABLE));
                all.lacks_marks |= part.lacks_marks;
            }
            KnownSecrets::default().with_found(all)
        })
    }

    /// These secrets and all secrets of a state.
    pub fn with_all_of(&self, state: &State) -> Self {
        self.and(&KnownSecrets::of(state))
    }
}

/// The outputs of a state as the attributes of one object, and the paths of those that are sensitive.
pub(super) fn outputs_of(state: &State) -> Option<(Object, Vec<Path>)> {
    let (mut values, mut marks) = (serde_json::Map::new(), Vec::new());
    for output in state.outputs().0 {
        let fields = output.value.members();
        let field = |name| fields.as_ref().and_then(|fields| fields.get(name));
        if field("sensitive").is_some_and(|flag| flag.text() == "true") {
            marks.push(Path::key(&output.name()));
        }
        // In version 1, an output is its bare value.
        let value = if fields.is_some() { field("value") } else { Some(output.value) };
        values.insert(output.name().into(), value.and_then(|value| value.decode::<Value>().ok()).into());
    }
    Some((Object::with_attributes(values.into()).ok()?, marks))
}

/// The secrets of all instances, in one part for each thread.
fn in_instances(state: &State) -> Vec<Collected> {
    by_halves(&state.resources, |resources| {
        let (mut found, mut screening) = (Collected::default(), Screening::default());
        for instance in resources.iter().flat_map(Resource::instances) {
            if let Some(object) = screening.parts_with_secrets(instance) {
                Sources::new(instance.into(), &object, &[]).collect(&mut found);
            }
        }
        vec![found]
    })
}

fn is_payload(resource_type: &str, attribute: &str) -> bool {
    secrecy_of_attribute(resource_type, attribute, None) > Secrecy::Unknown
}

/// A test of what is worth decoding, which remembers its answers.
#[derive(Default)]
struct Screening<'s> {
    /// Whether an instance without marks may have a secret, by its type and the hash of its keys.
    by_keys: HashMap<(&'s str, u64), bool>,
    /// Whether an attribute may be a secret whatever is in it, by its type and its name.
    by_attribute: HashMap<(&'s str, &'s str), bool>,
    harmless_keys: HashSet<&'s str>,
}

impl<'s> Screening<'s> {
    /// The instance with at least the attributes that have a secret. `None` if it has none, or cannot be decoded.
    fn parts_with_secrets(&mut self, instance: Instance<'s>) -> Option<Object> {
        let (kind, attributes) = (&*instance.resource.type_name, instance.member("attributes"));
        let (Some(attributes), false) = (attributes, instance.resource.is_legacy) else {
            return Object::read(instance).ok();
        };
        let has_marks = instance.member("sensitive_attributes").is_some_and(|marks| marks.text() != "[]");
        if !has_marks && !self.has_suspicious_shape(kind, instance.key_hash(), attributes) {
            return None;
        }
        let is_wanted = |name: &'s str, value: Node<'s>| {
            self.is_suspicious_attribute(kind, name)
                || self.has_suspicious_key(value)
                || is_rendered_input(kind, name, "values")
        };
        // A `name`, a `key` or a `type` may say what the `value` beside them is.
        Object::read_marked_and(instance, is_wanted, &["name", "key", "type"]).ok()?
    }

    fn has_suspicious_shape(&mut self, kind: &'s str, key_hash: u64, attributes: Node<'s>) -> bool {
        if let Some(known) = self.by_keys.get(&(kind, key_hash)) {
            return *known;
        }
        let is_suspicious = is_payload(kind, "result")
            || !TypeMarks::of(kind).attributes.is_empty()
            || self.has_suspicious_key(attributes);
        *self.by_keys.entry((kind, key_hash)).or_insert(is_suspicious)
    }

    fn is_suspicious_attribute(&mut self, kind: &'s str, name: &'s str) -> bool {
        if let Some(known) = self.by_attribute.get(&(kind, name)) {
            return *known;
        }
        let is_suspicious = self.is_suspicious_key(name)
            || is_payload(kind, name)
            || TypeMarks::of(kind).attributes.contains(name);
        *self.by_attribute.entry((kind, name)).or_insert(is_suspicious)
    }

    fn has_suspicious_key(&mut self, value: Node<'s>) -> bool {
        value.text().starts_with(['{', '['])
            && value.keys().into_iter().any(|key| self.is_suspicious_key(key))
    }

    /// Whether an undecoded key may hold a secret. A `value` may be labelled as one by its neighbour.
    fn is_suspicious_key(&mut self, key: &'s str) -> bool {
        if self.harmless_keys.contains(key) {
            return false;
        }
        let is_suspicious = ["value", "kind"].contains(&key) || key.contains('\\') || is_secret_name(key);
        if !is_suspicious {
            self.harmless_keys.insert(key);
        }
        is_suspicious
    }
}
