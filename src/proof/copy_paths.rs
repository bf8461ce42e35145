//! Taking the path of the scratch copy out of a plan that was made there, as `path.cwd` and `abspath` put it in.

use anyhow::Result;
use serde_json::{Value, json};

use crate::evidence::known_to_differ;
use crate::json::Path;

/// Plan JSON with the real paths, and without the changes that the path of the copy alone causes. `None` if it has no
/// path of the copy.
pub fn with_real_paths(json: &[u8], [prefix, real_start]: &[String; 2]) -> Result<Option<Vec<u8>>> {
    if memchr::memmem::find(json, prefix.as_bytes()).is_none() {
        return Ok(None);
    }
    let text = std::str::from_utf8(json)?;
    let (made, mut real): (Value, Value) =
        (serde_json::from_str(text)?, serde_json::from_str(&text.replace(prefix, real_start))?);
    let resources = (0..made["resource_changes"].as_array().map_or(0, Vec::len))
        .map(|number| format!("/resource_changes/{number}/change"));
    let names = made["output_changes"].as_object().into_iter().flat_map(|outputs| outputs.keys());
    let outputs = names.map(|name| format!("/output_changes/{name}"));
    for pointer in resources.chain(outputs) {
        if let Some(change) =
            real.pointer_mut(&pointer).filter(|change| made.pointer(&pointer) != Some(change))
        {
            drop_effects(change);
        }
    }
    Ok(Some(serde_json::to_vec(&real)?))
}

fn drop_effects(change: &mut Value) {
    let (before, after) = (&change["before"], &change["after"]);
    let is_real =
        |cause: &&Value| Path::from_json(cause).is_none_or(|path| path.get(before) != path.get(after));
    let causes = change["replace_paths"].as_array().map_or(&[][..], Vec::as_slice);
    let real = Vec::from_iter(causes.iter().filter(is_real).cloned());
    let is_forced = causes.is_empty() && change["actions"] != json!(["update"]);
    if real.is_empty() && !is_forced {
        let differs = known_to_differ(before, after, &change["after_unknown"]);
        change["actions"] = json!([if differs { "update" } else { "no-op" }]);
    }
    change["replace_paths"] = real.into();
}
