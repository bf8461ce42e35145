//! Resources, in the layout of version 4 and in that of versions 1 to 3.

use std::collections::BTreeMap;
use std::sync::Arc;

use smol_str::SmolStr;

use super::StateError;
use super::entry::{Entry, Interner};
use crate::address::{Key, ModulePath, Provider, ResourceAddress, without_keys};
use crate::json::{Cursor, Members, Node};

/// One resource of a state, with its instances.
///
/// Its names are copies, since in a large state they lie too far apart to be compared quickly.
pub struct Resource<'a> {
    /// The module, such as `module.a["x"].module.b`, or empty in the root module.
    pub module: SmolStr,
    pub is_data: bool,
    pub type_name: SmolStr,
    pub name: SmolStr,
    pub provider: Arc<Provider>,
    /// The provider as it is written, with module and alias.
    pub provider_spelling: Option<SmolStr>,
    /// The offset of the resource in the state's text.
    pub offset: usize,
    /// Whether the state is of version 1 to 3, where each instance is a resource and its attributes are flat.
    pub is_legacy: bool,
    /// Whether the program that wrote the state marks in its entries all that the provider's schema calls sensitive.
    pub has_schema_marks: bool,
    /// True only if no two of its objects can have one key: it has just one, or current ones whose keys ascend.
    pub has_distinct_keys: bool,
    /// The resource's `mode`, if that is neither "managed" nor "data".
    pub(super) unknown_mode: Option<Box<str>>,
    pub(super) legacy_index: Option<u64>,
    /// True for at least one resource of the state, if any has a field whose name is not in lower case.
    pub(super) may_have_unusual_names: bool,
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) state_text: &'a str,
}

fn object_at<'a>(text: &str, node: Node<'a>) -> Result<Members<'a>, StateError> {
    node.members().ok_or_else(|| not_an_object(text, node))
}

fn not_an_object(text: &str, node: Node) -> StateError {
    StateError::malformed(text, node, "expected an object")
}

fn list_at<'a>(text: &str, node: Option<Node<'a>>) -> Result<Vec<Node<'a>>, StateError> {
    let Some(node) = node else { return Ok(Vec::new()) };
    node.elements().ok_or_else(|| StateError::malformed(text, node, "expected a list"))
}

fn has_distinct_keys(entries: &[Entry]) -> bool {
    let keys = entries.iter().map(|entry| {
        let is_plain = !matches!(entry.key, Key::Other(_)) && entry.get("deposed").is_none();
        is_plain.then_some(&entry.key)
    });
    keys.is_sorted_by(|a, b| a.is_some() && a < b)
}

impl<'a> Resource<'a> {
    pub(super) fn current(
        text: &'a str,
        offset: usize,
        members: &Members<'a>,
        mut entries: Vec<Entry<'a>>,
        interner: &mut Interner<'a>,
    ) -> Result<Self, StateError> {
        let missing = |name| {
            let problem = format!("a resource has no `{name}`");
            match members.0.first() {
                Some(first) => StateError::malformed(text, first.key, &problem),
                None => StateError::Malformed(problem),
            }
        };
        let mode = members.string("mode").ok_or_else(|| missing("mode"))?;
        let kind = interner.string(members.get("type")).ok_or_else(|| missing("type"))?;
        let (is_data, provider) = (mode == "data", members.get("provider"));
        for entry in &mut entries {
            let spelling = entry.get("provider").filter(|node| node.string().is_some());
            entry.provider = spelling.map(|spelling| interner.provider(Some(spelling), &kind));
        }
        Ok(Resource {
            module: interner.string(members.get("module")).unwrap_or_default(),
            name: members.string("name").ok_or_else(|| missing("name"))?.into(),
            provider: interner.provider(provider, &kind),
            provider_spelling: interner.string(provider),
            offset,
            is_legacy: false,
            has_schema_marks: false,
            has_distinct_keys: has_distinct_keys(&entries),
            unknown_mode: (!is_data && mode != "managed").then(|| mode.into()),
            legacy_index: None,
            may_have_unusual_names: interner.has_seen_unusual_name,
            entries,
            state_text: text,
            is_data,
            type_name: kind,
        })
    }

    pub(super) fn legacy(text: &'a str, modules: &[Members<'a>]) -> Result<Vec<Self>, StateError> {
        let (mut resources, mut interner) = (Vec::new(), Interner::default());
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
                let primary = members.get("primary").map(|node| (0, node));
                for (position, node) in primary.into_iter().chain(deposed) {
                    let mut cursor = Cursor { text, at: node.span_in(text).start };
                    let entry = Entry::read(&mut cursor, position, &mut interner);
                    entries.push(entry.ok_or_else(|| not_an_object(text, node))?);
                }
                resources.push(Resource {
                    module: path.as_str().into(),
                    type_name: kind.into(),
                    name: name.into(),
                    provider: interner.provider(members.get("provider"), kind),
                    provider_spelling: interner.string(members.get("provider")),
                    offset: member.value.span_in(text).start,
                    is_legacy: true,
                    has_schema_marks: false,
                    has_distinct_keys: false,
                    unknown_mode: None,
                    state_text: text,
                    is_data,
                    legacy_index,
                    may_have_unusual_names: true,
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

    /// The address as [`ResourceAddress::in_configuration`] gives it, but quickly enough for every resource of a large state.
    pub fn as_dependency(&self) -> String {
        let dot = if self.module.is_empty() { "" } else { "." };
        [&*self.module_call(), dot, if self.is_data { "data." } else { "" }, &self.type_name, ".", &self.name]
            .concat()
    }

    /// The module without instance keys, as `dependencies` name it.
    pub fn module_call(&self) -> SmolStr {
        if self.module.contains('[') { without_keys(&self.module).into() } else { self.module.clone() }
    }

    pub fn node(&self) -> Node<'a> {
        Node::at(self.state_text, self.offset)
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
