//! The fields that an instance has beside its attributes. The view has `private` decoded.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::private::decode_private;
pub use super::private::encode_private;
use super::{Refusal, field_types, marks};
use crate::json::{self, Edit, Path, Step};

const PRIVATE: &str = "private";
/// The fields that cannot be edited. They make up the address, or must stay true to the attributes.
const FIXED: [&str; 5] = ["index_key", "deposed", "sensitive_attributes", "provider", "id"];

pub fn is_field(name: &str) -> bool {
    !name.starts_with("attributes")
}

pub fn is_editable(name: &str) -> bool {
    is_field(name) && !FIXED.contains(&name)
}

pub fn is_private(path: &Path) -> bool {
    matches!(path.in_fields(), Some([Step::Key(name), ..]) if name == PRIVATE)
}

fn decoded(private: &Value) -> Option<Value> {
    let json: Value = serde_json::from_slice(&decode_private(private.as_str()?)?).ok()?;
    (json.is_object() || json.is_null()).then_some(json)
}

pub fn view(name: &str, stored: Value) -> Value {
    (name == PRIVATE).then(|| decoded(&stored)).flatten().unwrap_or(stored)
}

/// Why no edit can give an instance a field of this name, or change it, if that is so.
pub fn refusal(name: &str, is_legacy: bool) -> Option<String> {
    match name {
        "type" | "name" | "module" | "mode" | "index_key" | "deposed" => Some(format!(
            "`{name}` is part of the address, and cannot be edited here. A `moved` block or `tfstate-fix \
             mv` changes an address"
        )),
        "provider" => {
            Some("`provider` cannot be edited here; `tfstate-fix replace-provider` changes it".into())
        }
        _ if !is_editable(name) => {
            Some(format!("`{name}` belongs to the attributes, and cannot be edited on its own"))
        }
        _ => {
            field_types::field(name, is_legacy).is_none().then(|| field_types::unknown_field(name, is_legacy))
        }
    }
}

/// Edits of the view of `instance`'s fields as edits of the instance itself.
pub fn lower(instance: &Value, edits: Vec<Edit>) -> Result<Vec<Edit>> {
    let (mut lowered, mut of_private) = (Vec::new(), Vec::new());
    for Edit { path, value } in edits {
        let edit = Edit { path: Path(path.0[1..].to_vec()), value };
        let drops_invalid_mark = edit.value.is_none()
            && edit.path.parent() == Path::key("sensitive_attributes")
            && edit.path.get(instance).is_some_and(|mark| !marks::is_path(mark));
        ensure!(
            drops_invalid_mark || matches!(edit.path.0.first(), Some(Step::Key(name)) if is_editable(name)),
            Refusal::new("that field cannot be edited: it belongs to the address or to the attributes")
        );

        let is_encoded = is_private(&path) && (edit.path.0.len() > 1 || edit.value.is_some());
        if is_encoded { &mut of_private } else { &mut lowered }.push(edit);
    }
    if !of_private.is_empty() {
        let mut fields = serde_json::json!({PRIVATE: view(PRIVATE, instance[PRIVATE].clone())});
        json::edit_tree(&mut fields, &of_private)?;
        let private = &fields[PRIVATE];
        ensure!(
            private.is_object() || private.is_null(),
            Refusal::new("`private` takes an object, and encodes it itself")
        );
        lowered.push(Edit { path: Path::key(PRIVATE), value: Some(encode_private(private)) });
    }
    Ok(lowered)
}
