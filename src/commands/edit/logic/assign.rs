//! `set` and `unset`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::types::{type_doubt, typed};
use super::{AssignStats, InstanceDraft, RecordedEdit, ValueArg, absence, changes, resolve};
use crate::json::{FIELDS, Path, Step};
use crate::redact::{Change, is_document, strings_in};
use crate::state::{Edit, EditAction, fields};

/// A value to set or to remove.
pub struct Assignment {
    pub path: Path,
    /// The new value. `None` removes the value.
    pub value: Option<ValueArg>,
    /// The expected values. Unless this is empty, only a value that is one of them is changed.
    pub expected: Vec<ValueArg>,
    pub creates: bool,
    /// The user has said that the value is a secret.
    pub is_secret: bool,
    /// The value came from a file, a pipe or a prompt, as a secret does.
    pub came_hidden: bool,
}

impl Assignment {
    pub(super) fn edits(
        &self,
        draft: &mut InstanceDraft,
        stats: &mut AssignStats,
        warnings: &mut Vec<String>,
        is_reviewed: bool,
    ) -> Result<Vec<Edit>> {
        let object = &draft.object;
        let (root, is_flat) = (object.root(&self.path), object.is_flat());
        let path = resolve(&self.path, root);
        let old = path.get(root).cloned();
        let is_legacy = draft.instance.resource.is_legacy;
        if let Some([Step::Key(name), ..]) = path.in_fields()
            && let Some(refusal) = fields::refusal(name, is_legacy)
            // A field that a later Terraform has written can still be changed or removed.
            && !(fields::is_editable(name) && object.get(&Path::field(name)).is_some())
        {
            bail!(refusal);
        }
        let has_room = matches!(path.0.last(), Some(Step::Key(_)))
            && path.parent().get(root).is_some_and(Value::is_object);
        let mut pass_over = |has_path: bool, reason: String| {
            let reason = Some((has_path, format!("{} {reason}", draft.masked_address())));
            stats.merge(AssignStats { missed: usize::from(!has_path), reason, ..AssignStats::default() });
            Ok(Vec::new())
        };
        if !(self.creates && has_room)
            && let Some(absence) = absence(draft, &path, root)
        {
            let hint = match &path.0[0] {
                Step::Key(name)
                    if path.in_fields().is_none()
                        && root.get(name).is_none()
                        && fields::refusal(name, is_legacy).is_none() =>
                {
                    format!("; Terraform's own field of that name is {}", Path::key(FIELDS).join(&path.0))
                }
                _ if has_room && self.value.is_some() => "; --create adds a key".into(),
                _ if self.value.is_some() && path.parent().get(root) == Some(&Value::Null) => {
                    ". Set the whole of it, with --json".into()
                }
                _ => String::new(),
            };
            return pass_over(false, absence + &hint);
        }
        let shown = draft.redactor().path(&path);
        let holds = |given: &ValueArg| old.as_ref().is_some_and(|old| given.is(old, is_flat));
        let expected = self.expected.iter().find(|expected| holds(expected));
        if expected.is_none() && !self.expected.is_empty() && !self.value.as_ref().is_some_and(holds) {
            return pass_over(true, format!("has another value at {shown} than the expected one"));
        }
        let new = self.value.as_ref().map(|value| typed(draft, &path, value, is_reviewed));
        let new = new.transpose().with_context(|| shown.to_string())?;
        ensure!(path.in_fields() != Some(&[]), "name one of the fields, such as {}", Path::field("identity"));
        if let Some(new) = &new
            && path.in_fields().is_none()
        {
            warnings.extend(type_doubt(draft, &path, new).map(|doubt| format!("{shown} {doubt}")));
        }
        let list = if new.is_none() { path.parent().get(root).and_then(Value::as_array) } else { None };
        let (length, repeats) = match (list, path.0.last()) {
            (Some(items), Some(Step::Index(index))) => {
                (Some(items.len()), items.get(index + 1) == old.as_ref())
            }
            _ => (None, false),
        };
        let edits = match &new {
            Some(new) => draft.setting(&path, new),
            None => vec![Edit { path: path.clone(), action: EditAction::Remove }],
        };
        // A policy comes from a file because it is long. Its secrets are found as they were in the one that it replaces.
        let are_documents = [&old, &new]
            .into_iter()
            .all(|value| value.as_ref().and_then(Value::as_str).is_some_and(is_document));
        let is_secret = self.is_secret || (self.came_hidden && !are_documents);
        if is_secret {
            draft.more_secrets =
                draft.more_secrets.with_own(new.iter().chain(&old).flat_map(strings_in).collect());
            draft.tainted.push(path.clone());
        }
        // Judged as a whole, since a saved migration spells out what does not change too.
        let whole =
            Edit { path: path.clone(), action: new.clone().map_or(EditAction::Remove, EditAction::Set) };
        let expected =
            expected.or(self.expected.first()).and_then(|expected| expected.in_place_of(old.as_ref()).ok());
        let expectation =
            expected.clone().map(|value| Edit { path: path.clone(), action: EditAction::Set(value) });
        let spelled = changes(draft, &Vec::from_iter(expectation.into_iter().chain([whole])), false);
        let edit = RecordedEdit {
            address: draft.masked_address().instance.to_string(),
            kind: draft.instance.resource.type_name.to_string(),
            is_data: draft.instance.resource.is_data,
            is_secret: is_secret || self.came_hidden || spelled.iter().any(Change::has_secret),
            old: expected,
            has_secret_path: shown != path,
            has_secret_key: draft.masked_address() != draft.address,
            length,
            repeats,
            path,
            new,
        };
        stats.merge(AssignStats { reached: 1, recorded: vec![edit], ..AssignStats::default() });
        Ok(edits)
    }
}
