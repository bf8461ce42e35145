//! Resources and instances, in the layout of version 4 and in that of versions 1 to 3.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use super::address::index_text;
use super::{Address, Provider, StateError};
use crate::json::{Members, Node};

pub struct Resource<'a> {
    /// `module.a["x"].module.b`, or empty in the root module.
    pub module: Cow<'a, str>,
    pub is_data: bool,
    pub kind: Cow<'a, str>,
    pub name: Cow<'a, str>,
    provider: Option<Cow<'a, str>>,
    body: Body<'a>,
}

enum Body<'a> {
    Current { instances: Option<Node<'a>> },
    Legacy { index: Option<u64>, primary: Option<Node<'a>>, deposed: Option<Node<'a>> },
}

pub struct Instance<'a> {
    pub address: Address,
    /// Under `count` or `for_each`.
    pub key: Option<Value>,
    pub provider: Provider,
    pub node: Node<'a>,
    /// From a state of version 1 to 3, where `attributes` is flat.
    pub(super) is_legacy: bool,
}

fn object_at<'a>(text: &str, node: Node<'a>) -> Result<Members<'a>, StateError> {
    node.members().ok_or_else(|| StateError::malformed(text, node, "expected an object"))
}

fn list_at<'a>(text: &str, node: Option<Node<'a>>) -> Result<Vec<Node<'a>>, StateError> {
    let Some(node) = node else { return Ok(Vec::new()) };
    node.elements().ok_or_else(|| StateError::malformed(text, node, "expected a list"))
}

impl<'a> Resource<'a> {
    pub(super) fn current(text: &str, members: &Members<'a>) -> Result<Self, StateError> {
        let required = |name| {
            members.string(name).ok_or_else(|| {
                let problem = format!("a resource has no `{name}`");
                match members.0.first() {
                    Some(first) => StateError::malformed(text, first.key, &problem),
                    None => StateError::Malformed(problem),
                }
            })
        };
        Ok(Resource {
            module: members.string("module").unwrap_or_default(),
            is_data: required("mode")? == "data",
            kind: required("type")?,
            name: required("name")?,
            provider: members.string("provider"),
            body: Body::Current { instances: members.get("instances") },
        })
    }

    pub(super) fn legacy(text: &str, modules: &[Members<'a>]) -> Result<Vec<Self>, StateError> {
        let mut resources = Vec::new();
        for module in modules {
            let names = list_at(text, module.get("path"))?.into_iter().skip(1).filter_map(Node::string);
            let path = names.map(|name| format!("module.{name}")).collect::<Vec<_>>().join(".");
            let Some(entries) = module.get("resources") else { continue };
            let entries = object_at(text, entries)?;
            // Collected by key, because Terraform reads only the last of duplicates.
            let by_key: BTreeMap<_, _> = entries.0.iter().map(|entry| (&entry.name, entry)).collect();
            for (key, entry) in by_key {
                let members = object_at(text, entry.value)?;
                let (is_data, kind, name, index) = split_legacy_key(key).ok_or_else(|| {
                    StateError::malformed(text, entry.key, "expected a key like `type.name`")
                })?;
                resources.push(Resource {
                    module: path.clone().into(),
                    is_data,
                    kind: kind.to_owned().into(),
                    name: name.to_owned().into(),
                    provider: members.string("provider"),
                    body: Body::Legacy {
                        index,
                        primary: members.get("primary"),
                        deposed: members.get("deposed"),
                    },
                });
            }
        }
        Ok(resources)
    }

    /// The address without an instance key.
    pub fn address(&self) -> String {
        let dot = if self.module.is_empty() { "" } else { "." };
        let data = if self.is_data { "data." } else { "" };
        format!("{}{dot}{data}{}.{}", self.module, self.kind, self.name)
    }

    /// Current and deposed objects. `text` is the state that this resource came from.
    pub fn instances(&self, text: &str) -> Result<Vec<Instance<'a>>, StateError> {
        let instance = |node, key: Option<Value>, deposed, provider: Option<&str>| Instance {
            address: Address { instance: self.address() + &index_text(key.as_ref()), deposed },
            key,
            provider: Provider::from_state(provider.or(self.provider.as_deref()), &self.kind),
            node,
            is_legacy: matches!(self.body, Body::Legacy { .. }),
        };
        match self.body {
            Body::Current { instances } => list_at(text, instances)?
                .into_iter()
                .map(|node| {
                    let members = object_at(text, node)?;
                    let key = members.get("index_key").and_then(|key| key.decode().ok());
                    let deposed =
                        members.string("deposed").filter(|key| !key.is_empty()).map(Cow::into_owned);
                    Ok(instance(node, key, deposed, members.string("provider").as_deref()))
                })
                .collect(),
            Body::Legacy { index, primary, deposed } => {
                let deposed = list_at(text, deposed)?.into_iter().enumerate();
                let objects = primary.map(|node| (node, None)).into_iter();
                let objects = objects.chain(deposed.map(|(number, node)| (node, Some(number.to_string()))));
                Ok(objects
                    .map(|(node, deposed)| instance(node, index.map(Value::from), deposed, None))
                    .collect())
            }
        }
    }
}

impl Instance<'_> {
    /// Read without decoding the other attributes.
    pub fn id(&self) -> Option<String> {
        let members = self.node.members()?;
        let holder = members.get("attributes").or(members.get("attributes_flat")).and_then(Node::members);
        members.string("id").or_else(|| holder?.string("id")).map(Cow::into_owned)
    }

    /// The version of the resource type's schema under which it was written.
    pub fn schema_version(&self) -> u64 {
        let read = |members: Members| {
            let holder = if self.is_legacy { members.get("meta")?.members()? } else { members };
            holder.get("schema_version")?.text().trim_matches('"').parse().ok()
        };
        self.node.members().and_then(read).unwrap_or(0)
    }
}

/// Splits `type.name`, `type.name.0` or `data.type.name`.
fn split_legacy_key(key: &str) -> Option<(bool, &str, &str, Option<u64>)> {
    let (is_data, key) = key.strip_prefix("data.").map_or((false, key), |rest| (true, rest));
    let (kind, rest) = key.split_once('.')?;
    let indexed = rest.rsplit_once('.').and_then(|(name, index)| Some((name, Some(index.parse().ok()?))));
    let (name, index) = indexed.unwrap_or((rest, None));
    Some((is_data, kind, name, index))
}
