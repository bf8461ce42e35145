//! Flat attributes: `a.0.b = "x"`, with `.#` counting a list or set and `.%` counting a map.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value;

use super::{Edit, EditAction, Refusal};
use crate::base::quoted;
use crate::json::{Path, Step};

/// The deepest nesting that is read. Dots beyond it stay part of a key.
const MAX_DEPTH: usize = 64;
/// The most elements that a count may claim beyond its keys. An element whose values are all null has no keys.
const MAX_KEYLESS_ELEMENTS: usize = 256;

const NEEDS_HASH: Refusal =
    Refusal::new("it would need a new set key in flat attributes, which only the provider can compute");
const BAD_COUNT: Refusal = Refusal::new("the count in the flat attributes disagrees with the elements");
const NO_SUCH_PATH: Refusal = Refusal::new("the path does not exist in the flat attributes");

/// Flat attributes, or a part of them, as a tree.
#[derive(Clone)]
pub struct Flat {
    shape: Shape,
    /// The counting key (`#` or `%`) and its text.
    count: Option<(char, String)>,
    children: Vec<(String, Flat)>,
}

/// What one node of flat attributes stands for.
#[derive(Clone, PartialEq)]
enum Shape {
    Scalar(String),
    /// A null, which flat storage leaves out.
    Absent,
    List,
    HashedSet,
    Map,
}

/// Flat keys with their values.
type Entries<'a> = Vec<(&'a str, &'a str)>;

impl Flat {
    pub fn read(stored: &Value) -> Result<Self> {
        let mut entries = Entries::new();
        for (key, value) in stored.as_object().into_iter().flatten() {
            match value {
                Value::String(text) => entries.push((key, text)),
                Value::Null => {}
                _ => bail!("flat attributes must all be strings, and {} is not", quoted(key)),
            }
        }
        Ok(Flat { shape: Shape::Map, count: None, children: Flat::fields(entries, 0) })
    }

    fn childless(shape: Shape) -> Self {
        Flat { shape, count: None, children: Vec::new() }
    }

    fn scalars(entries: Entries) -> Vec<(String, Flat)> {
        let scalar = |text: &str| Flat::childless(Shape::Scalar(text.into()));
        entries.into_iter().map(|(key, text)| (key.into(), scalar(text))).collect()
    }

    /// Groups entries by the first segment of their keys.
    fn fields(entries: Entries, depth: usize) -> Vec<(String, Flat)> {
        let (mut plain, mut nested) = (Entries::new(), BTreeMap::<&str, Entries>::new());
        for (key, text) in entries {
            match key.split_once('.') {
                Some((head, rest)) if depth < MAX_DEPTH => nested.entry(head).or_default().push((rest, text)),
                _ => plain.push((key, text)),
            }
        }
        // Old providers leave a stray `a = ""` beside `a.#`; the container is the real value.
        plain.retain(|(key, _)| !nested.contains_key(key));
        let mut fields = Flat::scalars(plain);
        fields
            .extend(nested.into_iter().map(|(name, below)| (name.into(), Flat::container(below, depth + 1))));
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields
    }

    fn container(mut entries: Entries, depth: usize) -> Self {
        let count = ['#', '%'].into_iter().find_map(|sign| {
            let position = entries.iter().position(|(key, _)| key.chars().eq([sign]))?;
            Some((sign, entries.remove(position).1.to_owned()))
        });
        let is_index = |key: &str| {
            let head = key.split('.').next().unwrap_or_default();
            head.trim_start_matches('~').parse::<i64>().is_ok()
        };
        // Before Terraform 0.7, maps were counted by `#` too.
        if matches!(count, Some(('#', _))) && entries.iter().all(|(key, _)| is_index(key)) {
            return Flat { shape: Shape::HashedSet, count, children: Flat::fields(entries, depth) }.or_list();
        }
        // A map of strings may have dots in its keys.
        let is_nested =
            count.is_none() || entries.iter().any(|(key, _)| key.ends_with(".#") || key.ends_with(".%"));
        let children = if is_nested { Flat::fields(entries, depth) } else { Flat::scalars(entries) };
        Flat { shape: Shape::Map, count, children }
    }

    fn counted(&self) -> Option<usize> {
        self.count.as_ref()?.1.parse().ok()
    }

    /// This set as a list, if its keys all lie below the count and so are positions, not hashes.
    fn or_list(mut self) -> Self {
        let found = self.children.len();
        let length = self.counted().filter(|count| *count <= found + MAX_KEYLESS_ELEMENTS).unwrap_or(found);
        let is_position =
            |key: &String| key.parse::<usize>().is_ok_and(|i| i < length && i.to_string() == *key);
        if self.children.iter().all(|(key, _)| is_position(key)) {
            let mut by_key: BTreeMap<String, Flat> = self.children.drain(..).collect();
            let element =
                |key: String| (key.clone(), by_key.remove(&key).unwrap_or(Flat::childless(Shape::Map)));
            self.children = (0..length).map(|index| index.to_string()).map(element).collect();
            self.shape = Shape::List;
        }
        self
    }

    /// `value` in flat form. A block, which is an object in a list, has no count.
    fn from_value(value: &Value, is_element: bool) -> Self {
        let (shape, sign, children): (_, _, Vec<_>) = match value {
            Value::Null => return Flat::childless(Shape::Absent),
            Value::String(text) => return Flat::childless(Shape::Scalar(text.clone())),
            Value::Array(items) => {
                let elements =
                    items.iter().enumerate().map(|(i, v)| (i.to_string(), Flat::from_value(v, true)));
                (Shape::List, Some('#'), elements.collect())
            }
            Value::Object(map) => {
                let present = map.iter().filter(|(_, value)| !value.is_null());
                let fields = present.map(|(key, value)| (key.clone(), Flat::from_value(value, false)));
                (Shape::Map, (!is_element).then_some('%'), fields.collect())
            }
            scalar => return Flat::childless(Shape::Scalar(scalar.to_string())),
        };
        Flat { shape, count: sign.map(|sign| (sign, children.len().to_string())), children }
    }

    pub fn view(&self) -> Value {
        match &self.shape {
            Shape::Scalar(text) => text.as_str().into(),
            Shape::Absent => Value::Null,
            Shape::List | Shape::HashedSet => self.children.iter().map(|(_, child)| child.view()).collect(),
            Shape::Map => self.children.iter().map(|(key, child)| (key.clone(), child.view())).collect(),
        }
    }

    fn entries(&self) -> BTreeMap<String, String> {
        fn collect(flat: &Flat, prefix: &str, out: &mut BTreeMap<String, String>) {
            out.extend(flat.count.iter().map(|(sign, count)| (format!("{prefix}{sign}"), count.clone())));
            for (name, child) in &flat.children {
                match &child.shape {
                    Shape::Scalar(text) => _ = out.insert(format!("{prefix}{name}"), text.clone()),
                    _ => collect(child, &format!("{prefix}{name}."), out),
                }
            }
        }
        let mut out = BTreeMap::new();
        collect(self, "", &mut out);
        out
    }

    fn position(&self, step: &Step) -> Option<usize> {
        match (&self.shape, step) {
            (Shape::Map, Step::Key(key)) => self.children.iter().position(|(name, _)| name == key),
            (Shape::List | Shape::HashedSet, Step::Index(index)) => {
                (*index < self.children.len()).then_some(*index)
            }
            _ => None,
        }
    }

    /// The named nodes on the way down `path`, as far as it exists.
    fn along<'f>(&'f self, path: &'f Path) -> impl Iterator<Item = &'f (String, Flat)> {
        path.0.iter().scan(self, |node, step| {
            let child = &node.children[node.position(step)?];
            *node = &child.1;
            Some(child)
        })
    }

    pub fn is_hashed(&self, path: &Path) -> bool {
        self.along(path).any(|(_, node)| node.shape == Shape::HashedSet)
    }

    pub fn has_hashes_at(&self, path: &Path) -> bool {
        self.along(path).last().is_some_and(|(_, node)| node.has_hashes())
    }

    pub fn rekeyed(&self, path: &Path) -> Vec<(String, String)> {
        let prefix: String = self.along(path).map(|(name, _)| format!("{name}.")).collect();
        let set = self.along(path).last().filter(|(_, node)| node.shape == Shape::HashedSet);
        let Some((_, set)) = set else { return Vec::new() };
        let keys = set.children.iter().enumerate();
        keys.map(|(index, (hash, _))| (format!("{prefix}{hash}"), format!("{prefix}{index}"))).collect()
    }

    /// The keys that `edits` change, with their new text, or `None` for a key that is removed.
    pub fn changes(&self, edits: &[Edit]) -> Result<Vec<(String, Option<String>)>, Refusal> {
        let mut ordered: Vec<&Edit> = edits.iter().collect();
        // Last first, so that a removal never moves an element that another edit names.
        ordered.sort_by(|a, b| b.path.cmp(&a.path));
        let mut edited = self.clone();
        ordered.into_iter().try_for_each(|edit| edited.edit(&edit.path.0, &edit.action))?;
        let (before, after) = (self.entries(), edited.entries());
        let gone = before.keys().filter(|key| !after.contains_key(*key)).map(|key| (key.clone(), None));
        let set = after.iter().filter(|(key, text)| before.get(*key) != Some(text));
        Ok(gone.chain(set.map(|(key, text)| (key.clone(), Some(text.clone())))).collect())
    }

    fn edit(&mut self, path: &[Step], action: &EditAction) -> Result<(), Refusal> {
        let Some((step, rest)) = path.split_first() else { return self.rekey() };
        let is_map = self.shape == Shape::Map;
        let is_removal = matches!(action, EditAction::Remove | EditAction::MoveTo(_))
            || (is_map && *action == EditAction::Set(Value::Null));
        match (self.position(step), action) {
            (Some(at), _) if !rest.is_empty() || *action == EditAction::Rekey => {
                self.children[at].1.edit(rest, action)
            }
            (Some(at), _) if is_removal => self.resize(|children| _ = children.remove(at)),
            (Some(_), EditAction::Set(_)) if self.shape == Shape::HashedSet => Err(NEEDS_HASH),
            (Some(at), EditAction::Set(value)) => self.children[at].1.replace(value, !is_map),
            (None, EditAction::Set(value)) if is_map && rest.is_empty() => match step {
                Step::Key(_) if value.is_null() => Ok(()),
                Step::Key(key) => {
                    self.resize(|children| children.push((key.clone(), Flat::from_value(value, false))))
                }
                Step::Index(_) => Err(NO_SUCH_PATH),
            },
            _ => Err(NO_SUCH_PATH),
        }
    }

    fn replace(&mut self, value: &Value, is_element: bool) -> Result<(), Refusal> {
        let mut new = Flat::from_value(value, is_element);
        if self.has_hashes() && !new.children.is_empty() {
            return Err(NEEDS_HASH);
        }
        if let (Shape::Map, Shape::Map, Some((old_sign, _)), Some((sign, _))) =
            (&self.shape, &new.shape, &self.count, &mut new.count)
        {
            *sign = *old_sign;
        }
        *self = new;
        Ok(())
    }

    fn has_hashes(&self) -> bool {
        self.shape == Shape::HashedSet || self.children.iter().any(|(_, child)| child.has_hashes())
    }

    fn rekey(&mut self) -> Result<(), Refusal> {
        if self.shape == Shape::HashedSet {
            self.shape = Shape::List;
            self.resize(|_| {})?;
        }
        Ok(())
    }

    /// Adds or removes children, and keeps the count and the positions right.
    fn resize(&mut self, change: impl FnOnce(&mut Vec<(String, Flat)>)) -> Result<(), Refusal> {
        if self.shape != Shape::Map && self.counted() != Some(self.children.len()) {
            return Err(BAD_COUNT);
        }
        change(&mut self.children);
        if let Some((_, count)) = &mut self.count {
            *count = self.children.len().to_string();
        }
        if self.shape == Shape::List {
            self.children.iter_mut().enumerate().for_each(|(index, (key, _))| *key = index.to_string());
        }
        Ok(())
    }
}

/// Attributes as Terraform 0.11 would store them, with positions for keys.
pub fn flatten(attributes: &Value) -> BTreeMap<String, String> {
    Flat::from_value(attributes, true).entries()
}

/// Equality up to what flat storage cannot tell apart: types, nulls and empty containers.
pub fn same_scalars(a: &Value, b: &Value) -> bool {
    let scalars =
        |value| flatten(value).into_iter().filter(|(key, _)| !key.ends_with(".#") && !key.ends_with(".%"));
    scalars(a).eq(scalars(b))
}
