//! A value together with the type that Terraform gives it.

use serde_json::{Value, json};

use crate::hcl::{unknown, wholly_known, why_unknown};
use crate::json::convert::{for_entries, to_index};
use crate::json::{items, to_text};
use crate::state::dynamic::{fits, is_scalar, type_of};

/// A value and its type, as a state spells types. Any part of either may be unknown; in a type, that is null.
#[derive(Clone, Default)]
pub struct Typed {
    pub value: Value,
    pub kind: Value,
}

/// The error of an expression that fails in Terraform too, so that `try` goes on to its next argument.
pub struct Fails;

/// What an expression gives.
pub type Evaluated = Result<Typed, Fails>;

pub fn is_whole(kind: &Value) -> bool {
    !kind.is_null() && items(kind).all(is_whole)
}

impl Typed {
    pub fn new(value: Value, kind: Value) -> Self {
        Typed { kind: if is_scalar(&value) { type_of(&value) } else { kind }, value }
    }

    pub fn literal(value: impl Into<Value>) -> Self {
        let value = value.into();
        Typed { kind: type_of(&value), value }
    }

    /// An unknown value. `reason` completes the sentence "it cannot be worked out, because".
    pub fn unknown(reason: impl Into<String>) -> Self {
        Typed { value: unknown(reason), kind: Value::Null }
    }

    pub fn tuple(items: impl IntoIterator<Item = Typed>) -> Self {
        let (values, kinds): (Vec<_>, Vec<_>) = items.into_iter().map(|item| (item.value, item.kind)).unzip();
        Typed { value: values.into(), kind: json!(["tuple", kinds]) }
    }

    pub fn object(members: impl IntoIterator<Item = (String, Typed)>) -> Self {
        let sorted = std::collections::BTreeMap::from_iter(members);
        let kinds = Value::from_iter(sorted.iter().map(|(name, member)| (name, member.kind.clone())));
        let values = sorted.into_iter().map(|(name, member)| (name, member.value));
        Typed { value: values.collect(), kind: json!(["object", kinds]) }
    }

    pub fn is_unknown(&self) -> bool {
        why_unknown(&self.value).is_some()
    }

    /// The unknown value that stands for the whole, if any part is unknown.
    pub fn first_unknown(&self) -> Option<Typed> {
        wholly_known(&self.value).err().map(|reason| Typed::unknown(reason.to_string()))
    }

    /// `list`, `set`, `map`, `tuple` or `object`. It is empty for any other type, and for one that is not known.
    pub fn shape(&self) -> &str {
        self.kind[0].as_str().unwrap_or_default()
    }

    /// The element or the attribute with this key.
    pub fn part(&self, key: &Typed) -> Evaluated {
        if let Some(open) = [self, key].into_iter().find(|each| each.is_unknown()) {
            return Ok(open.clone());
        }
        let (value, own_kind) = match &self.value {
            Value::Array(items) => {
                let index = to_index(&key.value).map_err(|_| Fails)?;
                (items.get(index), &self.kind[1][index])
            }
            Value::Object(members) => {
                let name = to_text(&key.value).map_err(|_| Fails)?;
                (members.get(&*name), &self.kind[1][&*name])
            }
            _ => return Err(Fails),
        };
        let kind = if ["tuple", "object"].contains(&self.shape()) { own_kind } else { &self.kind[1] };
        Ok(Typed::new(value.ok_or(Fails)?.clone(), kind.clone()))
    }

    /// The keys and the elements of a collection, in the order of a `for` expression.
    pub fn entries(&self) -> Result<Vec<(Typed, Typed)>, Fails> {
        let entry = |(key, _): (Value, _)| {
            let key = Typed::literal(key);
            let element = self.part(&key)?;
            let key = match self.shape() {
                "set" => element.clone(),
                "" if self.value.is_array() => Typed::unknown("no schema tells a list from a set here"),
                _ => key,
            };
            Ok((key, element))
        };
        for_entries(&self.value).ok_or(Fails)?.into_iter().map(entry).collect()
    }

    pub fn elements(&self) -> Result<Vec<Typed>, Fails> {
        Ok(self.entries()?.into_iter().map(|(_, element)| element).collect())
    }

    /// The type that all elements of a collection have, if they have one.
    pub fn element_kind(&self) -> Option<Value> {
        if ["list", "set", "map"].contains(&self.shape()) && is_whole(&self.kind) {
            return Some(self.kind[1].clone());
        }
        let elements = self.elements().ok()?;
        let first = &elements.first()?.kind;
        (is_whole(first) && elements.iter().all(|element| element.kind == *first)).then(|| first.clone())
    }

    /// The collection as a `list`, a `set` or a `map`. It is unknown if Terraform would convert or order its elements.
    pub fn collected_as(&self, shape: &str) -> Typed {
        if let Some(open) = self.first_unknown() {
            return open;
        }
        let is_empty = !self.value.is_null() && items(&self.value).next().is_none();
        let element = self.element_kind().or(is_empty.then(|| "dynamic".into()));
        let is_ordered = |element: &Value| shape != "set" || is_empty || element == "string";
        let Some(element) = element.filter(is_ordered) else {
            return Typed::unknown(format!("only Terraform can make a {shape} of those elements"));
        };
        let mut value = self.value.clone();
        if let ("set", Value::Array(texts)) = (shape, &mut value) {
            texts.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
            texts.dedup();
        }
        Typed { value, kind: json!([shape, element]) }
    }

    /// The value in the type `wanted`, as a variable takes it. `wanted` is null where it allows any type.
    pub fn converted_to(&self, wanted: &Value) -> Typed {
        if wanted.is_null() || self.kind == *wanted || self.is_unknown() {
            return self.clone();
        }
        let each = |kind_at: &dyn Fn(&Value) -> Value| {
            let entries = self.entries().ok()?.into_iter();
            let converted = entries.map(|(key, item)| (item.converted_to(&kind_at(&key.value)), key.value));
            Some(match self.value {
                Value::Array(_) => Typed::tuple(converted.map(|(item, _)| item)),
                _ => Typed::object(
                    converted.map(|(item, key)| (key.as_str().unwrap_or_default().into(), item)),
                ),
            })
        };
        let converted = match (wanted.as_str().or(wanted[0].as_str()).unwrap_or_default(), &self.value) {
            (_, Value::Null) => Some(Typed::new(Value::Null, wanted.clone())),
            ("string", value) => to_text(value).ok().map(|text| Typed::literal(text.into_owned())),
            (shape @ ("list" | "set" | "map"), _) => each(&|_| wanted[1].clone()).map(|all| {
                let collected = if shape == "set" { all.collected_as(shape) } else { all };
                if collected.is_unknown() { collected } else { Typed { kind: wanted.clone(), ..collected } }
            }),
            // An attribute that is left out may have a default, which the type does not tell.
            ("object", Value::Object(given)) => wanted[1].as_object().map(|kinds| {
                let member = |(name, kind): (&String, &Value)| {
                    let part = self.part(&Typed::literal(name.as_str())).ok();
                    let part = part.filter(|_| given.get(name).is_some_and(|value| !value.is_null()));
                    let absent =
                        || Typed::unknown(format!("the attribute {name} of a variable is not given"));
                    (name.clone(), part.map_or_else(absent, |part| part.converted_to(kind)))
                };
                Typed::object(kinds.iter().map(member))
            }),
            _ => None,
        };
        converted.unwrap_or_else(|| Typed::unknown("Terraform converts a variable on the way"))
    }

    /// The value and the type as a state stores them, or why they are not known.
    pub fn stored(mut self) -> Result<(Value, Value), String> {
        wholly_known(&self.value).map_err(|reason| reason.to_string())?;
        let has_type = is_whole(&self.kind) && fits(&self.value, &self.kind);
        if !has_type && !self.value.is_null() {
            return Err("its type cannot be told without the provider's schema, or without Terraform".into());
        }
        self.value.sort_all_objects();
        self.kind.sort_all_objects();
        Ok((self.value, self.kind))
    }
}
