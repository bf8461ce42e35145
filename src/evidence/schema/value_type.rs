//! The types of a provider's schema, and walking a value along one.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::{Path, Step, items_with_steps};
use crate::state::dynamic;

/// The type of a value, with blocks and nested attributes read as the objects and collections that a state stores.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub enum Type {
    #[default]
    Any,
    /// A state stores such a value with its type.
    Dynamic,
    Text,
    Number,
    Bool,
    List(Box<Type>),
    /// A list whose order means nothing.
    Set(Box<Type>),
    Map(Box<Type>),
    Object(BTreeMap<String, Type>),
    Sensitive(Box<Type>),
}

impl From<Value> for Type {
    fn from(block: Value) -> Self {
        Type::of_block(&block)
    }
}

impl Type {
    fn of_block(block: &Value) -> Self {
        let members = |key: &str| block[key].as_object().into_iter().flatten();
        let attributes = members("attributes").map(|(name, attribute)| {
            let kind = match attribute.get("nested_type") {
                Some(nested) => Type::nested(&nested["nesting_mode"], Type::of_block(nested)),
                None => Type::of_constraint(&attribute["type"]),
            };
            let kind = if attribute["sensitive"] == true { Type::Sensitive(Box::new(kind)) } else { kind };
            (name.clone(), kind)
        });
        let blocks = members("block_types").map(|(name, nested)| {
            (name.clone(), Type::nested(&nested["nesting_mode"], Type::of_block(&nested["block"])))
        });
        Type::Object(attributes.chain(blocks).collect())
    }

    fn nested(mode: &Value, inner: Type) -> Self {
        match mode.as_str() {
            Some("list") => Type::List(Box::new(inner)),
            Some("set") => Type::Set(Box::new(inner)),
            Some("map") => Type::Map(Box::new(inner)),
            _ => inner,
        }
    }

    fn of_constraint(kind: &Value) -> Self {
        match (kind[0].as_str(), &kind[1]) {
            (Some("list" | "set" | "map"), element) => Type::nested(&kind[0], Type::of_constraint(element)),
            (Some("object"), Value::Object(members)) => Type::Object(
                members.iter().map(|(name, kind)| (name.clone(), Type::of_constraint(kind))).collect(),
            ),
            _ => match kind.as_str() {
                Some("string") => Type::Text,
                Some("number") => Type::Number,
                Some("bool") => Type::Bool,
                Some("dynamic") => Type::Dynamic,
                _ => Type::Any,
            },
        }
    }

    /// The same type, whether or not it is sensitive.
    pub fn open(&self) -> &Type {
        if let Type::Sensitive(inner) = self { inner } else { self }
    }

    /// The attributes of an object. Other types have none.
    pub fn members(&self) -> impl Iterator<Item = (&String, &Type)> {
        (if let Type::Object(members) = self { Some(members) } else { None }).into_iter().flatten()
    }

    /// The type of a stored value as a state spells types, with null for each part that cannot be told.
    pub fn of_stored(&self, stored: &Value) -> Value {
        // Each dynamic element has a type of its own.
        let of_elements = |shape: &str, element: &Type| json!([shape, element.of_stored(&Value::Null)]);
        let object = |members: Vec<(&String, Value)>| json!(["object", Value::from_iter(members)]);
        match self.open() {
            Type::Text => "string".into(),
            Type::Number => "number".into(),
            Type::Bool => "bool".into(),
            Type::List(element) => of_elements("list", element),
            Type::Set(element) => of_elements("set", element),
            Type::Map(element) => of_elements("map", element),
            Type::Object(members) => {
                object(members.iter().map(|(name, kind)| (name, kind.of_stored(&stored[name]))).collect())
            }
            _ => dynamic::stored_type(stored).cloned().unwrap_or_default(),
        }
    }

    /// Whether the type is sensitive, or has a sensitive part.
    pub fn has_secret(&self) -> bool {
        match self {
            Type::Sensitive(_) => true,
            Type::List(element) | Type::Set(element) | Type::Map(element) => element.has_secret(),
            _ => self.members().any(|(_, kind)| kind.has_secret()),
        }
    }

    pub fn child(&self, step: &Step) -> Option<&Type> {
        match (self, step) {
            (Type::Any | Type::Dynamic, _) => Some(&Type::Any),
            (Type::Sensitive(inner), _) => inner.child(step),
            (Type::List(element) | Type::Set(element), Step::Index(_))
            | (Type::Map(element), Step::Key(_)) => Some(element),
            (Type::Object(members), Step::Key(name)) => members.get(name),
            _ => None,
        }
    }

    /// The name of this type, if `value` is not of it. Flat attributes spell every scalar as a string.
    pub fn mismatch(&self, value: &Value, is_flat: bool) -> Option<&'static str> {
        let spelled: Option<Value> =
            if is_flat { value.as_str().and_then(|text| text.parse().ok()) } else { None };
        let scalar = spelled.as_ref().unwrap_or(value);
        let (fits, name) = match self {
            Type::Any | Type::Dynamic => return None,
            Type::Sensitive(inner) => return inner.mismatch(value, is_flat),
            Type::Number => (scalar.is_number(), "a number"),
            Type::Bool => (scalar.is_boolean(), "true or false"),
            Type::Text => (value.is_string(), "a string"),
            Type::List(_) | Type::Set(_) => (value.is_array(), "a list"),
            Type::Map(_) => (value.is_object(), "a map"),
            Type::Object(_) => (value.is_object(), "an object"),
        };
        (!fits && !value.is_null()).then_some(name)
    }
}

/// Calls `visit` with `value` and everything in it. Where the schema has no such value, the type is `None`.
pub fn walk(
    kind: Option<&Type>,
    path: &Path,
    value: &Value,
    visit: &mut dyn FnMut(Option<&Type>, &Path, &Value),
) {
    visit(kind, path, value);
    let Some(kind) = kind.filter(|kind| kind.mismatch(value, false).is_none()) else { return };
    for (step, item) in items_with_steps(value) {
        walk(kind.child(&step), &path.child(step), item, visit);
    }
}
