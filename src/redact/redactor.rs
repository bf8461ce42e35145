//! Redaction: the only way from a value in a state to a value in a report.

use std::cell::OnceCell;

use serde_json::{Map, Value};

use super::documents::{LONGEST_TEXT, Verdict, judge};
use super::known_secrets::{KnownSecrets, SHORTEST_TRACEABLE};
use super::mask::{mask, mask_like};
use super::names::is_identifier;
use super::schema_marks::note_hidden_text;
use super::secrecy::Secrecy;
use super::sources::{Collected, Sources};
use super::{Change, ChangeAction, HIDDEN, MASK, Subject, is_document, strings_in};
use crate::json::{Path, Step, items, items_with_steps};
use crate::state::{Object, fields};

/// A function that gives the sensitive paths within a value that is to stand at a path.
type Marker<'a> = Box<dyn Fn(&Path, &Value) -> Vec<Path> + 'a>;

/// The view of one instance in which its secrets are masked.
pub struct Redactor<'a> {
    marker: Option<Marker<'a>>,
    sources: Sources<'a>,
    real: &'a Object,
    known: KnownSecrets,
    redacted: OnceCell<Value>,
    without_secrets: OnceCell<Value>,
}

/// What a view does with the texts about which nothing can tell.
#[derive(Clone, Copy, PartialEq)]
enum Unknowns {
    Hidden,
    Kept,
}

impl KnownSecrets {
    /// These secrets and the secrets in one version of the instance that is to be shown.
    pub fn with_those_in<'a>(&self, subject: impl Into<Subject<'a>>, object: &'a Object) -> Self {
        Redactor::new(subject, object, &[], self.clone()).known
    }
}

impl<'a> Redactor<'a> {
    pub fn new(
        subject: impl Into<Subject<'a>>,
        real: &'a Object,
        tainted: &[Path],
        known: KnownSecrets,
    ) -> Self {
        let (sources, mut found) = (Sources::new(subject.into(), real, tainted), Collected::default());
        sources.collect(&mut found);
        found.values.extend(sources.outdated_copies());
        let known = known.with_instance(found);
        Redactor {
            marker: None,
            sources,
            real,
            known,
            redacted: OnceCell::new(),
            without_secrets: OnceCell::new(),
        }
    }

    fn is_marked_key(&self, text: &str) -> bool {
        text.len() >= SHORTEST_TRACEABLE && self.known.is_map_key(text)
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
        self.walk(path, value, self.secrecy(path), Unknowns::Hidden)
    }

    /// The attributes in their real shape, with each secret scalar masked.
    pub fn attributes(&self) -> &Value {
        self.redacted.get_or_init(|| self.redact(&Path::default(), &self.real.attributes))
    }

    pub(super) fn real_attributes(&self) -> &Value {
        &self.real.attributes
    }

    /// The attributes with only their secrets masked. It is for decisions, and not for showing, since it keeps the texts
    /// about which nothing can tell.
    pub fn without_secrets(&self) -> &Value {
        let root = Path::default();
        self.without_secrets
            .get_or_init(|| self.walk(&root, &self.real.attributes, self.secrecy(&root), Unknowns::Kept))
    }

    /// The names of the attributes that have a secret in them.
    pub fn secret_attributes(&self) -> Vec<&str> {
        let attributes = self.real.attributes.as_object().into_iter().flatten();
        let secret = attributes.filter(|(name, real)| self.without_secrets().get(name) != Some(real));
        secret.map(|(name, _)| name.as_str()).collect()
    }

    /// The true paths of the secrets among the attributes. A map whose keys are secret counts as one.
    pub fn secret_paths(&self) -> Vec<Path> {
        fn collect(path: Path, real: &Value, masked: &Value, found: &mut Vec<Path>) {
            if real != masked && !masked.is_array() && !masked.is_object() {
                return found.push(path);
            }
            for ((step, real), masked) in items_with_steps(real).zip(items(masked)) {
                collect(path.child(step), real, masked, found);
            }
        }
        let mut found = Vec::new();
        collect(Path::default(), &self.real.attributes, self.without_secrets(), &mut found);
        found
    }

    /// The known secrets, including this instance's.
    pub fn known_secrets(&self) -> &KnownSecrets {
        &self.known
    }

    /// A path as it may be shown: without the keys of a marked map, or of a copy of one.
    pub fn path(&self, path: &Path) -> Path {
        let shown = |(depth, step): (usize, &Step)| {
            let holder = Path(path.0[..depth].to_vec());
            let is_map_key =
                matches!(step, Step::Key(_)) && self.sources.is_map(&holder, self.real.get(&holder));
            let is_masked_map = || {
                holder.get(&self.real.attributes).is_some_and(Value::is_object)
                    && !holder.get(self.without_secrets()).is_some_and(Value::is_object)
            };
            if is_map_key && (self.secrecy(&holder) >= Secrecy::InSchema || is_masked_map()) {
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

    /// A stored value, shown as one that is added.
    pub fn addition(&self, path: &Path, value: &Value) -> Change {
        self.change_from(path, &Value::Null, value, false).of_absent_key(true)
    }

    /// The masked change from `old`, which need not be the stored value.
    pub fn change_from(&self, path: &Path, old: &Value, new: &Value, is_tainted: bool) -> Change {
        let (before, shown) = (self.show(path, old), self.show(path, new));
        let has_secret = |shown: &Value| strings_in(shown).iter().any(|text| text.contains(MASK));
        // What replaces a secret is likely one too, and so is what a secret replaces.
        let is_secret = (has_secret(&before) || (shown.is_string() && has_secret(&shown)))
            && !self.are_comparable([old, new], [&before, &shown]);
        let after =
            if is_tainted || is_secret || self.has_marked_part(path, new) { mask(new, MASK) } else { shown };
        let before = if after == MASK { mask(old, MASK) } else { before };
        Change::new(self.path(path), ChangeAction::Set, before, after)
    }

    /// Whether two versions of a document can be shown side by side, each with only its secret parts masked.
    fn are_comparable(&self, real: [&Value; 2], shown: [&Value; 2]) -> bool {
        let secrets = |value: &Value| match judge(value.as_str()?, &self.known) {
            Verdict::Parts { secrets, .. } => Some(secrets),
            Verdict::Nothing => is_document(value.as_str()?).then(Vec::new),
            Verdict::All => None,
        };
        let ([Some(old), Some(new)], [Value::String(before), Value::String(after)]) =
            (real.map(secrets), shown)
        else {
            return false;
        };
        // A secret may have lost or gained its name, and one version then shows it.
        let shows =
            |text: &str, secrets: &[String]| secrets.iter().any(|secret| text.contains(secret.trim()));
        before != after
            && before != MASK
            && old.len() <= new.len()
            && !shows(after, &old)
            && !shows(before, &new)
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
        if value.as_str().is_some_and(|text| text.len() > LONGEST_TEXT) {
            return HIDDEN.into();
        }
        let secrecy = self.secrecy(path);
        collapse(value, self.walk(path, value, secrecy, Unknowns::Hidden), secrecy)
    }

    /// The value at `path`, masked for being shown by itself.
    pub fn whole(&self, path: &Path, value: &Value) -> Value {
        // What lies below a masked map is not shown either.
        let is_below_mask = (0..path.0.len()).any(|length| {
            Path(path.0[..length].to_vec()).get(self.without_secrets()).is_some_and(|above| above == MASK)
        });
        let secrecy = if is_below_mask { Secrecy::Marked } else { self.secrecy(path) };
        collapse(value, self.walk(path, value, secrecy, Unknowns::Hidden), secrecy)
    }

    fn secrecy(&self, path: &Path) -> Secrecy {
        let Sources { subject, schema, .. } = &self.sources;
        let is_marked =
            subject.has_schema_marks && (!self.known.lacks_marks() || subject.type_name.is_empty());
        let can_tell = schema.is_known || is_marked || path.in_fields().is_some();
        self.sources.secrecy(path).max(if can_tell { Secrecy::Open } else { Secrecy::Unknown })
    }

    /// Masks the secret scalars in `value`.
    fn walk(&self, path: &Path, value: &Value, secrecy: Secrecy, unknowns: Unknowns) -> Value {
        let child = |step: Step, item| {
            let path = path.child(step);
            self.walk(&path, item, secrecy.max(self.sources.step_secrecy(&path, Some(value))), unknowns)
        };
        let is_map = || self.sources.is_map(path, Some(value));
        match value {
            // The keys of a marked map are secret too.
            Value::Object(_) if secrecy >= Secrecy::InSchema && is_map() => mask(value, MASK),
            Value::Object(map) if is_map() && self.has_secret_keys(map) => MASK.into(),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| child(index.into(), item)).collect()
            }
            Value::Object(map) => {
                map.iter().map(|(key, item)| (key.clone(), child(key.as_str().into(), item))).collect()
            }
            Value::Bool(_) if secrecy < Secrecy::InSchema => value.clone(),
            _ if secrecy > Secrecy::Unknown => mask(value, MASK),
            // Only the provider knows what the strings in `private` are.
            Value::String(_) if fields::is_private(path) => mask(value, MASK),
            Value::String(text) => self
                .text(text, secrecy == Secrecy::Unknown && unknowns == Unknowns::Hidden && !identifies(path)),
            Value::Number(number) if self.known.are_copied_in(number.as_str()) => MASK.into(),
            _ => value.clone(),
        }
    }

    /// A text that neither a mark nor a name calls secret, without the secrets that are in it.
    fn text(&self, text: &str, is_hidden: bool) -> Value {
        if self.known.is_own_copy(text) || self.is_marked_key(text) {
            return MASK.into();
        }
        match judge(text, &self.known) {
            Verdict::All => MASK.into(),
            Verdict::Parts { .. } if is_hidden => MASK.into(),
            Verdict::Parts { shown, .. } => shown.into(),
            Verdict::Nothing if is_hidden && !text.is_empty() => {
                note_hidden_text(self.sources.subject.type_name);
                HIDDEN.into()
            }
            Verdict::Nothing => text.into(),
        }
    }
}

/// Whether a path leads to an id or a name, or to one of a list of them.
fn identifies(path: &Path) -> bool {
    let mut keys = path.0.iter().filter_map(|step| if let Step::Key(key) = step { Some(key) } else { None });
    keys.next_back().is_some_and(|key| is_identifier(key))
}

/// The redacted value, or one mask for the whole of a secret collection, keys and all.
fn collapse(real: &Value, redacted: Value, secrecy: Secrecy) -> Value {
    if secrecy > Secrecy::Unknown && !real.is_boolean() { mask(real, MASK) } else { redacted }
}
