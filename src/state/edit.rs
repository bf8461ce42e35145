//! Edits of the structure of a state, as new text for the resources that they touch.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::{Draft, SelfCheck, State};
use crate::json;
use crate::json::{Path, describe_error, edit_text, edit_tree};

/// The place of an object in a state. Its address would not do, since a damaged state may have that twice.
#[derive(Clone, Copy)]
pub struct InstanceId {
    /// The number of its resource.
    pub resource: usize,
    pub position: usize,
}

/// An edit of a state of version 4 that reaches beyond the attributes of an instance.
pub enum StateEdit {
    SetType {
        resource: usize,
        type_name: String,
    },
    SetProvider {
        resource: usize,
        spelling: String,
    },
    /// Replaces one element of `dependencies`, or removes it for `None`.
    SetDependency {
        of: InstanceId,
        position: usize,
        address: Option<String>,
    },
    /// A resource goes with its last instance.
    RemoveInstance(InstanceId),
}

impl StateEdit {
    /// The number of its resource, and the edit of that resource's JSON.
    fn lower(self) -> (usize, json::Edit) {
        let instance = |id: InstanceId| Path::key("instances").child(id.position);
        let (resource, path, text) = match self {
            StateEdit::SetType { resource, type_name } => (resource, Path::key("type"), Some(type_name)),
            StateEdit::SetProvider { resource, spelling } => {
                (resource, Path::key("provider"), Some(spelling))
            }
            StateEdit::SetDependency { of, position, address } => {
                (of.resource, instance(of).child("dependencies").child(position), address)
            }
            StateEdit::RemoveInstance(id) => (id.resource, instance(id), None),
        };
        (resource, json::Edit { path, value: text.map(Value::from) })
    }
}

impl Draft {
    /// Makes all the edits at once: each refers to `state` as it is now.
    pub fn of_edits(state: &State, edits: impl IntoIterator<Item = StateEdit>) -> Result<Self> {
        let (mut by_resource, mut draft) = (BTreeMap::<usize, Vec<json::Edit>>::new(), Draft::default());
        for (number, edit) in edits.into_iter().map(StateEdit::lower) {
            by_resource.entry(number).or_default().push(edit);
        }
        for (number, edits) in by_resource {
            let resource = &state.resources[number];
            let invalid = |error| anyhow!("{}: {}", resource.address(), describe_error(&error));
            let mut tree: Value = resource.node().decode().map_err(invalid)?;
            let edits = without_emptied_lists(&tree, edits);
            let had_instances = tree.get("instances").is_some();
            edit_tree(&mut tree, &edits)?;
            let text =
                edit_text(resource.node().text(), &edits, &state.style, state.margin_at(resource.offset))?;
            ensure!(serde_json::from_str::<Value>(&text).is_ok_and(|read| read == tree), SelfCheck::MISMATCH);
            let is_emptied = had_instances && tree.get("instances").is_none();
            draft.resources.insert(number, (!is_emptied).then_some(text));
        }
        Ok(draft)
    }
}

/// A list that would lose every element goes as a whole, as Terraform leaves an empty one out.
fn without_emptied_lists(resource: &Value, mut edits: Vec<json::Edit>) -> Vec<json::Edit> {
    let mut removals: HashMap<Path, usize> = HashMap::new();
    for edit in edits.iter().filter(|edit| edit.value.is_none()) {
        *removals.entry(edit.path.parent()).or_default() += 1;
    }
    removals.retain(|list, removed| {
        list.get(resource).and_then(Value::as_array).is_some_and(|items| items.len() == *removed)
    });
    edits.retain(|edit| !removals.contains_key(&edit.path.parent()));
    edits.extend(removals.into_keys().map(|path| json::Edit { path, value: None }));
    edits
}
