//! Resources, in the layout of version 4 and in that of versions 1 to 3.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::instance::Entry;
use super::{Instance, StateError};
use crate::address::{ModulePath, Provider, ResourceAddress, without_keys};
use crate::json::{Members, Node};

/// One resource of a state, with its instances.
pub struct Resource<'a> {
    /// `module.a["x"].module.b`, or empty in the root module.
    pub module: Cow<'a, str>,
    pub is_data: bool,
    pub type_name: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub provider: Arc<Provider>,
    /// The provider as it is written, with module and alias.
    pub provider_spelling: Option<Cow<'a, str>>,
    /// Where it starts in the state.
    pub offset: usize,
    /// From a state of version 1 to 3, where each instance is a resource and its attributes are flat.
    pub is_legacy: bool,
    /// True only if no two of its objects can have one key: it has just one, or current ones whose keys ascend.
    pub has_distinct_keys: bool,
    /// Set if its `mode` is neither of the two that there are.
    pub(super) unknown_mode: Option<Box<str>>,
    pub(super) legacy_index: Option<u64>,
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) state_text: &'a str,
}

/// A state has many resources and few providers.
#[derive(Default)]
pub(super) struct Providers<'a>(HashMap<Cow<'a, str>, Arc<Provider>>);

impl<'a> Providers<'a> {
    fn get(&mut self, spelling: Option<Cow<'a, str>>, kind: &str) -> Arc<Provider> {
        match spelling.filter(|spelling| !spelling.is_empty()) {
            Some(spelling) => self
                .0
                .entry(spelling)
                .or_insert_with_key(|spelling| Provider::from_state(Some(spelling), kind).into())
                .clone(),
            None => Provider::from_state(None, kind).into(),
        }
    }
}

fn object_at<'a>(text: &str, node: Node<'a>) -> Result<Members<'a>, StateError> {
    node.members().ok_or_else(|| StateError::malformed(text, node, "expected an object"))
}

fn list_at<'a>(text: &str, node: Option<Node<'a>>) -> Result<Vec<Node<'a>>, StateError> {
    let Some(node) = node else { return Ok(Vec::new()) };
    node.elements().ok_or_else(|| StateError::malformed(text, node, "expected a list"))
}

/// It is noted while reading, since a later pass over a large state has to fetch each instance from memory again.
fn has_distinct_keys(entries: &[Entry]) -> bool {
    let keys = entries.iter().map(|entry| {
        let key = entry.members.get("index_key").map_or("", Node::text);
        let is_plain = !key.contains('\\') && entry.members.get("deposed").is_none();
        is_plain.then_some((
            if key.starts_with('"') { 0 } else { key.len() },
            key.strip_suffix('"').unwrap_or(key),
        ))
    });
    keys.is_sorted_by(|a, b| a.is_some() && a < b)
}

impl<'a> Resource<'a> {
    pub(super) fn current(
        text: &'a str,
        members: &Members<'a>,
        instances: Vec<Members<'a>>,
        providers: &mut Providers<'a>,
    ) -> Result<Self, StateError> {
        let required = |name| {
            members.string(name).ok_or_else(|| {
                let problem = format!("a resource has no `{name}`");
                match members.0.first() {
                    Some(first) => StateError::malformed(text, first.key, &problem),
                    None => StateError::Malformed(problem),
                }
            })
        };
        let (mode, kind) = (required("mode")?, required("type")?);
        let is_data = mode == "data";
        let provider = providers.get(members.string("provider"), &kind);
        let mut entries = Vec::with_capacity(instances.len());
        // An instance with no members has nothing to find or to edit.
        entries.extend(instances.into_iter().enumerate().filter_map(|(position, members)| {
            let own = members.string("provider").map(|own| providers.get(Some(own), &kind));
            Some(Entry { position, offset: members.offset_in(text)?, provider: own, members })
        }));
        Ok(Resource {
            module: members.string("module").unwrap_or_default(),
            name: required("name")?,
            provider_spelling: members.string("provider"),
            offset: members.offset_in(text).unwrap_or_default(),
            is_legacy: false,
            has_distinct_keys: has_distinct_keys(&entries),
            unknown_mode: (!is_data && mode != "managed").then(|| mode.into()),
            legacy_index: None,
            entries,
            state_text: text,
            is_data,
            type_name: kind,
            provider,
        })
    }

    pub(super) fn legacy(text: &'a str, modules: &[Members<'a>]) -> Result<Vec<Self>, StateError> {
        let (mut resources, mut providers) = (Vec::new(), Providers::default());
        for module in modules {
            let names = list_at(text, module.get("path"))?.into_iter().skip(1).filter_map(Node::string);
            let path = names.map(|name| format!("module.{name}")).collect::<Vec<_>>().join(".");
            let Some(listed) = module.get("resources") else { continue };
            let listed = object_at(text, listed)?;
            // Collected by key, because Terraform reads only the last of duplicates.
            let by_key: BTreeMap<_, _> = listed.0.iter().map(|member| (member.name(), member)).collect();
            for (key, member) in by_key {
                let members = object_at(text, member.value)?;
                let (is_data, kind, name, legacy_index) = split_legacy_key(&key).ok_or_else(|| {
                    StateError::malformed(text, member.key, "expected a key like `type.name`")
                })?;
                let mut entries = Vec::new();
                let deposed =
                    (1..).zip(list_at(text, members.get("deposed"))?).filter(|(_, node)| !node.is_null());
                for (position, node) in
                    members.get("primary").map(|node| (0, node)).into_iter().chain(deposed)
                {
                    let (offset, members) = (node.span_in(text).start, object_at(text, node)?);
                    entries.push(Entry { position, offset, members, provider: None });
                }
                resources.push(Resource {
                    module: path.clone().into(),
                    type_name: kind.to_owned().into(),
                    name: name.to_owned().into(),
                    provider: providers.get(members.string("provider"), kind),
                    provider_spelling: members.string("provider"),
                    offset: member.value.span_in(text).start,
                    is_legacy: true,
                    has_distinct_keys: false,
                    unknown_mode: None,
                    state_text: text,
                    is_data,
                    legacy_index,
                    entries,
                });
            }
        }
        Ok(resources)
    }

    pub fn address(&self) -> ResourceAddress {
        let (type_name, name) = (self.type_name.to_string(), self.name.to_string());
        ResourceAddress { module: ModulePath::new(&self.module), is_data: self.is_data, type_name, name }
    }

    /// The same as [`ResourceAddress::in_configuration`], but quick enough for every resource of a large state.
    pub fn as_dependency(&self) -> String {
        let dot = if self.module.is_empty() { "" } else { "." };
        [&*self.module_call(), dot, if self.is_data { "data." } else { "" }, &self.type_name, ".", &self.name]
            .concat()
    }

    /// The module without instance keys, as `dependencies` name it.
    pub fn module_call(&self) -> Cow<'_, str> {
        if self.module.contains('[') {
            without_keys(&self.module).into()
        } else {
            Cow::Borrowed(&self.module)
        }
    }

    pub fn node(&self) -> Node<'a> {
        Node::at(self.state_text, self.offset)
    }

    /// Current and deposed objects.
    pub fn instances(&self) -> impl Iterator<Item = Instance<'_>> {
        self.entries.iter().map(|entry| Instance { resource: self, entry: Some(entry) })
    }

    pub fn instance_at(&self, position: usize) -> Option<Instance<'_>> {
        let found = self.entries.binary_search_by_key(&position, |entry| entry.position).ok()?;
        Some(Instance { resource: self, entry: Some(&self.entries[found]) })
    }

    /// The first instance, or one with no attributes if it has none.
    pub fn representative(&self) -> Instance<'_> {
        Instance { resource: self, entry: self.entries.first() }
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
