//! Making an object fit a new type, for `mv --retype` and for a migration's `retype` block.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::Value;

use super::Editor;
use crate::address::{Provider, ResourceAddress};
use crate::evidence::{MovedObject, Moving, Schema, Schemas};
use crate::json::Path;
use crate::redact::{Change, strings_in};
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
fn conform(instance: &mut MappedInstance, schema: &Schema, state: &State) -> Result<Option<Vec<Change>>> {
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

/// Gives all objects of an instance what the provider's mover has made of them, and gives the changes.
fn take_moved(
    instance: &mut MappedInstance,
    moved: Vec<MovedObject>,
    schema: &Schema,
    state: &State,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for (mapped, MovedObject { attributes, private }) in instance.objects.iter_mut().zip(moved) {
        let (old, margin) = (Object::read(mapped.stored)?, state.margin_at(mapped.stored.offset()));
        let marked = Vec::from_iter(
            old.sensitive_paths().iter().filter_map(|mark| old.get(mark)).flat_map(strings_in),
        );
        let new = old.with_content(&attributes, &private, &state.style, margin)?;
        let names = [&old, &new].map(|object| {
            object.attributes.as_object().into_iter().flatten().map(|(name, _)| Path::key(name))
        });
        for path in BTreeSet::from_iter(names.into_iter().flatten()) {
            let [before, after] =
                [&old, &new].map(|object| object.get(&path).filter(|value| !value.is_null()));
            if before != after {
                changes.push(Change::hidden(&path, before, after));
            }
        }
        // A marked value may have another name now.
        let holds_marked =
            |value: &Value| strings_in(value).iter().any(|text| !text.is_empty() && marked.contains(text));
        let members = new.attributes.as_object().into_iter().flatten();
        let renamed =
            members.filter(|(name, value)| old.attributes.get(name) != Some(value) && holds_marked(value));
        let marks = Vec::from_iter(renamed.map(|(name, _)| Path::key(name)));
        let mapping = Mapping { schema_version: Some(schema.version), ..Mapping::default() };
        let (new, of_fields) =
            mapping.apply(&new.marked(&marks, &state.style, margin)?, state, mapped.stored)?;
        changes.extend(of_fields);
        mapped.text = Some(new.text);
    }
    Ok(changes)
}

/// Makes an instance fit its new type: by the provider's own mover, or else as far as the schema tells. It warns of what
/// remains in doubt, and gives the changes.
pub(super) fn retype(
    instance: &mut MappedInstance,
    new: &ResourceAddress,
    source: &mut Editor,
    schemas: Option<&Schemas>,
) -> Result<Vec<Change>> {
    let (old, new_type, state) = (&instance.origin.type_name, &new.type_name, source.map.state);
    let provider = Provider::from_state(instance.provider.as_deref(), new_type);
    let Some((all, schema_source)) = schemas
        .and_then(|all| all.source_of(&provider))
        .and_then(|(_, found)| Some((found.schema()?, found)))
    else {
        source.unknown_types.insert(new_type.to_string());
        return Ok(Vec::new());
    };
    let Some(schema) = all.of(new.is_data, new_type) else {
        bail!(
            "the provider {} has no type {new_type}. If another provider has it, give --provider",
            provider.short()
        )
    };
    let mut moved = Vec::new();
    for mapped in instance.objects.iter().filter(|mapped| mapped.text.is_none() && !new.is_data) {
        match schema_source.move_object(mapped.stored, new_type, source.secrets) {
            Moving::Moved(object) => moved.push(object),
            Moving::NoMover => {}
            Moving::Refused(why) => bail!("the provider's own mover refuses it: {why}"),
            Moving::CannotTell(why) => {
                source.warnings.push(format!("the provider's own mover could not be asked: {why}"))
            }
        }
    }
    if !moved.is_empty() && moved.len() == instance.objects.len() {
        source.by_mover.insert(new_type.to_string());
        return take_moved(instance, moved, schema, state);
    }
    let changes = conform(instance, schema, state)?;
    source.warnings.push(match changes {
        Some(_) => format!(
            "the entry keeps the attributes that fit {new_type}, and gets that type's schema version. An attribute may \
             mean something else there than in {old}; --verify shows whether the plan keeps the object"
        ),
        None => format!(
            "the attributes and the schema version of {old} stay as they are, so they must fit {new_type}. --verify shows \
             whether they do"
        ),
    });
    Ok(changes.unwrap_or_default())
}
