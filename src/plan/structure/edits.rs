//! Edits of whole resources, as text that has been held against them.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::json::{Edit, Path, describe_error, edit_text, edit_tree};
use crate::plan::patch::Layer;
use crate::plan::repair::ProposedFix;
use crate::redact::Change;
use crate::state::{Instance, SelfCheck, State};

pub fn instance_path(instance: Instance) -> Path {
    Path::key("instances").child(instance.position())
}

/// An instance with the number of its resource, and a position in its `dependencies`.
pub type Dependency<'a> = (usize, Instance<'a>, usize);

impl ProposedFix {
    /// With no `new`, it is removed.
    pub(super) fn edit_dependency(&mut self, dependency: Dependency, old: &str, new: Option<&str>) {
        let (number, instance, position) = dependency;
        let path = instance_path(instance).child("dependencies").child(position);
        self.structure.push((number, Edit { path, value: new.map(Value::from) }));
        let shown = Path::field("dependencies").child(position);
        self.changes.push(Change::of_structure(instance.address(), shown, old, new));
    }
}

pub fn layer(state: &State, edits: impl Iterator<Item = (usize, Edit)>) -> Result<Layer> {
    let (mut by_resource, mut layer) = (BTreeMap::<usize, Vec<Edit>>::new(), Layer::default());
    edits.for_each(|(number, edit)| by_resource.entry(number).or_default().push(edit));
    for (number, edits) in by_resource {
        let resource = &state.resources[number];
        let mut tree: Value = resource
            .node()
            .decode()
            .map_err(|error| anyhow!("{}: {}", resource.address(), describe_error(&error)))?;
        let edits = without_emptied_lists(&tree, edits);
        if edits.iter().any(|edit| edit.path == Path::key("instances")) {
            layer.replace_resource(state, number, None);
            continue;
        }
        let text = edit_text(resource.node().text(), &edits, &state.style, state.margin_at(resource.offset))?;
        edit_tree(&mut tree, &edits)?;
        ensure!(serde_json::from_str::<Value>(&text).is_ok_and(|read| read == tree), SelfCheck::MISMATCH);
        layer.replace_resource(state, number, Some(text));
    }
    Ok(layer)
}

/// A list that would lose every element goes as a whole, as Terraform leaves an empty one out.
fn without_emptied_lists(resource: &Value, mut edits: Vec<Edit>) -> Vec<Edit> {
    let mut removals: HashMap<Path, usize> = HashMap::new();
    edits
        .iter()
        .filter(|edit| edit.value.is_none())
        .for_each(|edit| *removals.entry(edit.path.parent()).or_default() += 1);
    removals.retain(|list, removed| {
        list.get(resource).and_then(Value::as_array).is_some_and(|items| items.len() == *removed)
    });
    edits.retain(|edit| !removals.contains_key(&edit.path.parent()));
    edits.extend(removals.into_keys().map(|path| Edit { path, value: None }));
    edits
}
