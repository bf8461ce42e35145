//! What says that the values of one instance are secrets, and which of them are traced to their copies.

use std::sync::Arc;

use foldhash::HashSet;
use serde_json::{Map, Value};

use super::names::{
    is_name_of_the_secret, is_rendered_input, names_of, secrecy_of_attribute, secrecy_of_element,
    secrecy_of_member,
};
use super::schema_marks::TypeMarks;
use super::secrecy::Secrecy;
use super::strings_in;
use super::texts::{is_ordinary, is_reference, looks_random};
use crate::json::{Path, Step, items, items_with_steps};
use crate::state::{Instance, Object};

/// The fewest digits of a number that counts as a secret by its name alone.
const SHORTEST_PIN: usize = 4;

/// What decides about the secrets of an instance, beside its values.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub type_name: &'a str,
    /// Whether its writer marks all that the provider's schema calls sensitive.
    pub has_schema_marks: bool,
}

impl<'a> From<Instance<'a>> for Subject<'a> {
    fn from(entry: Instance<'a>) -> Self {
        let has_schema_marks =
            entry.resource.has_schema_marks && entry.member("sensitive_attributes").is_some();
        Subject { type_name: &entry.resource.type_name, has_schema_marks }
    }
}

impl Subject<'_> {
    /// The outputs of a state, which have no type and no schema.
    pub const OUTPUTS: Self = Subject { type_name: "", has_schema_marks: true };
}

/// The secrets that were found in instances.
#[derive(Default)]
pub(super) struct Collected {
    /// The values that are surely secret.
    pub values: HashSet<String>,
    /// The marked values that are ordinary words. Their copies are masked, but they make no address a secret.
    pub words: HashSet<String>,
    /// The other values that a schema calls sensitive, which are traced only within their own instance.
    pub own: HashSet<String>,
    /// The keys of the marked maps.
    pub keys: HashSet<String>,
    /// An entry lacks the marks that its writer would have given it, so another program has stamped the state.
    pub lacks_marks: bool,
}

impl Collected {
    fn add_keys(&mut self, value: &Value) {
        self.keys.extend(value.as_object().into_iter().flat_map(Map::keys).cloned());
        items(value).for_each(|item| self.add_keys(item));
    }
}

/// The sources of secrecy of one instance.
pub(super) struct Sources<'a> {
    pub subject: Subject<'a>,
    pub real: &'a Object,
    marks: HashSet<Path>,
    pub schema: Arc<TypeMarks>,
}

impl<'a> Sources<'a> {
    pub fn new(subject: Subject<'a>, real: &'a Object, tainted: &[Path]) -> Self {
        let marks = real.sensitive_paths().iter().chain(tainted).map(without_wrappers).collect();
        Sources { subject, real, marks, schema: TypeMarks::of(subject.type_name) }
    }

    pub fn secrecy(&self, path: &Path) -> Secrecy {
        let prefixes = (0..=path.0.len()).map(|length| Path(path.0[..length].to_vec()));
        let steps = prefixes.map(|prefix| self.step_secrecy(&prefix, self.real.get(&prefix.parent())));
        steps.max().unwrap_or(Secrecy::Open)
    }

    /// The secrecy that the last step of `path` adds. `holder` is the value that holds that step.
    pub fn step_secrecy(&self, path: &Path, holder: Option<&Value>) -> Secrecy {
        // Newer writers copy the schema's marks into the state, where they say no more than in the schema.
        if matches!(path.0.last(), Some(Step::Key(_))) && self.schema.is_sensitive(path) {
            return Secrecy::InSchema;
        }
        if !self.marks.is_empty() && self.marks.contains(&without_wrappers(path)) {
            return Secrecy::Marked;
        }
        let type_name = self.subject.type_name;
        match &path.0[..] {
            [] => Secrecy::Open,
            [.., Step::Index(index)] => secrecy_of_element(*index, holder),
            [.., Step::Key(key)] if key == "index_key" && path.in_fields().is_some() => Secrecy::Open,
            // The schema would say so if this were the locking kind of key.
            [Step::Key(key)] | [.., Step::Index(_), Step::Key(key)]
                if key == "key"
                    && self.schema.is_known
                    && !type_name.ends_with("key")
                    && !self.is_map(&path.parent(), holder) =>
            {
                Secrecy::Open
            }
            [Step::Key(key)] => {
                secrecy_of_member(key, holder).max(secrecy_of_attribute(type_name, key, holder))
            }
            [Step::Key(first), .., Step::Key(key)] if is_rendered_input(type_name, first, key) => {
                Secrecy::Likely
            }
            [.., Step::Key(key)] => secrecy_of_member(key, holder),
        }
    }

    /// Whether the keys of the object at `path` are data. In a list, an object is usually a block, whose keys are not.
    pub fn is_map(&self, path: &Path, object: Option<&Value>) -> bool {
        let is_attribute_name =
            |key: &String| key.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        match path.0.last() {
            Some(Step::Index(_)) => {
                object.and_then(Value::as_object).is_some_and(|map| !map.keys().all(is_attribute_name))
                    || self.real.dynamic_around(path).is_some()
            }
            last => last.is_some(),
        }
    }

    /// Adds the values of the instance that are traced to their copies.
    pub fn collect(&self, found: &mut Collected) {
        let (mut path, attributes) = (Path::default(), &self.real.attributes);
        let secrecy = self.secrecy(&path);
        self.collect_in(&mut path, attributes, (secrecy, false), found);
        let is_unmarked = |(name, value): (&String, &Value)| {
            value.as_str().is_some_and(|text| !text.is_empty())
                && self.schema.is_sensitive(&Path::key(name))
                && self.is_the_secret(&Path::key(name), None)
        };
        found.lacks_marks |= self.subject.has_schema_marks
            && self.marks.is_empty()
            && attributes.as_object().is_some_and(|attributes| attributes.iter().any(is_unmarked));
    }

    /// Whether the last step of `path` is named as the secret itself.
    fn is_the_secret(&self, path: &Path, holder: Option<&Value>) -> bool {
        let Some(Step::Key(key)) = path.0.last() else { return false };
        let is_payload = path.0.len() == 1
            && (secrecy_of_attribute(self.subject.type_name, key, holder) == Secrecy::Named
                || holder.is_some_and(|holder| holder["type"] == "SecureString"));
        is_payload || names_of(key, holder).any(is_name_of_the_secret)
    }

    fn collect_in(
        &self,
        path: &mut Path,
        value: &Value,
        (secrecy, is_named): (Secrecy, bool),
        found: &mut Collected,
    ) {
        if secrecy == Secrecy::Marked && value.is_object() && self.is_map(path, Some(value)) {
            found.add_keys(value);
        }
        for (step, item) in items_with_steps(value) {
            let is_element = matches!(step, Step::Index(_));
            path.0.push(step);
            let secrecy = secrecy.max(self.step_secrecy(path, Some(value)));
            let is_named = if is_element {
                is_named
            } else {
                secrecy >= Secrecy::Named && self.is_the_secret(path, Some(value))
            };
            self.collect_in(path, item, (secrecy, is_named), found);
            path.0.pop();
        }
        let text = match value {
            // Under a name such as `token_validity`, a small number is a setting, which many others equal.
            Value::Number(number) if secrecy < Secrecy::InSchema && number.as_str().len() < SHORTEST_PIN => {
                return;
            }
            Value::Number(number) => number.as_str(),
            Value::String(text) => text,
            _ => return,
        };
        let set = match secrecy {
            Secrecy::Open | Secrecy::Unknown => return,
            Secrecy::Likely if looks_random(text) && self.subject.type_name != "random_id" => {
                &mut found.values
            }
            Secrecy::Likely => return,
            _ if !is_ordinary(text) || (is_named && !is_reference(text)) => &mut found.values,
            Secrecy::Marked => &mut found.words,
            Secrecy::InSchema => &mut found.own,
            Secrecy::Named => return,
        };
        set.insert(text.into());
    }

    /// The values that a `terraform_data` has in its `output`, and no longer in its `input`. Terraform marks only the
    /// input, so nothing tells any more which of them are secret.
    pub fn outdated_copies(&self) -> Vec<String> {
        if self.subject.type_name != "terraform_data" {
            return Vec::new();
        }
        let attributes = &self.real.attributes;
        let inputs = HashSet::from_iter(strings_in(&attributes["input"]));
        strings_in(&attributes["output"]).into_iter().filter(|copy| !inputs.contains(copy)).collect()
    }
}

/// The path without the `value` steps of dynamic values. Marks skip those, and must match even an unrecognised one.
fn without_wrappers(path: &Path) -> Path {
    let is_wrapper =
        |depth: usize, step: &Step| depth > 0 && depth + 1 < path.0.len() && *step == "value".into();
    let kept = path.0.iter().enumerate().filter(|(depth, step)| !is_wrapper(*depth, step));
    Path(kept.map(|(_, step)| step.clone()).collect())
}
