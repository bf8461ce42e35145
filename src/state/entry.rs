//! The parser's record of an instance.
//!
//! A large state does not fit the processor's cache, so a later pass that returns to the text of each instance is slow.
//! The facts that such passes need are noted here, and members that many instances have alike are kept once.

use std::hash::{BuildHasher, Hasher};
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};
use smol_str::SmolStr;

use super::letter_case;
use crate::address::{Key, Provider};
use crate::json::{Cursor, Members, Node};

/// The members that differ from one instance to the next.
pub const DISTINCT: [&str; 3] = ["attributes", "index_key", "identity"];

/// The parser's record of one instance.
pub(super) struct Entry<'a> {
    /// The instance's position in `instances`. In versions 1 to 3, 0 is the primary and the deposed ones follow.
    pub position: usize,
    pub offset: usize,
    /// The state's text from the instance's start on.
    rest: &'a str,
    /// The members that [`DISTINCT`] names.
    distinct: [Option<Node<'a>>; DISTINCT.len()],
    /// All other members. They lie in the first instance that has the same ones, which may be another.
    pub shared: Arc<Members<'a>>,
    /// The key in `index_key`.
    pub key: Key,
    /// The `id` in `attributes`.
    pub id: Option<Node<'a>>,
    /// A hash of the keys at every depth of `attributes`.
    pub key_hash: u64,
    /// The instance's own provider, which OpenTofu's provider `for_each` gives it.
    pub provider: Option<Arc<Provider>>,
}

impl<'a> Entry<'a> {
    pub fn read(cursor: &mut Cursor<'a>, position: usize, interner: &mut Interner<'a>) -> Option<Self> {
        let (offset, mut distinct, mut id, mut key_hash) = (cursor.at, [None; DISTINCT.len()], None, 0);
        interner.unshared.0.clear();
        cursor.each_member(|key, name, cursor| {
            let value;
            if name == "attributes" {
                (value, id, key_hash) = read_attributes(cursor)?;
            } else {
                value = cursor.node()?;
            }
            match DISTINCT.iter().position(|distinct| *distinct == name) {
                Some(slot) => distinct[slot] = Some(value),
                None => interner.unshared.push(key, name, value),
            }
            Some(())
        })?;
        let (rest, shared) = (&cursor.text[offset..], interner.share());
        let entry =
            Entry { position, offset, rest, distinct, shared, key: Key::None, id, key_hash, provider: None };
        Some(Entry { key: entry.get("index_key").and_then(read_key).unwrap_or_default(), ..entry })
    }

    /// All members, which are read again from the text.
    pub fn members(&self) -> Option<Members<'a>> {
        Cursor { text: self.rest, at: 0 }.members(|_, _| Some(false))
    }

    pub fn is_empty(&self) -> bool {
        self.distinct.iter().all(Option::is_none) && self.shared.0.is_empty()
    }

    /// A member's value, unless it is absent or null.
    #[inline]
    pub fn get(&self, name: &str) -> Option<Node<'a>> {
        match DISTINCT.iter().position(|distinct| *distinct == name) {
            Some(slot) => self.distinct[slot].filter(|value| !value.is_null()),
            None => self.shared.get(name),
        }
    }
}

fn read_key(key: Node) -> Option<Key> {
    let index = || key.text().parse().ok().map(Key::Index);
    let name = key.string().map(|name| Key::Name(name.into()));
    name.or_else(index).or_else(|| key.decode().ok().map(Key::from_json))
}

/// The attributes, their `id`, and the hash of their keys.
fn read_attributes<'a>(cursor: &mut Cursor<'a>) -> Option<(Node<'a>, Option<Node<'a>>, u64)> {
    // The seed is random, so that no state can be made to have two lists of keys with one hash.
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let (text, mut hasher, mut id) = (cursor.text, SEED.build_hasher(), None);
    let attributes = cursor.node_with_keys(|key| {
        let quoted = &text.as_bytes()[key.span.clone()];
        hasher.write(quoted);
        let spells_id = || Node::at(text, key.span.start).string().is_some_and(|name| name == "id");
        if key.depth == 1 && (quoted == b"\"id\"" || (key.has_escapes && spells_id())) {
            id = Some(key.value);
        }
    })?;
    Some((attributes, id.map(|offset| Node::at(text, offset)).filter(|id| !id.is_null()), hasher.finish()))
}

/// The first of each of the strings, providers and sets of fields that a state repeats.
#[derive(Default)]
pub(super) struct Interner<'a> {
    strings: HashMap<Node<'a>, Option<SmolStr>>,
    providers: HashMap<Node<'a>, Option<Arc<Provider>>>,
    shared: HashSet<Arc<Members<'a>>>,
    /// The set that was shared last. Neighbours are mostly alike, and comparing is quicker than looking up.
    last: Arc<Members<'a>>,
    /// The members of the instance that is being read.
    unshared: Members<'a>,
    /// Whether the name of a field so far was not in lower case.
    pub has_seen_unusual_name: bool,
}

impl<'a> Interner<'a> {
    pub fn string(&mut self, node: Option<Node<'a>>) -> Option<SmolStr> {
        self.strings.entry(node?).or_insert_with_key(|node| node.string().map(Into::into)).clone()
    }

    /// The provider of a resource of the type `kind`.
    pub fn provider(&mut self, spelling: Option<Node<'a>>, kind: &str) -> Arc<Provider> {
        let read = |node: &Node| {
            let spelling = node.string().filter(|spelling| !spelling.is_empty())?;
            Some(Provider::from_state(Some(&spelling), kind).into())
        };
        let named = spelling.and_then(|node| self.providers.entry(node).or_insert_with_key(read).clone());
        named.unwrap_or_else(|| Provider::from_state(None, kind).into())
    }

    fn share(&mut self) -> Arc<Members<'a>> {
        if *self.last != self.unshared {
            self.last = self.shared.get(&self.unshared).cloned().unwrap_or_else(|| {
                self.has_seen_unusual_name |= letter_case::has_unusual_field(&self.unshared);
                let first = Arc::new(self.unshared.clone());
                self.shared.insert(first.clone());
                first
            });
        }
        self.last.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<'a>(text: &'a str, interner: &mut Interner<'a>) -> Entry<'a> {
        Entry::read(&mut Cursor { text, at: 0 }, 0, interner).unwrap()
    }

    #[test]
    fn each_member_and_the_id_are_those_that_reading_all_gives() {
        let mut interner = Interner::default();
        for text in [
            r#"{"attributes": {"a": {"id": 0}, "id": 1, "z": {"id": 2}}, "private": "a", "index_key": 1}"#,
            r#"{"attributes": {"id": 1, "id": 2}, "private": "a", "private": "b", "identity": {"id": 3}}"#,
            r#"{"attributes": {"id": 1, "\u0069d": 2}, "private": "b", "index_key": 1, "index_key": null}"#,
            r#"{"attributes": {"id": 1}, "attribute\u0073": {"a": {"id": 0}}, "private": "a"}"#,
            r#"{"attributes": {"id": 1, "id": null}}"#,
            r#"{"attributes": {"id": 1}, "attributes": null, "status": "a"}"#,
            r#"{"attributes": [{"id": 1}, "id"], "private": null}"#,
        ] {
            let (entry, all) = (read(text, &mut interner), Node::at(text, 0).members().unwrap());
            for name in DISTINCT.into_iter().chain(["private", "status"]) {
                assert!(entry.get(name) == all.get(name), "{name} in {text}");
            }
            let id = all.get("attributes").and_then(Node::members).and_then(|members| members.get("id"));
            assert!(entry.id == id, "{text}");
        }
    }

    #[test]
    fn the_hash_of_the_keys_depends_on_each_key_and_on_no_value() {
        let hash = |text| read(text, &mut Interner::default()).key_hash;
        let first = hash(r#"{"attributes": {"a": 1, "b": [{"c": "d"}]}}"#);
        assert_eq!(first, hash(r#"{"index_key": 1, "attributes": {"a": "x", "b": [{"c": null}, 2]}}"#));
        assert_ne!(first, hash(r#"{"attributes": {"a": 1, "b": [{"token": "d"}]}}"#));
        assert_ne!(first, hash(r#"{"attributes": {"a": 1, "bc": []}}"#));
    }
}
