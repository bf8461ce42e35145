//! One instance's attributes, with nested and flat storage behind the same view.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::flat::Flat;
use super::{Edit, EditAction, Instance, Refusal, SelfCheck, dynamic, field_types, fields, loading, marks};
use crate::json::{self, FIELDS, Node, Path, Step, Style};

/// The largest instance, in MiB. Decoded and edited, it is in memory a dozen times.
const LARGEST: usize = 64;
/// The most values of an instance. Each takes memory, however little text it is.
pub const MOST_VALUES: usize = 500_000;

/// The decoded attributes and fields of one instance.
pub struct Object {
    pub text: String,
    /// The view of the attributes, with dynamic values unwrapped. From flat storage, every scalar is a string.
    pub attributes: Value,
    /// The view of the fields, under the one key [`FIELDS`].
    fields: Value,
    stored: Value,
    flat: Option<Flat>,
    is_legacy: bool,
}

impl Object {
    pub fn read(instance: Instance) -> Result<Self> {
        let text = instance.node().text();
        ensure!(text.len() <= LARGEST << 20, "the instance is larger than the limit of {LARGEST} MiB");
        Object::parse(text.to_owned(), instance.resource.is_legacy)
    }

    /// An object of version 4 with only some of its attributes: those that are marked as sensitive, those that
    /// `is_wanted` chooses, and the `companions`. `None` if only companions are left. It cannot be edited.
    pub fn read_marked_and<'a>(
        instance: Instance<'a>,
        mut is_wanted: impl FnMut(&'a str, Node<'a>) -> bool,
        companions: &[&str],
    ) -> Result<Option<Self>> {
        let marks = instance.member("sensitive_attributes").map_or("[]", Node::text);
        let attributes = instance.member("attributes").unwrap_or(Node::NULL);
        // The limits are on the instance as a whole, and this many bytes cannot reach them.
        if marks.len() + attributes.text().len() > MOST_VALUES {
            return Object::read(instance).map(Some);
        }
        let marked = marks::paths(&json!({"sensitive_attributes": serde_json::from_str::<Value>(marks)?}));
        let marked = HashSet::<_>::from_iter(marked.iter().map(|path| path.0.first()));
        let (mut kept, mut has_any) = (Vec::new(), false);
        for member in attributes.members().unwrap_or_default().0 {
            let (key, value, name) = (member.key.text(), member.value.text(), member.name());
            let is_marked = || {
                !marked.is_empty() && (marked.contains(&None) || marked.contains(&Some(&Step::from(&*name))))
            };
            let is_chosen = !["null", "\"\"", "[]", "{}"].contains(&value)
                && (is_marked() || is_wanted(&key[1..key.len() - 1], member.value));
            if is_chosen || companions.contains(&&*name) {
                kept.push([key, value].join(":"));
            }
            has_any |= is_chosen;
        }
        let text = || format!(r#"{{"attributes":{{{}}},"sensitive_attributes":{marks}}}"#, kept.join(","));
        has_any.then(|| Object::parse(text(), false)).transpose()
    }

    /// An object that shows these attributes as they are. It cannot be edited.
    pub fn with_attributes(attributes: Value) -> Result<Self> {
        Ok(Object { attributes, ..Object::parse("{}".into(), false)? })
    }

    pub(super) fn parse(text: String, is_legacy: bool) -> Result<Self> {
        ensure!(
            text.len() <= MOST_VALUES || json::count_items(&text) <= MOST_VALUES,
            "the instance has more values than the limit of {MOST_VALUES}"
        );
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
        let beside = stored.as_object().into_iter().flatten().filter(|(name, _)| fields::is_field(name));
        let fields = json!({
            FIELDS: Value::from_iter(beside.map(|(name, value)| (name, fields::view(name, value.clone())))),
        });
        Ok(Object { text, attributes, fields, stored, flat, is_legacy })
    }

    /// The tree in which `path` starts: the attributes, or the fields.
    pub fn root(&self, path: &Path) -> &Value {
        if path.in_fields().is_some() { &self.fields } else { &self.attributes }
    }

    pub fn get(&self, path: &Path) -> Option<&Value> {
        path.get(self.root(path))
    }

    pub fn is_flat(&self) -> bool {
        self.flat.is_some()
    }

    /// Whether `path` is a flat set with hash keys, or lies within one.
    pub fn is_hashed(&self, path: &Path) -> bool {
        self.flat.as_ref().is_some_and(|flat| flat.is_hashed(path))
    }

    /// The flat keys of the elements at `path`, before and after [`EditAction::Rekey`].
    pub fn rekeyed(&self, path: &Path) -> Vec<(String, String)> {
        self.flat.as_ref().map(|flat| flat.rekeyed(path)).unwrap_or_default()
    }

    /// The paths that the state marks as sensitive.
    pub fn sensitive_paths(&self) -> Vec<Path> {
        marks::paths(&self.stored)
    }

    /// The path and the type of the stored dynamic value that `path` leads to or into.
    pub fn dynamic_around(&self, path: &Path) -> Option<(Path, &Value)> {
        dynamic::around(&self.stored["attributes"], path)
    }

    /// The object with these paths marked as sensitive too, if its version of Terraform keeps marks.
    pub fn marked(self, paths: &[Path], style: &Style, margin: &str) -> Result<Object> {
        match marks::adding(&self.stored, paths) {
            Some(edit) => Object::parse(json::edit_text(&self.text, &[edit], style, margin)?, self.is_legacy),
            None => Ok(self),
        }
    }

    /// The object with the marks of `old` in place of its own, each at the positions that `destinations` gives it.
    pub fn with_marks_of(
        self,
        old: &Object,
        destinations: impl Fn(&Path) -> Vec<Path>,
        style: &Style,
        margin: &str,
    ) -> Result<Object> {
        match marks::carried(&old.stored, destinations) {
            Some(edit) if edit.path.get(&self.stored) != edit.value.as_ref() => {
                self.rewritten(&[edit], style, margin)
            }
            _ => Ok(self),
        }
    }

    /// The object with those fields of `other` that `is_wanted` names, as they are stored there.
    pub fn with_fields_of(
        self,
        other: &Object,
        is_wanted: impl Fn(&str) -> bool,
        style: &Style,
        margin: &str,
    ) -> Result<Object> {
        let stored = other.stored.as_object().into_iter().flatten();
        let wanted = stored.filter(|(name, _)| fields::is_field(name) && is_wanted(name));
        let edits =
            wanted.map(|(name, value)| json::Edit { path: Path::key(name), value: Some(value.clone()) });
        Object::parse(json::edit_text(&self.text, &Vec::from_iter(edits), style, margin)?, self.is_legacy)
    }

    /// The object after `edits`, read back from its new text and held against them.
    ///
    /// The error is a [`Refusal`] when the storage cannot hold an edit.
    pub fn edited(&self, edits: &[Edit], style: &Style, margin: &str) -> Result<Object> {
        if let [Edit { action: EditAction::Expand(attributes), .. }] = edits {
            return self.expanded(attributes, style, margin);
        }
        let (of_fields, edits): (Vec<_>, Vec<_>) =
            edits.iter().cloned().partition(|edit| edit.path.in_fields().is_some());
        let (of_fields, edits) = (Vec::from_iter(of_fields.iter().filter_map(Edit::on_values)), &edits[..]);
        let mut stored_edits = if edits.is_empty() { Vec::new() } else { self.lower(edits)? };
        stored_edits.extend(fields::lower(&self.stored, of_fields.clone())?);
        if stored_edits.is_empty() && edits.is_empty() {
            return Object::parse(self.text.clone(), self.is_legacy);
        }
        stored_edits.extend(marks::follow(&self.stored, &self.attributes, edits));
        let result = self.rewritten(&stored_edits, style, margin)?;
        let mut expected = self.attributes.clone();
        json::edit_tree(&mut expected, &Vec::from_iter(edits.iter().filter_map(|edit| self.on_view(edit))))?;
        let views_agree = if self.is_flat() {
            super::flat::same_scalars(&result.attributes, &expected)
        } else {
            result.attributes == expected
        };
        if !views_agree && dynamic::unwrap(&result.attributes) == dynamic::unwrap(&expected) {
            bail!(Refusal::new(
                "the result would have just the keys `type` and `value`, and read as a dynamic value"
            ));
        }
        let is_set =
            |edit: &json::Edit| edit.value.is_none() || result.get(&edit.path) == edit.value.as_ref();
        let has_moved_elements = of_fields.iter().any(|edit| edit.value.is_none());
        let views_agree = views_agree && (has_moved_elements || of_fields.iter().all(is_set));
        ensure!(views_agree, SelfCheck::MISMATCH);
        // Terraform does not look into attributes when it loads a state, and the patch as a whole is checked later.
        if !of_fields.is_empty() {
            loading::check_none_added(self.problems(), result.problems())?;
        }
        Ok(result)
    }

    fn expanded(&self, attributes: &Value, style: &Style, margin: &str) -> Result<Object> {
        ensure!(
            self.is_flat() && !self.is_legacy,
            Refusal::new("only the flat attributes of a state of version 4 can be expanded")
        );
        let edits = [("attributes_flat", None), ("attributes", Some(attributes.clone()))]
            .map(|(name, value)| json::Edit { path: Path::key(name), value });
        self.rewritten(&edits, style, margin)
    }

    /// The object with other attributes and other private data, both as a state stores them. A mark stays if its value does.
    pub fn with_content(
        &self,
        attributes: &Value,
        private: &[u8],
        style: &Style,
        margin: &str,
    ) -> Result<Object> {
        let private = (!private.is_empty()).then(|| Value::from(STANDARD.encode(private)));
        let members =
            [("attributes_flat", None), ("attributes", Some(attributes.clone())), ("private", private)];
        let is_change = |(name, value): &(&str, Option<Value>)| self.stored.get(name) != value.as_ref();
        let changed = members.into_iter().filter(is_change);
        let mut edits =
            Vec::from_iter(changed.map(|(name, value)| json::Edit { path: Path::key(name), value }));
        let gone = self
            .sensitive_paths()
            .into_iter()
            .filter(|mark| mark.get(&dynamic::unwrap(attributes)).is_none());
        let removals = Vec::from_iter(gone.map(|path| Edit { path, action: EditAction::Remove }));
        edits.extend(marks::follow(&self.stored, &self.attributes, &removals));
        self.rewritten(&edits, style, margin)
    }

    /// The object after edits of the stored instance, whose new text is held against the same edits of its tree.
    fn rewritten(&self, edits: &[json::Edit], style: &Style, margin: &str) -> Result<Object> {
        let result = Object::parse(json::edit_text(&self.text, edits, style, margin)?, self.is_legacy)?;
        let mut expected = self.stored.clone();
        json::edit_tree(&mut expected, edits)?;
        ensure!(result.stored == expected, SelfCheck::MISMATCH);
        Ok(result)
    }

    fn problems(&self) -> Vec<loading::Problem> {
        field_types::problems(&Node::at(&self.text, 0).members().unwrap_or_default(), self.is_legacy)
    }

    /// An edit's effect on the view, which shows no wrapper.
    fn on_view(&self, edit: &Edit) -> Option<json::Edit> {
        let json::Edit { path, mut value } = edit.on_values()?;
        if matches!(edit.action, EditAction::Set(_)) && !self.is_flat() {
            value = value.map(|value| dynamic::shown(&self.stored["attributes"], &path, value));
        }
        Some(json::Edit { path, value })
    }

    /// Edits of the view as edits of the stored instance.
    fn lower(&self, edits: &[Edit]) -> Result<Vec<json::Edit>> {
        for Edit { path, .. } in edits.iter().filter(|edit| matches!(edit.action, EditAction::MoveTo(_))) {
            let is_plain = match &self.flat {
                Some(flat) => !flat.has_hashes_at(path),
                None => {
                    path.get(&self.stored["attributes"]).is_none_or(|stored| Some(stored) == self.get(path))
                }
            };
            ensure!(
                is_plain,
                Refusal::new("moving it would lose the hash keys of a set, or the type of a dynamic value")
            );
        }
        let Some(flat) = &self.flat else {
            let attributes = self.stored.get("attributes").filter(|value| value.is_object());
            let attributes = attributes.context(Refusal::new("the instance has no attributes"))?;
            let lowered = edits.iter().filter_map(|edit| match &edit.action {
                EditAction::SetTyped(value, kind) => {
                    let path = Path::key("attributes").join(&edit.path.0);
                    Some(Ok(vec![json::Edit { path, value: Some(dynamic::wrap(value, kind)) }]))
                }
                _ => Some(dynamic::lower(attributes, edit.on_values()?)),
            });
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
