//! Finding the secrets of a whole state, while decoding as little of it as possible.
//!
//! The [`Redactor`] says what is secret. The search only spares it the instances and attributes that cannot be secret.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::heuristics::{is_payload, is_rendered_input, is_secret_name};
use super::known_secrets::SHORTEST_TRACEABLE;
use super::redactor::Collected;
use super::schema_marks::TypeMarks;
use super::{KnownSecrets, Redactor, strings_in};
use crate::base::by_halves;
use crate::json::Node;
use crate::state::{Instance, Object, Resource, State};

impl KnownSecrets {
    /// All secrets of a state: those of its outputs, and those of every instance.
    ///
    /// The first call for a state searches it, so leave this until there is something to show.
    pub fn of(state: &State) -> Self {
        state.remembered(|| {
            let (mut values, mut keys) = (in_outputs(state), HashSet::default());
            for part in in_instances(state) {
                values.extend(part.values);
                // A short key is told from chance only beside its map.
                keys.extend(part.keys.into_iter().filter(|key| key.len() >= SHORTEST_TRACEABLE));
            }
            KnownSecrets::default().with(values).with_map_keys(keys)
        })
    }

    /// These secrets and all secrets of a state.
    pub fn with_all_of(&self, state: &State) -> Self {
        self.and(&KnownSecrets::of(state))
    }
}

/// The values of the outputs that are marked as sensitive, or named like a secret.
fn in_outputs(state: &State) -> Vec<String> {
    let mut found = Vec::new();
    for output in state.outputs().0 {
        let Some(fields) = output.value.members() else { continue };
        let is_marked = fields.get("sensitive").is_some_and(|flag| flag.text() == "true");
        if (is_marked || is_secret_name(&output.name()))
            && let Some(Ok(value)) = fields.get("value").map(Node::decode::<Value>)
        {
            found.extend(strings_in(&value));
        }
    }
    found
}

/// The secrets of all instances, in one part for each thread.
fn in_instances(state: &State) -> Vec<Collected> {
    by_halves(&state.resources, |resources| {
        let (mut found, mut screening) = (Collected::default(), Screening::default());
        for instance in resources.iter().flat_map(Resource::instances) {
            if let Some(object) = screening.parts_with_secrets(instance) {
                Redactor::collect_secrets(&instance.resource.type_name, &object, &mut found);
            }
        }
        vec![found]
    })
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
        // A `name` or a `key` may be the label of a `value` beside them.
        Object::read_marked_and(instance, is_wanted, &["name", "key"]).ok()?
    }

    fn has_suspicious_shape(&mut self, kind: &'s str, key_hash: u64, attributes: Node<'s>) -> bool {
        if let Some(known) = self.by_keys.get(&(kind, key_hash)) {
            return *known;
        }
        let is_suspicious = is_payload(kind, "value")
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
        let is_suspicious = key == "value" || key.contains('\\') || is_secret_name(key);
        if !is_suspicious {
            self.harmless_keys.insert(key);
        }
        is_suspicious
    }
}
