//! The text of the changed resources of a [`ResourceMap`], and their positions in a state of version 4.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::dependencies::Renames;
use super::{MappedObject, ResourceMap};
use crate::address::{InstanceAddress, ProviderConfig, ResourceAddress};
use crate::json;
use crate::json::{Node, Path, Style, edit_text};
use crate::state::{Draft, Instance, Resource, SelfCheck};

/// The fields of an object that a change of the map may rewrite.
const REWRITTEN: [&str; 4] = ["index_key", "status", "provider", "dependencies"];

pub fn draft(map: &ResourceMap, renames: &Renames) -> Result<Draft> {
    let (state, mut draft) = (map.state, Draft::default());
    let text =
        |address: &ResourceAddress| resource_text(map, address, renames).with_context(|| address.to_string());
    let mut placed = HashSet::new();
    for (number, resource) in state.resources.iter().enumerate() {
        let address = InstanceAddress::from(resource.address()).normalized().resource;
        if let Some(address) = map.touched.get(&address) {
            // A damaged state may have one resource twice, and the first then takes all its objects.
            let new = if placed.insert(address) { text(address)? } else { None };
            if new.as_deref() != Some(resource.node().text()) {
                draft.resources.insert(number, new);
            }
        }
    }
    let mut added = Vec::from_iter(map.touched.iter().filter(|address| !placed.contains(address)));
    added.sort_by_key(|address| order_of(address));
    for address in added {
        let by_order = || state.resources.partition_point(|other| rank(other) < order_of(address));
        let number = map.retyped.get(address).copied().unwrap_or_else(by_order);
        if let Some(text) = text(address)? {
            draft.insertions.entry(number).or_default().push(text);
        }
    }
    Ok(draft)
}

/// The key by which Terraform sorts the resources that it writes.
type SortKey<'t> = (&'t str, bool, &'t str, &'t str);

fn order<'t>(module: &'t str, is_data: bool, type_name: &'t str, name: &'t str) -> SortKey<'t> {
    (module, !is_data, type_name, name)
}

pub fn rank<'r>(resource: &'r Resource) -> SortKey<'r> {
    order(&resource.module, resource.is_data, &resource.type_name, &resource.name)
}

pub fn order_of(address: &ResourceAddress) -> SortKey<'_> {
    order(address.module.as_str(), address.is_data, &address.type_name, &address.name)
}

/// The text of a resource. `None` if the map has nothing at this address.
pub fn resource_text(
    map: &ResourceMap,
    address: &ResourceAddress,
    renames: &Renames,
) -> Result<Option<String>> {
    let instances = Vec::from_iter(map.in_resource(address));
    let Some(&(first_address, first)) = instances.first() else { return Ok(None) };
    let style = &map.state.style;
    let margin = map.state.resource_margin();
    let inner = style.indented(&margin);
    let mut objects = Vec::new();
    for (instance_address, instance) in &instances {
        for object in &instance.objects {
            objects.push(object_text(object, instance_address, renames, style, &style.indented(&inner))?);
        }
    }

    // The instances are left out until the end, so that the other edits do not copy them.
    let mut header = Editor { text: first.origin.node().text().to_owned(), style, margin: &margin };
    header.set("instances", Some(json!([])))?;
    let has_each = header.get("each").is_some()
        || first.provider.as_deref().is_some_and(ProviderConfig::is_legacy_spelling);
    if has_each && !objects.is_empty() && first.origin.representative().key() != first_address.key {
        // Terraform 0.12 goes by this, and not by the keys.
        let each = first_address.key.to_value().map(|key| if key.is_string() { "map" } else { "list" });
        header.set("each", each.map(Value::from))?;
    }
    if first.provider.as_deref() != first.origin.provider_spelling.as_deref() {
        header.set("provider", first.provider.clone().map(Value::from))?;
    }
    header.set("type", Some(address.type_name.as_str().into()))?;
    header.set("name", Some(address.name.as_str().into()))?;
    if first.origin.module != address.module.as_str() {
        let module = address.module.as_str();
        header.set("module", (!module.is_empty()).then(|| module.into()))?;
    }
    let span = header.get("instances").context(SelfCheck::MISMATCH)?.span_in(&header.text);
    header.text.replace_range(span, &style.enclose(['[', ']'], &objects, &inner));
    Ok(Some(header.text))
}

fn object_text(
    object: &MappedObject,
    address: &InstanceAddress,
    renames: &Renames,
    style: &Style,
    margin: &str,
) -> Result<String> {
    let (original, as_read) = (object.json(), |read: Instance| (read.is_tainted(), read.key()));
    let edited = object.text.as_ref().map(|text| object.stored.with_text(text, &as_read));
    let (was_tainted, old_key) = edited.unwrap_or_else(|| as_read(object.stored));
    let mut editor = Editor { text: original.to_owned(), style, margin };
    if let Some(dependencies) = renames.follow(object.stored, &address.resource) {
        editor.set("dependencies", Some(dependencies).filter(|names| !names.is_empty()).map(Value::from))?;
    }
    if object.provider.is_some() || MappedObject::new(object.stored).provider.is_some() {
        editor.set("provider", object.provider.clone().map(Value::from))?;
    }
    if object.is_tainted != was_tainted {
        editor.set("status", object.is_tainted.then(|| "tainted".into()))?;
    }
    if address.key != old_key {
        editor.set("index_key", address.key.to_value())?;
    }
    let keeps_the_rest = editor.text == original || kept_members(&editor.text) == kept_members(original);
    ensure!(keeps_the_rest, SelfCheck::MISMATCH);
    Ok(editor.text)
}

fn kept_members(text: &str) -> Vec<(&str, &str)> {
    let members = Node::at(text, 0).members().unwrap_or_default().0.into_iter();
    let kept = members.filter(|member| !REWRITTEN.contains(&&*member.name()));
    kept.map(|member| (member.key.text(), member.value.text())).collect()
}

/// The text of a JSON object whose members are being set.
struct Editor<'a> {
    text: String,
    style: &'a Style,
    margin: &'a str,
}

impl Editor<'_> {
    fn get(&self, name: &str) -> Option<Node<'_>> {
        Some(Node::at(&self.text, 0).members()?.find(name)?.value)
    }

    /// Sets a member, or removes it for `None`. A new one goes to the start, after any `index_key`, where Terraform
    /// puts most of them. A resource's `provider` goes before its `instances`.
    fn set(&mut self, name: &str, value: Option<Value>) -> Result<()> {
        let members = Node::at(&self.text, 0).members().context(SelfCheck::MISMATCH)?;
        let (old, inner) = (members.find(name), self.style.indented(self.margin));
        let instances = if name == "provider" { members.find("instances") } else { None };
        let next = instances.or_else(|| members.0.iter().find(|member| member.name() != "index_key"));
        match (old, &value, next) {
            (None, None, _) => {}
            (Some(old), Some(new), _)
                if !new.is_array() && old.value.decode::<Value>().is_ok_and(|old| old == *new) => {}
            (None, Some(new), Some(next)) => {
                let at = next.key.span_in(&self.text).start;
                self.text
                    .insert_str(at, &(self.style.member(name, new, &inner) + &self.style.separator(&inner)));
            }
            _ => {
                let edit = json::Edit { path: Path::key(name), value };
                self.text = edit_text(&self.text, &[edit], self.style, self.margin)?;
            }
        }
        Ok(())
    }
}
