//! Making an object fit a new type, for `mv --retype` and for a migration's `retype` block.

use anyhow::Result;
use serde_json::Value;

use crate::evidence::Schema;
use crate::json::Path;
use crate::redact::Change;
use crate::state::{Edit, EditAction, Instance, MappedInstance, Object, State};

/// How an object of one type becomes one of another.
#[derive(Default)]
pub struct Mapping<'a> {
    /// The schema of the new type. With it, an attribute is kept only if it fits, or can be converted without loss.
    pub schema: Option<&'a Schema>,
    pub schema_version: Option<u64>,
    /// The attributes and the fields that go in any case.
    pub dropped: Vec<Path>,
    /// The new values. Whoever gives them also shows them.
    pub set: Vec<Edit>,
}

impl Mapping<'_> {
    /// All edits but those of `set`.
    fn edits(&self, object: &Object) -> Vec<Edit> {
        let outside = self.schema.into_iter().flat_map(|schema| schema.keys_outside(&object.attributes));
        let misfits = self.schema.into_iter().flat_map(|schema| schema.misfits(&object.attributes));
        let is_set = |path: &Path| self.set.iter().any(|edit| path.starts_with(&edit.path));
        let mut edits = Vec::from_iter(
            outside.map(|path| (path, None)).chain(misfits.map(|misfit| (misfit.path, misfit.converted))),
        );
        edits.retain(|(path, _)| !self.dropped.iter().any(|dropped| path.starts_with(dropped)));
        edits.extend(self.dropped.iter().map(|path| (path.clone(), None)));
        edits
            .extend(self.schema_version.map(|version| (Path::field("schema_version"), Some(version.into()))));
        // An identity belongs to its type, and the provider stores the new one at the next refresh.
        edits.push((Path::field("identity"), None));
        edits.push((Path::field("identity_schema_version"), Some(0.into())));
        edits.retain(|(path, new)| {
            let is_default = path.in_fields().is_some() && *new == Some(0.into());
            !is_set(path) && object.get(path) != new.as_ref() && !(is_default && object.get(path).is_none())
        });
        let edit = |(path, new): (Path, Option<Value>)| Edit {
            path,
            action: new.map_or(EditAction::Remove, EditAction::Set),
        };
        edits.into_iter().map(edit).collect()
    }

    /// The object under its new type, and all changes but those of `set`.
    pub fn apply(&self, object: &Object, state: &State, stored: Instance) -> Result<(Object, Vec<Change>)> {
        let edits = self.edits(object);
        let change = |Edit { path, action }: &Edit| {
            let (old, new) =
                (object.get(path), if let EditAction::Set(new) = action { Some(new) } else { None });
            // Neither schema says any longer whether these are secret, and a key of a map may be one too.
            let place =
                Path(path.0.iter().take(if path.in_fields().is_some() { 2 } else { 1 }).cloned().collect());
            match (new, place == *path) {
                (Some(new), _) if path.in_fields().is_some() => Change::of_version(path, old, new),
                (_, true) => Change::hidden(path, old, new),
                (_, false) => Change::hidden(&place, object.get(&place), object.get(&place)),
            }
        };
        let mut changes = Vec::from_iter(edits.iter().map(change));
        changes.dedup();
        let all = [edits, self.set.clone()].concat();
        Ok((object.edited(&all, &state.style, state.margin_at(stored.offset()))?, changes))
    }
}

/// Fits all objects of an instance to a schema, and gives the changes. `None` if the instance stays as it is: flat
/// attributes need the provider's own upgrade.
pub fn conform(instance: &mut MappedInstance, schema: &Schema, state: &State) -> Result<Option<Vec<Change>>> {
    let objects: Vec<_> =
        instance.objects.iter().map(|mapped| Object::read(mapped.stored)).collect::<Result<_>>()?;
    if objects.iter().any(Object::is_flat) || instance.objects.iter().any(|mapped| mapped.text.is_some()) {
        return Ok(None);
    }
    let mapping =
        Mapping { schema: Some(schema), schema_version: Some(schema.version), ..Mapping::default() };
    let mut changes = Vec::new();
    for (mapped, object) in instance.objects.iter_mut().zip(objects) {
        let (new, made) = mapping.apply(&object, state, mapped.stored)?;
        mapped.text = (!made.is_empty()).then_some(new.text);
        changes.extend(made);
    }
    changes.dedup();
    Ok(Some(changes))
}
