//! Redaction: the only way from a value in a state to a value in a report.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::{Map, Value};

use super::heuristics::{is_payload, is_rendered_input, outdated_copies};
use super::known_secrets::{KnownSecrets, SHORTEST_TRACEABLE};
use super::mask::{mask, mask_like};
use super::schema_marks::TypeMarks;
use super::{Change, ChangeAction, HIDDEN, MASK, is_secret_name, looks_secret, strings_in};
use crate::json::{Path, Step, items, items_with_steps};
use crate::state::{Object, fields};

/// The longest text that is shown, in bytes. Nobody reads a longer one, and comparing two takes many times their size.
const LONGEST_SHOWN: usize = 1 << 20;

/// The fewest digits of a number that counts as a secret by its name alone.
const SHORTEST_PIN: usize = 4;

/// How sure we are that the values at and below a path are secret.
#[derive(Clone, Copy, PartialEq, PartialOrd, Ord, Eq)]
enum Secrecy {
    Open,
    Named,
    Marked,
}

/// A function that gives the sensitive paths within a value that is to stand at a path.
type Marker<'a> = Box<dyn Fn(&Path, &Value) -> Vec<Path> + 'a>;

/// The view of one instance in which its secrets are masked.
pub struct Redactor<'a> {
    marker: Option<Marker<'a>>,
    resource_type: &'a str,
    real: &'a Object,
    marks: HashSet<Path>,
    schema_marks: Arc<TypeMarks>,
    known: KnownSecrets,
    redacted: OnceCell<Value>,
}

/// The secrets that were found in instances.
#[derive(Default)]
pub(super) struct Collected {
    pub values: HashSet<String>,
    /// The keys of the marked maps.
    pub keys: HashSet<String>,
}

impl Collected {
    fn add_keys(&mut self, value: &Value) {
        self.keys.extend(value.as_object().into_iter().flat_map(Map::keys).cloned());
        items(value).for_each(|item| self.add_keys(item));
    }
}

impl KnownSecrets {
    /// These secrets and the secrets in one version of the instance that is to be shown.
    pub fn with_those_in(&self, resource_type: &str, object: &Object) -> Self {
        Redactor::new(resource_type, object, &[], self.clone()).known_secrets().clone()
    }
}

impl<'a> Redactor<'a> {
    pub fn new(resource_type: &'a str, object: &'a Object, tainted: &[Path], known: KnownSecrets) -> Self {
        // The first pass finds this instance's secrets, and the second their copies.
        let mut collected = Collected::default();
        let redactor = Redactor::first_pass(resource_type, object, tainted, &mut collected);
        collected.values.extend(outdated_copies(resource_type, &object.attributes));
        let known = known.with_own(Vec::from_iter(collected.values)).with_map_keys(collected.keys);
        Redactor { known, ..redactor }
    }

    fn first_pass(resource_type: &'a str, real: &'a Object, tainted: &[Path], found: &mut Collected) -> Self {
        let redactor = Redactor {
            marker: None,
            resource_type,
            real,
            marks: real.sensitive_paths().iter().chain(tainted).map(without_wrappers).collect(),
            schema_marks: TypeMarks::of(resource_type),
            known: KnownSecrets::default(),
            redacted: OnceCell::new(),
        };
        redactor.collect(&mut Path::default(), &real.attributes, redactor.secrecy(&Path::default()), found);
        redactor
    }

    /// Adds the values of an instance that are secret by their marks or their names.
    pub(super) fn collect_secrets(resource_type: &'a str, object: &'a Object, found: &mut Collected) {
        Redactor::first_pass(resource_type, object, &[], found);
    }

    /// Adds the secrets in `value`, which stands at `path`.
    fn collect(&self, path: &mut Path, value: &Value, secrecy: Secrecy, found: &mut Collected) {
        if secrecy == Secrecy::Marked && value.is_object() && self.is_map(path, Some(value)) {
            found.values.extend(strings_in(value));
            return found.add_keys(value);
        }
        match value {
            Value::Array(_) | Value::Object(_) => {
                for (step, item) in items_with_steps(value) {
                    path.0.push(step);
                    let secrecy = secrecy.max(self.step_secrecy(path, Some(value)));
                    self.collect(path, item, secrecy, found);
                    path.0.pop();
                }
            }
            // Under a name such as `token_validity`, a small number is a setting, which many others equal.
            Value::Number(number) if secrecy < Secrecy::Marked && number.as_str().len() < SHORTEST_PIN => {}
            _ if secrecy > Secrecy::Open => found.values.extend(strings_in(value)),
            _ => {}
        }
    }

    fn is_marked_key(&self, text: &str) -> bool {
        text.len() >= SHORTEST_TRACEABLE && self.known.is_map_key(text)
    }

    /// Whether the keys of the object at `path` are data. In a list, an object is usually a block, whose keys are not.
    fn is_map(&self, path: &Path, object: Option<&Value>) -> bool {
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

    /// Whether a map has a secret as a key, or is a copy of a marked one.
    fn has_secret_keys(&self, map: &Map<String, Value>) -> bool {
        map.keys().any(|key| self.is_marked_key(key) || self.known.is_secret_key(key))
            || (!map.is_empty() && map.keys().all(|key| self.known.is_map_key(key)))
    }

    pub fn marking_new_values(self, marker: Marker<'a>) -> Self {
        Redactor { marker: Some(marker), ..self }
    }

    /// A value from elsewhere than the state, masked as it would be at `path`.
    pub fn redact(&self, path: &Path, value: &Value) -> Value {
        self.walk(path, value, self.secrecy(path))
    }

    /// The attributes in their real shape, with each secret scalar masked.
    pub fn attributes(&self) -> &Value {
        self.redacted.get_or_init(|| self.redact(&Path::default(), &self.real.attributes))
    }

    pub(super) fn real_attributes(&self) -> &Value {
        &self.real.attributes
    }

    /// The names of the attributes in which something is masked.
    pub fn secret_attributes(&self) -> Vec<&str> {
        let attributes = self.real.attributes.as_object().into_iter().flatten();
        let secret = attributes.filter(|(name, real)| self.attributes().get(name) != Some(real));
        secret.map(|(name, _)| name.as_str()).collect()
    }

    /// The known secrets, including this instance's.
    pub fn known_secrets(&self) -> &KnownSecrets {
        &self.known
    }

    /// A path as it may be shown: without the keys of a marked map, or of a copy of one.
    pub fn path(&self, path: &Path) -> Path {
        let shown = |(depth, step): (usize, &Step)| {
            let holder = Path(path.0[..depth].to_vec());
            let is_map_key = matches!(step, Step::Key(_)) && self.is_map(&holder, self.real.get(&holder));
            let is_masked_map = || {
                holder.get(&self.real.attributes).is_some_and(Value::is_object)
                    && !holder.get(self.attributes()).is_some_and(Value::is_object)
            };
            if is_map_key && (self.secrecy(&holder) == Secrecy::Marked || is_masked_map()) {
                MASK.into()
            } else {
                step.clone()
            }
        };
        Path(path.0.iter().enumerate().map(shown).collect())
    }

    /// The masked change of the value at `path`. `is_tainted` says that `new` was computed from a secret.
    pub fn change(&self, path: &Path, new: &Value, is_tainted: bool) -> Change {
        let old = self.real.get(path);
        self.change_from(path, old.unwrap_or(&Value::Null), new, is_tainted).of_absent_key(old.is_none())
    }

    /// The masked change from `old`, which need not be the stored value.
    pub fn change_from(&self, path: &Path, old: &Value, new: &Value, is_tainted: bool) -> Change {
        let before = self.show(path, old);
        let is_tainted = is_tainted || self.has_marked_part(path, new);
        // What replaces a secret is likely one too, and so is what a secret replaces.
        let after = if is_tainted || before != *old { mask(new, MASK) } else { self.show(path, new) };
        let before = if after == MASK { mask(old, MASK) } else { before };
        Change::new(self.path(path), ChangeAction::Set, before, after)
    }

    /// Whether a value that is to stand at `path` has a part that the marker calls sensitive, and that is not masked.
    fn has_marked_part(&self, path: &Path, value: &Value) -> bool {
        let is_open = |mark: &Path| {
            let part = Path(mark.0[path.0.len()..].to_vec()).get(value);
            part.is_some_and(|part| !part.is_null() && part != MASK)
        };
        self.marker.as_ref().is_some_and(|marks| marks(path, value).iter().any(is_open))
    }

    /// The masked change of a value that the user has edited with its masks in place. Unlike [`Redactor::change`], it
    /// shows the elements of a list that has secrets in it.
    pub fn change_in_editor(&self, path: &Path, new: &Value) -> Change {
        let old = self.real.get(path).unwrap_or(&Value::Null);
        let before = self.show(path, old);
        let (Value::Array(old), Value::Array(shown), Value::Array(after), Value::Array(new)) =
            (old, &before, self.show(path, new), new)
        else {
            return self.change(path, new, false);
        };
        let element = |(new, after): (&Value, Value)| match old.iter().position(|old| old == new) {
            Some(position) => shown[position].clone(),
            // A new element likely has its secrets where the others have theirs.
            None => shown.iter().fold(after, mask_like),
        };
        let after = new.iter().zip(after).map(element).collect();
        let after = if self.has_marked_part(path, &after) { MASK.into() } else { after };
        Change::new(self.path(path), ChangeAction::Set, before, after)
    }

    pub fn removal(&self, path: &Path) -> Change {
        let before = self.show(path, self.real.get(path).unwrap_or(&Value::Null));
        Change::new(self.path(path), ChangeAction::Remove, before, Value::Null)
    }

    /// A change that waits for an input. The input may be a secret, so the old value is treated as one.
    pub fn pending(&self, path: &Path) -> Change {
        let before = mask(self.real.get(path).unwrap_or(&Value::Null), MASK);
        Change::new(self.path(path), ChangeAction::Set, before, Value::Null).awaited()
    }

    fn show(&self, path: &Path, value: &Value) -> Value {
        if value.as_str().is_some_and(|text| text.len() > LONGEST_SHOWN) {
            return HIDDEN.into();
        }
        let secrecy = self.secrecy(path);
        collapse(value, self.walk(path, value, secrecy), secrecy)
    }

    /// The value at `path`, masked for being shown by itself.
    pub fn whole(&self, path: &Path, value: &Value) -> Value {
        // What lies below a masked map is not shown either.
        let is_below_mask = (0..path.0.len()).any(|length| {
            Path(path.0[..length].to_vec()).get(self.attributes()).is_some_and(|above| above == MASK)
        });
        let secrecy = if is_below_mask { Secrecy::Marked } else { self.secrecy(path) };
        collapse(value, self.walk(path, value, secrecy), secrecy)
    }

    fn secrecy(&self, path: &Path) -> Secrecy {
        let prefixes = (0..=path.0.len()).map(|length| Path(path.0[..length].to_vec()));
        let steps = prefixes.map(|prefix| self.step_secrecy(&prefix, self.real.get(&prefix.parent())));
        steps.max().unwrap_or(Secrecy::Open)
    }

    /// The secrecy that the last step of `path` adds. `block` is the value that holds that step.
    fn step_secrecy(&self, path: &Path, block: Option<&Value>) -> Secrecy {
        if !self.marks.is_empty() && self.marks.contains(&without_wrappers(path)) {
            return Secrecy::Marked;
        }
        let Some(Step::Key(key)) = path.0.last() else { return Secrecy::Open };
        if self.schema_marks.is_sensitive(path) {
            return Secrecy::Marked;
        }
        // As in `env { name = "DB_PASSWORD", value = "…" }`.
        let label = |field| block.and_then(|block| block.get(field)?.as_str());
        let is_labelled = key == "value" && ["name", "key"].into_iter().filter_map(label).any(is_secret_name);
        // In such a pair, `key` is the label and not a secret key. Nor is an instance's key one.
        let is_label = (key == "key" && block.is_some_and(|block| block.get("value").is_some()))
            || (key == "index_key" && path.in_fields().is_some());
        let is_named =
            (is_secret_name(key) && !is_label) || (path.0.len() == 1 && is_payload(self.resource_type, key));
        let is_rendered = matches!(&path.0[0], Step::Key(attribute) if is_rendered_input(self.resource_type, attribute, key));
        if is_labelled || is_named || is_rendered { Secrecy::Named } else { Secrecy::Open }
    }

    /// Masks the secret scalars in `value`.
    fn walk(&self, path: &Path, value: &Value, secrecy: Secrecy) -> Value {
        let child = |step: Step, item| {
            let path = path.child(step);
            self.walk(&path, item, secrecy.max(self.step_secrecy(&path, Some(value))))
        };
        match value {
            // The keys of a marked map are secret too.
            Value::Object(_) if secrecy == Secrecy::Marked && self.is_map(path, Some(value)) => {
                mask(value, MASK)
            }
            Value::Object(map) if self.is_map(path, Some(value)) && self.has_secret_keys(map) => MASK.into(),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| child(index.into(), item)).collect()
            }
            Value::Object(map) => {
                map.iter().map(|(key, item)| (key.clone(), child(key.as_str().into(), item))).collect()
            }
            Value::Bool(_) if secrecy < Secrecy::Marked => value.clone(),
            _ if secrecy > Secrecy::Open => mask(value, MASK),
            // Only the provider knows what the strings in `private` are.
            Value::String(_) if fields::is_private(path) => mask(value, MASK),
            Value::String(text)
                if looks_secret(text) || self.known.are_copied_in(text) || self.is_marked_key(text) =>
            {
                MASK.into()
            }
            Value::Number(number) if self.known.are_copied_in(number.as_str()) => MASK.into(),
            _ => value.clone(),
        }
    }
}

/// The redacted value, or one mask for the whole of a secret collection, keys and all.
fn collapse(real: &Value, redacted: Value, secrecy: Secrecy) -> Value {
    if secrecy > Secrecy::Open && !real.is_boolean() { mask(real, MASK) } else { redacted }
}

/// The path without the `value` steps of dynamic values. Marks skip those, and must match even an unrecognised one.
fn without_wrappers(path: &Path) -> Path {
    let is_wrapper =
        |depth: usize, step: &Step| depth > 0 && depth + 1 < path.0.len() && *step == "value".into();
    let kept = path.0.iter().enumerate().filter(|(depth, step)| !is_wrapper(*depth, step));
    Path(kept.map(|(_, step)| step.clone()).collect())
}
