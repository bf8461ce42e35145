//! A change as it may be shown.

use std::borrow::Borrow;

use serde_json::Value;

use super::mask::{HIDDEN, MASK, has_placeholder, mask};
use super::{ChangePath, KnownSecrets, strings_in};
use crate::address::{InstanceAddress, ObjectAddress};
use crate::json::Path;

/// One redacted change of a value. The values are private, so that only `redact` can put one in.
#[derive(Clone, PartialEq)]
pub struct Change {
    /// The object that changes, if that is not the finding's own instance.
    pub address: Option<ObjectAddress>,
    pub path: ChangePath,
    pub action: ChangeAction,
    before: Value,
    after: Value,
    pub sensitive: bool,
    /// Whether the new value waits for an input, or for evidence.
    pub pending: bool,
    waits_for_evidence: bool,
    /// Whether the key is absent before the change, and after it. The value is then null.
    is_absent: [bool; 2],
}

/// What a [`Change`] does.
#[derive(Clone, Copy, PartialEq)]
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

    /// Whether a secret is masked in it. A value that is only hidden does not count.
    pub fn has_secret(&self) -> bool {
        [&self.before, &self.after].into_iter().flat_map(strings_in).any(|text| text.contains(MASK))
    }

    pub(super) fn new(path: impl Borrow<Path>, action: ChangeAction, before: Value, after: Value) -> Self {
        let sensitive = [&before, &after].into_iter().flat_map(strings_in).any(|text| has_placeholder(&text));
        Change {
            address: None,
            path: ChangePath::Value(path.borrow().clone()),
            action,
            before,
            after,
            sensitive,
            pending: false,
            waits_for_evidence: false,
            is_absent: [false; 2],
        }
    }

    pub(super) fn of_absent_key(self, was_absent: bool) -> Self {
        Change { is_absent: [was_absent, false], ..self }
    }

    /// The action for a reader, to whom setting a key that was absent adds it.
    pub fn shown_action(&self) -> ChangeAction {
        match (self.action, self.is_absent) {
            (ChangeAction::Set, [true, _]) if !self.pending => ChangeAction::Add,
            (ChangeAction::Set, [_, true]) => ChangeAction::Remove,
            (action, _) => action,
        }
    }

    /// A change of an element's key in flat attributes. `from` and `to` are keys, and so are not masked.
    pub fn rekey(path: &Path, from: String, to: String) -> Self {
        Change::new(path, ChangeAction::Rekey, from.into(), to.into())
    }

    /// A change of a type, a provider or an address, which are never masked. With no `after`, it is a removal.
    pub fn of_structure(
        address: impl Into<ObjectAddress>,
        path: impl Borrow<Path>,
        before: &str,
        after: Option<&str>,
    ) -> Self {
        let action = if after.is_some() { ChangeAction::Set } else { ChangeAction::Remove };
        Change { address: Some(address.into()), ..Change::new(path, action, before.into(), after.into()) }
    }

    /// As [`Change::of_structure`], for a field that is absent so far. With no `after`, its value is not known yet.
    pub fn of_new_structure(address: impl Into<ObjectAddress>, path: Path, after: Option<&str>) -> Self {
        Change {
            address: Some(address.into()),
            ..Change::new(path, ChangeAction::Add, Value::Null, after.into())
        }
    }

    /// A change of a field that holds a version number.
    pub fn of_version(path: &Path, before: Option<&Value>, after: &Value) -> Self {
        let [before, after] = [before, Some(after)].map(|version| version.and_then(Value::as_u64).into());
        Change::new(path, ChangeAction::Set, before, after)
    }

    /// A change in which an instance moves to another address, is added or is removed.
    pub fn of_address(
        before: Option<&InstanceAddress>,
        after: Option<&InstanceAddress>,
        secrets: &KnownSecrets,
    ) -> Self {
        let action = match (before, after) {
            (None, _) => ChangeAction::Add,
            (_, None) => ChangeAction::Remove,
            _ => ChangeAction::Set,
        };
        let [before, after] = [before, after]
            .map(|address| address.map(|address| secrets.mask_keys(&address.to_string())).into());
        Change { path: ChangePath::Address, ..Change::new(Path::default(), action, before, after) }
    }

    /// The change without the secret keys in its address.
    pub fn with_keys_masked(&self, secrets: &KnownSecrets) -> Self {
        Change { address: self.address.as_ref().map(|address| secrets.mask_address(address)), ..self.clone() }
    }

    pub fn at(self, address: ObjectAddress) -> Self {
        Change { address: Some(address), ..self }
    }

    /// The change as one of an output, whose name is the path.
    pub fn of_output(self) -> Self {
        let ChangePath::Value(name) = self.path else { return self };
        Change { path: ChangePath::Output(name), ..self }
    }

    pub fn in_own_instance(self) -> Self {
        Change { address: None, ..self }
    }

    pub fn without_values(self) -> Self {
        let hidden =
            Change::new(Path::default(), self.action, mask(&self.before, HIDDEN), mask(&self.after, HIDDEN));
        Change { path: self.path, is_absent: self.is_absent, ..hidden }
    }

    /// The change with its new value yet to come.
    pub fn awaited(self) -> Self {
        Change { action: ChangeAction::Set, pending: true, ..self }
    }

    /// The change with a new value that no input can supply.
    pub fn for_lack_of_evidence(self) -> Self {
        Change { waits_for_evidence: true, ..self }
    }

    /// The text that stands in place of a pending value.
    pub fn placeholder(&self) -> &'static str {
        if self.waits_for_evidence { "(not known)" } else { "(needs an input)" }
    }

    /// The path, after the address if the change has one.
    pub fn place(&self) -> String {
        self.address.as_ref().map_or(self.path.to_string(), |address| format!("{address}: {}", self.path))
    }

    /// The change that undoes this one.
    pub fn reversed(self) -> Self {
        let action = if self.action == ChangeAction::Remove { ChangeAction::Add } else { self.action };
        let is_absent = [self.is_absent[1], self.is_absent[0]];
        Change { action, before: self.after, after: self.before, is_absent, ..self }
    }

    /// A change that shows no more of its values than whether they are empty.
    pub fn hidden(path: impl Borrow<Path>, before: Option<&Value>, after: Option<&Value>) -> Self {
        let action = if after.is_some() { ChangeAction::Set } else { ChangeAction::Remove };
        let hide = |value: Option<&Value>| mask(value.unwrap_or(&Value::Null), HIDDEN);
        Change::new(path, action, hide(before), hide(after)).of_absent_key(before.is_none())
    }
}

impl ChangeAction {
    /// The action's name in reports and saved plans, which never changes.
    pub fn name(self) -> &'static str {
        match self {
            ChangeAction::Set => "set",
            ChangeAction::Add => "add",
            ChangeAction::Remove => "remove",
            ChangeAction::Rekey => "rekey",
        }
    }
}
