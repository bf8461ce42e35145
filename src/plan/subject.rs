//! One instance on its way through the migrations.

use anyhow::Result;

use crate::evidence::{Dossier, Evidence};
use crate::json::Path;
use crate::report::{Declaration, KnownSecrets, Veil, strings_in};
use crate::state::{Action, Edit, Instance, Object, Refusal, Resource, State};

pub struct Subject<'a> {
    state: &'a State<'a>,
    pub resource: &'a Resource<'a>,
    pub instance: &'a Instance<'a>,
    pub dossier: Dossier<'a>,
    /// As the migrations so far have left it.
    pub object: Object,
    /// Where those migrations wrote secrets.
    pub tainted: Vec<Path>,
    /// Also those that an earlier migration has removed, since their copies may remain.
    pub secrets: KnownSecrets,
}

impl<'a> Subject<'a> {
    pub fn new(
        state: &'a State,
        resource: &'a Resource,
        instance: &'a Instance,
        evidence: &'a Evidence,
        secrets: &KnownSecrets,
    ) -> Result<Self> {
        Ok(Subject {
            state,
            resource,
            instance,
            dossier: Dossier::new(evidence, resource, instance),
            object: Object::read(instance)?,
            tainted: Vec::new(),
            secrets: secrets.clone(),
        })
    }

    pub fn veil(&self, mut more_secrets: Vec<String>) -> Veil<'_> {
        let mut marks = self.dossier.sensitive_paths(&self.object.attributes);
        let planned = marks.iter().filter_map(|path| path.get(self.dossier.planned()));
        more_secrets.extend(planned.flat_map(strings_in));
        marks.extend_from_slice(&self.tainted);
        let schema_marks = |path: &Path, value: &_| {
            self.dossier.schema().map(|schema| schema.sensitive_paths(path, value)).unwrap_or_default()
        };
        Veil::new(&self.resource.kind, &self.object, &marks, self.secrets.with(more_secrets))
            .marking_new_values(Box::new(schema_marks))
    }

    pub fn declaration(&self) -> Option<Declaration> {
        self.dossier.position().map(|at| Declaration { file: at.file().into(), line: at.line() })
    }

    /// The error is a [`Refusal`] when the storage or the schema does not allow an edit.
    pub fn edited(&self, edits: &[Edit]) -> Result<Object> {
        for edit in edits {
            if let Action::Set(value) = &edit.action
                && let Some((path, wanted)) = self.dossier.misfit(&edit.path, value, self.object.is_flat())
            {
                let path = self.veil(Vec::new()).path(&path);
                return Err(Refusal::from(format!(
                    "the value does not fit: at {path}, the provider's schema has {wanted}"
                ))
                .into());
            }
        }
        let State { text, style, .. } = self.state;
        let margin = style.margin(&text[..self.instance.node.span_in(text).start]).unwrap_or_default();
        self.object.edited(edits, style, margin)
    }
}
