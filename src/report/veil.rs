//! Redaction: the only way from a value in a state to a value in a report.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::known_secrets::{KnownSecrets, SHORTEST_TRACEABLE};
use super::secrets::{is_payload, is_secret_name, looks_secret, strings_in};
use crate::json::{Path, Step};
use crate::state::{Object, fields};

pub const MASK: &str = "(sensitive value)";
/// For a value that is not known to be secret, and not known to be safe either.
pub const HIDDEN: &str = "(value hidden)";

/// In bytes. Nobody reads a longer text, and comparing two takes many times their size.
const LONGEST_SHOWN: usize = 1 << 20;

/// Its values are private, so that only this module can put one in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Set if it is made elsewhere than in the finding's own instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    pub path: String,
    pub action: ChangeAction,
    before: Value,
    after: Value,
    pub sensitive: bool,
    /// The new value waits for an input, or for evidence.
    pub pending: bool,
    #[serde(skip)]
    waits_for_evidence: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeAction {
    Set,
    Add,
    Remove,
    Rekey,
}

impl Change {
    pub fn before(&self) -> &Value {
        &self.before
    }

    pub fn after(&self) -> &Value {
        &self.after
    }

    fn new(path: impl ToString, action: ChangeAction, before: Value, after: Value) -> Self {
        let sensitive =
            [&before, &after].into_iter().flat_map(strings_in).any(|text| text == MASK || text == HIDDEN);
        Change {
            address: None,
            path: path.to_string(),
            action,
            before,
            after,
            sensitive,
            pending: false,
            waits_for_evidence: false,
        }
    }

    /// `from` and `to` are flat keys, not values.
    pub fn rekey(path: &Path, from: String, to: String) -> Self {
        Change::new(path, ChangeAction::Rekey, from.into(), to.into())
    }

    /// A change of a type, a provider or an address, which are not values either. With no `after`, it is a removal.
    pub fn of_structure(
        address: impl ToString,
        path: impl ToString,
        before: &str,
        after: Option<&str>,
    ) -> Self {
        let action = if after.is_some() { ChangeAction::Set } else { ChangeAction::Remove };
        Change {
            address: Some(address.to_string()),
            ..Change::new(path, action, before.into(), after.into())
        }
    }

    pub fn in_own_instance(self) -> Self {
        Change { address: None, ..self }
    }

    pub fn without_values(self) -> Self {
        Change::new(self.path, self.action, cover(&self.before, HIDDEN), cover(&self.after, HIDDEN))
    }

    /// The same, with the new value yet to come.
    pub fn awaited(self) -> Self {
        Change { action: ChangeAction::Set, pending: true, ..self }
    }

    /// The same, for a new value that no input can supply.
    pub fn for_lack_of_evidence(self) -> Self {
        Change { waits_for_evidence: true, ..self }
    }

    /// What stands in place of a pending value.
    pub fn placeholder(&self) -> &'static str {
        if self.waits_for_evidence { "(not known)" } else { "(needs an input)" }
    }

    /// The path, after the address if it has its own.
    pub fn place(&self) -> String {
        self.address.as_ref().map_or(self.path.clone(), |address| format!("{address}: {}", self.path))
    }

    /// The change that undoes this one.
    pub fn reversed(self) -> Self {
        let action = if self.action == ChangeAction::Remove { ChangeAction::Add } else { self.action };
        Change { action, before: self.after, after: self.before, ..self }
    }

    /// Says that a value changes, and shows no more of it than whether it is empty.
    pub fn hidden(path: impl ToString, before: Option<&Value>, after: Option<&Value>) -> Self {
        let action = if after.is_some() { ChangeAction::Set } else { ChangeAction::Remove };
        let hide = |value: Option<&Value>| cover(value.unwrap_or(&Value::Null), HIDDEN);
        Change::new(path, action, hide(before), hide(after))
    }
}

fn cover(value: &Value, mask: &str) -> Value {
    let is_empty = match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        other => other.is_null(),
    };
    if is_empty { value.clone() } else { mask.into() }
}

/// How sure we are that what lies at and below a path is secret.
#[derive(Clone, Copy, PartialEq, PartialOrd, Ord, Eq)]
enum Secrecy {
    Open,
    Named,
    Marked,
}

/// The sensitive paths within a value that is to stand at a path.
type Marker<'a> = Box<dyn Fn(&Path, &Value) -> Vec<Path> + 'a>;

/// One instance, redacted.
pub struct Veil<'a> {
    marker: Option<Marker<'a>>,
    resource_type: &'a str,
    real: &'a Object,
    marks: HashSet<Path>,
    known: KnownSecrets,
    /// The keys of the marked maps.
    marked_keys: HashSet<String>,
    redacted: Value,
}

/// What a pass over an instance has masked.
#[derive(Default)]
struct Found {
    values: Vec<String>,
    keys: HashSet<String>,
}

impl Found {
    fn add_keys(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_keys(item)),
            Value::Object(map) => {
                self.keys.extend(map.keys().cloned());
                map.values().for_each(|item| self.add_keys(item));
            }
            _ => {}
        }
    }
}

impl<'a> Veil<'a> {
    pub fn new(resource_type: &'a str, object: &'a Object, tainted: &[Path], known: KnownSecrets) -> Self {
        // The first pass finds this instance's secrets, and the second their copies.
        let (mut veil, found) = Veil::first_pass(resource_type, object, tainted);
        (veil.known, veil.marked_keys) = (known.with(found.values), found.keys);
        veil.redacted = veil.conceal(&Path::default(), &object.attributes);
        veil
    }

    fn first_pass(resource_type: &'a str, real: &'a Object, tainted: &[Path]) -> (Self, Found) {
        let marks = real.sensitive_paths().iter().chain(tainted).map(without_wrappers).collect();
        let (known, marked_keys, mut found) = Default::default();
        let veil =
            Veil { marker: None, resource_type, real, marks, known, marked_keys, redacted: Value::Null };
        veil.redact(&Path::default(), &real.attributes, veil.secrecy(&Path::default()), &mut found);
        (veil, found)
    }

    /// The values of an instance that are secret by their marks or their names.
    pub(super) fn secrets_in(resource_type: &'a str, object: &'a Object) -> Vec<String> {
        Veil::first_pass(resource_type, object, &[]).1.values
    }

    fn is_marked_key(&self, text: &str) -> bool {
        text.len() >= SHORTEST_TRACEABLE && self.marked_keys.contains(text)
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
            || (!map.is_empty() && map.keys().all(|key| self.marked_keys.contains(key)))
    }

    pub fn marking_new_values(self, marker: Marker<'a>) -> Self {
        Veil { marker: Some(marker), ..self }
    }

    /// A value from elsewhere than the state, masked as it would be at `path`.
    pub fn conceal(&self, path: &Path, value: &Value) -> Value {
        self.redact(path, value, self.secrecy(path), &mut Found::default())
    }

    /// The attributes in their real shape, with each secret scalar masked.
    pub fn attributes(&self) -> &Value {
        &self.redacted
    }

    /// With those of this instance.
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
                    && !holder.get(&self.redacted).is_some_and(Value::is_object)
            };
            if is_map_key && (self.secrecy(&holder) == Secrecy::Marked || is_masked_map()) {
                MASK.into()
            } else {
                step.clone()
            }
        };
        Path(path.0.iter().enumerate().map(shown).collect())
    }

    /// `is_tainted` says that `new` was computed from a secret.
    pub fn change(&self, path: &Path, new: &Value, is_tainted: bool) -> Change {
        let old = self.real.get(path).unwrap_or(&Value::Null);
        let before = self.show(path, old);
        let is_marked = |mark: &Path| {
            Path(mark.0[path.0.len()..].to_vec()).get(new).is_some_and(|secret| !secret.is_null())
        };
        let is_tainted =
            is_tainted || self.marker.as_ref().is_some_and(|marks| marks(path, new).iter().any(is_marked));
        // What replaces a secret is likely one too, and so is what a secret replaces.
        let after = if is_tainted || before != *old { cover(new, MASK) } else { self.show(path, new) };
        let before = if after == MASK { cover(old, MASK) } else { before };
        Change::new(self.path(path), ChangeAction::Set, before, after)
    }

    pub fn removal(&self, path: &Path) -> Change {
        let before = self.show(path, self.real.get(path).unwrap_or(&Value::Null));
        Change::new(self.path(path), ChangeAction::Remove, before, Value::Null)
    }

    /// The input to come may be a secret, so the old value is treated as one.
    pub fn pending(&self, path: &Path) -> Change {
        let before = cover(self.real.get(path).unwrap_or(&Value::Null), MASK);
        Change { pending: true, ..Change::new(self.path(path), ChangeAction::Set, before, Value::Null) }
    }

    fn show(&self, path: &Path, value: &Value) -> Value {
        if value.as_str().is_some_and(|text| text.len() > LONGEST_SHOWN) {
            return HIDDEN.into();
        }
        let secrecy = self.secrecy(path);
        collapse(value, self.redact(path, value, secrecy, &mut Found::default()), secrecy)
    }

    fn secrecy(&self, path: &Path) -> Secrecy {
        let prefixes = (0..=path.0.len()).map(|length| Path(path.0[..length].to_vec()));
        prefixes
            .map(|prefix| self.own_secrecy(&prefix, self.real.get(&prefix.parent())))
            .max()
            .unwrap_or(Secrecy::Open)
    }

    /// What the last step of `path` adds. `block` is the value that holds it.
    fn own_secrecy(&self, path: &Path, block: Option<&Value>) -> Secrecy {
        if !self.marks.is_empty() && self.marks.contains(&without_wrappers(path)) {
            return Secrecy::Marked;
        }
        let Some(Step::Key(key)) = path.0.last() else { return Secrecy::Open };
        // As in `env { name = "DB_PASSWORD", value = "…" }`.
        let label = |field| block.and_then(|block| block.get(field)?.as_str());
        let is_labelled = key == "value" && ["name", "key"].into_iter().filter_map(label).any(is_secret_name);
        // In such a pair, `key` is the label and not a secret key.
        let is_label = key == "key" && block.is_some_and(|block| block.get("value").is_some());
        let is_named =
            (is_secret_name(key) && !is_label) || (path.0.len() == 1 && is_payload(self.resource_type, key));
        if is_labelled || is_named { Secrecy::Named } else { Secrecy::Open }
    }

    /// Masks the secret scalars in `value`, and adds them to `found`.
    fn redact(&self, path: &Path, value: &Value, secrecy: Secrecy, found: &mut Found) -> Value {
        let mut child = |step: Step, item| {
            let path = path.child(step);
            self.redact(&path, item, secrecy.max(self.own_secrecy(&path, Some(value))), found)
        };
        match value {
            // The keys of a marked map are secret too.
            Value::Object(_) if secrecy == Secrecy::Marked && self.is_map(path, Some(value)) => {
                found.values.extend(strings_in(value));
                found.add_keys(value);
                cover(value, MASK)
            }
            Value::Object(map) if self.is_map(path, Some(value)) && self.has_secret_keys(map) => {
                // Its values are still searched for secrets.
                map.iter().for_each(|(key, item)| _ = child(key.as_str().into(), item));
                MASK.into()
            }
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| child(index.into(), item)).collect()
            }
            Value::Object(map) => {
                map.iter().map(|(key, item)| (key.clone(), child(key.as_str().into(), item))).collect()
            }
            Value::Bool(_) if secrecy < Secrecy::Marked => value.clone(),
            _ if secrecy > Secrecy::Open => {
                found.values.extend(strings_in(value));
                cover(value, MASK)
            }
            // Only the provider knows what these are.
            Value::String(_) if fields::is_private(path) => cover(value, MASK),
            Value::String(text)
                if looks_secret(text) || self.known.occur_in(text) || self.is_marked_key(text) =>
            {
                MASK.into()
            }
            Value::Number(number) if self.known.occur_in(number.as_str()) => MASK.into(),
            _ => value.clone(),
        }
    }
}

/// A secret collection is masked as a whole, keys and all.
fn collapse(real: &Value, redacted: Value, secrecy: Secrecy) -> Value {
    if secrecy > Secrecy::Open && !real.is_boolean() { cover(real, MASK) } else { redacted }
}

/// Marks skip the wrapper of a dynamic value. Should one go unrecognised, they must still match.
fn without_wrappers(path: &Path) -> Path {
    let last = path.0.len().saturating_sub(1);
    let is_wrapper = |depth: usize, step: &Step| depth > 0 && depth < last && *step == Step::from("value");
    Path(
        path.0
            .iter()
            .enumerate()
            .filter(|(depth, step)| !is_wrapper(*depth, step))
            .map(|(_, step)| step.clone())
            .collect(),
    )
}
