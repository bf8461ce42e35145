//! Making the objects of an instance fit the schema of its new type.

use anyhow::Result;
use serde_json::Value;

use crate::evidence::Schema;
use crate::json::Path;
use crate::redact::Change;
use crate::state::{Action, Edit, MappedInstance, Object, State};

/// The edits that keep each attribute which fits, or can be converted without loss, and that set the version.
fn edits(object: &Object, schema: &Schema) -> Vec<Edit> {
    let edit = |path, value: Option<Value>| Edit { path, action: value.map_or(Action::Remove, Action::Set) };
    let outside = schema.keys_outside(&object.attributes).into_iter().map(|path| edit(path, None));
    let misfits =
        schema.misfits(&object.attributes).into_iter().map(|misfit| edit(misfit.path, misfit.converted));
    // An identity belongs to its type, and the provider stores the new one at the next refresh.
    let fields = [
        ("schema_version", Some(schema.version.into())),
        ("identity", None),
        ("identity_schema_version", Some(0.into())),
    ];
    let fields =
        fields.into_iter().map(|(name, value)| (Path::field(name), value)).filter(|(path, value)| {
            object.get(path).unwrap_or(&Value::Null) != value.as_ref().unwrap_or(&Value::Null)
                && (object.get(path).is_some() || value.as_ref().is_some_and(|value| value != 0))
        });
    outside.chain(misfits).chain(fields.map(|(path, value)| edit(path, value))).collect()
}

/// Gives the changes, or `None` if the instance stays as it is: flat attributes need the provider's own upgrade.
pub fn conform(instance: &mut MappedInstance, schema: &Schema, state: &State) -> Result<Option<Vec<Change>>> {
    let objects: Vec<_> =
        instance.objects.iter().map(|own| Object::read(own.stored)).collect::<Result<_>>()?;
    if objects.iter().any(Object::is_flat) || instance.objects.iter().any(|own| own.text.is_some()) {
        return Ok(None);
    }
    let mut changes = Vec::new();
    for (own, object) in instance.objects.iter_mut().zip(objects) {
        let edits = edits(&object, schema);
        if edits.is_empty() {
            continue;
        }
        for Edit { path, action } in &edits {
            let (old, new) = (object.get(path), if let Action::Set(new) = action { Some(new) } else { None });
            // Neither schema says any longer whether these are secret, and a key of a map may be one too.
            let place =
                Path(path.0.iter().take(if path.in_fields().is_some() { 2 } else { 1 }).cloned().collect());
            changes.push(match (new, place == *path) {
                (Some(new), _) if path.in_fields().is_some() => Change::of_version(path, old, new),
                (_, true) => Change::hidden(path, old, new),
                (_, false) => Change::hidden(&place, object.get(&place), object.get(&place)),
            });
        }
        own.text = Some(object.edited(&edits, &state.style, state.margin_at(own.stored.offset()))?.text);
    }
    changes.dedup();
    Ok(Some(changes))
}
