//! One instance's attributes, with nested and flat storage behind the same view.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::flat::Flat;
use super::{Instance, dynamic, marks};
use crate::json::{self, Path, Style};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Set(Value),
    Remove,
    /// Moves the elements of a flat set from their hash keys to 0, 1, ….
    Rekey,
}

/// An edit of the view. Its path is the one that Terraform would show.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: Path,
    pub action: Action,
}

/// An edit that this storage cannot hold.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(Cow<'static, str>);

impl Refusal {
    pub(super) const fn new(reason: &'static str) -> Self {
        Refusal(Cow::Borrowed(reason))
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Self {
        Refusal(reason.into())
    }
}

pub struct Object {
    pub text: String,
    /// Lists are arrays and dynamic values are unwrapped. From flat storage, every scalar is a string.
    pub attributes: Value,
    stored: Value,
    flat: Option<Flat>,
    is_legacy: bool,
}

impl Object {
    pub fn read(instance: &Instance) -> Result<Self> {
        Object::parse(instance.node.text().to_owned(), instance.is_legacy)
    }

    pub(super) fn parse(text: String, is_legacy: bool) -> Result<Self> {
        let stored: Value = serde_json::from_str(&text)
            .map_err(|error| anyhow!("{} of the instance", json::describe_error(&error)))?;
        let flat_key = flat_key(is_legacy);
        let is_flat = is_legacy || (stored["attributes"].is_null() && !stored[flat_key].is_null());
        let flat = is_flat.then(|| Flat::read(&stored[flat_key])).transpose()?;
        let attributes = match (&flat, &stored["attributes"]) {
            (Some(flat), _) => flat.view(),
            (None, Value::Object(map)) => map.iter().map(|(k, v)| (k.clone(), dynamic::unwrap(v))).collect(),
            (None, Value::Null) => Value::Object(Default::default()),
            (None, _) => return Err(anyhow!("`attributes` is not an object")),
        };
        Ok(Object { text, attributes, stored, flat, is_legacy })
    }

    pub fn is_flat(&self) -> bool {
        self.flat.is_some()
    }

    /// Whether `path` is a flat set with hash keys, or lies within one.
    pub fn is_hashed(&self, path: &Path) -> bool {
        self.flat.as_ref().is_some_and(|flat| flat.is_hashed(path))
    }

    /// The flat keys of the elements at `path`, before and after [`Action::Rekey`].
    pub fn rekeyed(&self, path: &Path) -> Vec<(String, String)> {
        self.flat.as_ref().map(|flat| flat.rekeyed(path)).unwrap_or_default()
    }

    /// The paths that the state marks as sensitive.
    pub fn sensitive_paths(&self) -> Vec<Path> {
        marks::paths(&self.stored)
    }

    /// Everything that is stored beside the attributes.
    pub fn metadata(&self) -> Value {
        let fields = self.stored.as_object().into_iter().flatten();
        fields
            .filter(|(key, _)| !key.starts_with("attributes"))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect()
    }

    /// The object after `edits`, read back from its new text and held against them.
    ///
    /// The error is a [`Refusal`] when the storage cannot hold an edit.
    pub fn edited(&self, edits: &[Edit], style: &Style, margin: &str) -> Result<Object> {
        let mut stored_edits = self.lower(edits)?;
        stored_edits.extend(marks::follow(&self.stored, &self.attributes, edits));
        let result =
            Object::parse(json::edit_text(&self.text, &stored_edits, style, margin)?, self.is_legacy)?;

        let mut expected_stored = self.stored.clone();
        json::edit_tree(&mut expected_stored, &stored_edits)?;
        let mut expected = self.attributes.clone();
        json::edit_tree(&mut expected, &edits.iter().filter_map(Edit::on_values).collect::<Vec<_>>())?;
        let views_agree = if self.is_flat() {
            super::flat::same_scalars(&result.attributes, &expected)
        } else {
            dynamic::unwrap(&result.attributes) == dynamic::unwrap(&expected)
        };
        ensure!(result.stored == expected_stored && views_agree, "the patched text does not match the edits");
        Ok(result)
    }

    /// Edits of the view as edits of the stored instance.
    fn lower(&self, edits: &[Edit]) -> Result<Vec<json::Edit>> {
        let Some(flat) = &self.flat else {
            let attributes = self.stored.get("attributes").filter(|value| value.is_object());
            let attributes = attributes.context(Refusal::new("the instance has no attributes"))?;
            let lowered =
                edits.iter().filter_map(Edit::on_values).map(|edit| dynamic::lower(attributes, edit));
            return Ok(lowered.collect::<Result<Vec<_>, _>>()?.concat());
        };
        let mut lowered = Vec::new();
        for (key, value) in flat.changes(edits)? {
            // Versions 1 to 3 keep a second copy of the id, and that is the one Terraform uses.
            if self.is_legacy && key == "id" {
                let id = value.clone().context(Refusal::new("`id` cannot be removed"))?;
                lowered.push(json::Edit { path: Path::key("id"), value: Some(id.into()) });
            }
            let path = Path::key(flat_key(self.is_legacy)).child(key.as_str());
            lowered.push(json::Edit { path, value: value.map(Value::from) });
        }
        Ok(lowered)
    }
}

fn flat_key(is_legacy: bool) -> &'static str {
    if is_legacy { "attributes" } else { "attributes_flat" }
}

impl Edit {
    /// The edit's effect on values. Re-keying has none.
    fn on_values(&self) -> Option<json::Edit> {
        let value = match &self.action {
            Action::Set(value) => Some(value.clone()),
            Action::Remove => None,
            Action::Rekey => return None,
        };
        Some(json::Edit { path: self.path.clone(), value })
    }
}
