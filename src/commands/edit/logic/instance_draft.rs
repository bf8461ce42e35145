//! One instance on its way through the migrations.

use anyhow::Result;
use serde_json::Value;

use crate::address::ObjectAddress;
use crate::evidence::{Evidence, InstanceEvidence};
use crate::json::Path;
use crate::model::Declaration;
use crate::redact::{KnownSecrets, Redactor, strings_in};
use crate::state::{Edit, EditAction, Instance, Object, Refusal, State, diff_values, dynamic};

/// A decoded instance, with the edits that have been made so far.
pub struct InstanceDraft<'a> {
    pub state: &'a State<'a>,
    pub instance: Instance<'a>,
    pub address: ObjectAddress,
    pub evidence: InstanceEvidence<'a>,
    /// The instance as the migrations so far have left it.
    pub object: Object,
    /// Where those migrations wrote secrets.
    pub tainted: Vec<Path>,
    /// Secrets that the state does not tell, such as those of the command line and of earlier migrations.
    pub more_secrets: KnownSecrets,
    /// Whole dynamic values with their types, which are written in place of the edits within them.
    pub retyped: Vec<Edit>,
    /// The old and the new path of each secret that has been through an editor.
    pub secret_places: Vec<(Path, Path)>,
}

impl<'a> InstanceDraft<'a> {
    pub fn new(
        state: &'a State,
        instance: Instance<'a>,
        evidence: &'a Evidence,
        more_secrets: &KnownSecrets,
    ) -> Result<Self> {
        Ok(InstanceDraft {
            state,
            instance,
            address: instance.address(),
            evidence: InstanceEvidence::new(evidence, instance),
            object: Object::read(instance)?,
            tainted: Vec::new(),
            more_secrets: more_secrets.clone(),
            retyped: Vec::new(),
            secret_places: Vec::new(),
        })
    }

    pub fn secrets(&self) -> KnownSecrets {
        KnownSecrets::of(self.state).and(&self.more_secrets)
    }

    pub fn masked_address(&self) -> ObjectAddress {
        self.secrets().mask_address(&self.address)
    }

    pub fn redactor(&self) -> Redactor<'_> {
        self.redactor_with(&KnownSecrets::default())
    }

    pub fn redactor_with(&self, more: &KnownSecrets) -> Redactor<'_> {
        let mut marks = self.evidence.sensitive_paths(&self.object.attributes);
        let planned = marks.iter().filter_map(|path| path.get(self.evidence.planned()));
        let secrets = self.secrets().and(more).with_own(planned.flat_map(strings_in).collect());
        marks.extend_from_slice(&self.tainted);
        let schema_marks = |path: &Path, value: &_| {
            self.evidence.schema().map(|schema| schema.sensitive_paths(path, value)).unwrap_or_default()
        };
        Redactor::new(self.instance, &self.object, &marks, secrets).marking_new_values(Box::new(schema_marks))
    }

    pub fn declaration(&self) -> Option<Declaration> {
        self.evidence.position().map(|at| Declaration { file: at.file().into(), line: at.line() })
    }

    /// The smallest edits that give `path` the value `new`.
    pub fn setting(&self, path: &Path, new: &Value) -> Vec<Edit> {
        diff_values(path, self.object.get(path), new, self.object.is_flat() && path.in_fields().is_none())
    }

    /// What the plan calls sensitive among values taken from it. Unmarked, Terraform would show it, and plan an update.
    pub fn planned_marks(&self, edits: &[Edit]) -> Vec<Path> {
        let mut marks =
            self.evidence.change().map(|change| change.planned_sensitive_paths()).unwrap_or_default();
        marks.retain(|mark| {
            edits.iter().any(|edit| matches!(edit.action, EditAction::Set(_)) && edit.path.overlaps(mark))
        });
        marks
    }

    pub fn marked(&self, object: Object, marks: &[Path]) -> Result<Object> {
        object.marked(marks, &self.state.style, self.state.margin_at(self.instance.offset()))
    }

    /// A dynamic value that is null is stored without the type that any other value needs.
    fn with_type(&self, edit: &Edit) -> Edit {
        let Edit { path, action } = edit;
        let is_bare = || !self.object.is_flat() && self.object.dynamic_around(path).is_none();
        match action {
            EditAction::Set(value) if !value.is_null() && self.evidence.is_dynamic(path) && is_bare() => {
                let kind =
                    self.evidence.configured_type(path, value).unwrap_or_else(|| dynamic::type_of(value));
                Edit { path: path.clone(), action: EditAction::SetTyped(value.clone(), kind) }
            }
            _ => edit.clone(),
        }
    }

    /// The error is a [`Refusal`] when the storage or the schema does not allow an edit.
    pub fn edited(&self, edits: &[Edit]) -> Result<Object> {
        for edit in edits.iter().filter(|edit| edit.path.in_fields().is_none()) {
            if let EditAction::Set(value) = &edit.action
                && let Some((path, wanted)) =
                    self.evidence.type_mismatch(&edit.path, value, self.object.is_flat())
            {
                let path = self.redactor().path(&path);
                let why = format!("the value does not fit: at {path}, the provider's schema has {wanted}");
                return Err(Refusal::from(why).into());
            }
        }
        let others =
            edits.iter().filter(|edit| !self.retyped.iter().any(|whole| edit.path.starts_with(&whole.path)));
        let edits =
            Vec::from_iter(others.map(|edit| self.with_type(edit)).chain(self.retyped.iter().cloned()));
        self.object.edited(&edits, &self.state.style, self.state.margin_at(self.instance.offset()))
    }
}
