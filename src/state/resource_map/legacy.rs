//! The changes of a [`ResourceMap`] in a state of version 2 or 3, where objects can only be removed and tainted.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::ResourceMap;
use crate::address::InstanceAddress;
use crate::json;
use crate::json::{Node, Path, describe_error, edit_text, edit_tree};
use crate::state::{Draft, SelfCheck};

pub fn draft(map: &ResourceMap) -> Result<Draft> {
    let state = map.state;
    let span = state.member_span("modules").context(SelfCheck::MISMATCH)?;
    let modules = Node::at(state.text, span.start);
    let mut paths = HashMap::new();
    for (number, module) in modules.elements().unwrap_or_default().into_iter().enumerate() {
        let listed =
            module.members().and_then(|module| module.get("resources")?.members()).unwrap_or_default();
        for member in &listed.0 {
            let path = Path(vec![number.into()]).child("resources").child(member.name().as_ref());
            paths.insert(member.value.span_in(state.text).start, path);
        }
    }
    let mut edits = Vec::new();
    for resource in &state.resources {
        let path = paths.get(&resource.offset).context(SelfCheck::MISMATCH)?;
        let address = InstanceAddress { resource: resource.address(), key: resource.representative().key() }
            .normalized();
        let Some(instance) = map.get(&address) else {
            edits.push(json::Edit { path: path.clone(), value: None });
            continue;
        };
        for stored in resource.instances() {
            let deposed = stored.position().checked_sub(1);
            let object_path =
                deposed.map_or(path.child("primary"), |number| path.child("deposed").child(number));
            match instance.objects.iter().find(|object| object.stored.offset() == stored.offset()) {
                None => edits.push(json::Edit { path: object_path, value: None }),
                Some(object) if object.is_tainted != stored.is_tainted() => {
                    let value = Some(object.is_tainted.into());
                    edits.push(json::Edit { path: object_path.child("tainted"), value });
                }
                Some(_) => {}
            }
        }
    }
    if edits.is_empty() {
        return Ok(Draft::default());
    }
    let text = edit_text(modules.text(), &edits, &state.style, &state.top_margin())?;
    let mut tree: Value = modules.decode().map_err(|error| anyhow!(describe_error(&error)))?;
    edit_tree(&mut tree, &edits)?;
    ensure!(serde_json::from_str::<Value>(&text).is_ok_and(|read| read == tree), SelfCheck::MISMATCH);
    let mut draft = Draft::default();
    draft.modules = Some(text);
    Ok(draft)
}
