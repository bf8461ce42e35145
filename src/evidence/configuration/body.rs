//! The body of a block, from native or JSON syntax.

use std::collections::BTreeMap;

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{self, Block};
use serde_json::Value;

use crate::hcl::{Position, Source};

/// The arguments and the nested blocks of a block, by name.
#[derive(Clone, Default)]
pub struct Body(pub BTreeMap<String, Item>);

/// An argument, or the nested blocks of one type.
#[derive(Clone)]
pub enum Item {
    Attribute(Source, Box<Expression>),
    Blocks(Vec<Nested>),
    /// JSON syntax does not tell an attribute from a block.
    Json(Position, Value),
}

/// One nested block.
#[derive(Clone)]
pub struct Nested {
    /// The block's body, or in a dynamic block the body of `content`.
    pub body: Body,
    pub dynamic: Option<Dynamic>,
}

/// The `for_each` and the iterator of a `dynamic` block.
#[derive(Clone)]
pub struct Dynamic {
    pub at: Position,
    pub for_each: Option<Item>,
    pub iterator: String,
}

impl Body {
    pub fn from_hcl(source: &Source, body: &structure::Body) -> Self {
        let attribute = |item: &structure::Attribute| {
            (item.key.as_str().to_owned(), Item::Attribute(source.clone(), Box::new(item.value.clone())))
        };
        let mut result = Body(body.attributes().map(attribute).collect());
        for block in body.blocks() {
            let (name, nested) = Nested::from_hcl(source, block);
            if let Item::Blocks(blocks) = result.0.entry(name).or_insert(Item::Blocks(Vec::new())) {
                blocks.push(nested);
            }
        }
        result
    }

    pub fn from_json(at: &Position, body: &Value) -> Self {
        let members = body.as_object().into_iter().flatten().filter(|(name, _)| *name != "//");
        let mut items: BTreeMap<_, _> =
            members.map(|(name, value)| (name.clone(), Item::Json(at.clone(), value.clone()))).collect();
        // A generated block is stored under its own name, so that an override replaces it.
        if let Some(Item::Json(_, dynamic)) = items.remove("dynamic") {
            for name in generated_names(&dynamic) {
                items.insert(name.into(), Item::Json(at.clone(), "${dynamic}".into()));
            }
        }
        Body(items)
    }

    /// Applies an override, which replaces each attribute and each type of block as a whole, but merges `lifecycle`.
    pub fn override_with(&mut self, other: Body) {
        let mut lifecycle = self.block("lifecycle");
        lifecycle.0.extend(other.block("lifecycle").0.into_iter().filter(|(_, item)| !item.is_empty_list()));
        self.0.extend(other.0);
        self.0.insert("lifecycle".into(), Item::Blocks(vec![Nested { body: lifecycle, dynamic: None }]));
    }

    /// The blocks of one type, merged.
    pub fn block(&self, name: &str) -> Body {
        let bodies = match self.0.get(name) {
            Some(Item::Blocks(blocks)) => blocks.iter().map(|block| block.body.clone()).collect(),
            Some(Item::Json(at, value)) => {
                json_blocks(value).iter().map(|body| Body::from_json(at, body)).collect()
            }
            _ => Vec::new(),
        };
        Body(bodies.into_iter().flat_map(|body| body.0).collect())
    }
}

impl Item {
    fn is_empty_list(&self) -> bool {
        match self {
            Item::Attribute(_, value) => value.as_array().is_some_and(|items| items.is_empty()),
            Item::Json(_, value) => value.as_array().is_some_and(Vec::is_empty),
            Item::Blocks(_) => false,
        }
    }
}

impl Nested {
    fn from_hcl(source: &Source, block: &Block) -> (String, Self) {
        let mut outer = Body::from_hcl(source, &block.body);
        let ("dynamic", Some(name)) = (block.ident.as_str(), block.labels.first()) else {
            return (block.ident.as_str().into(), Nested { body: outer, dynamic: None });
        };
        let iterator = block.body.get_attribute("iterator").and_then(|item| item.value.as_variable());
        let dynamic = Dynamic {
            at: source.at(block),
            for_each: outer.0.remove("for_each"),
            iterator: iterator.map_or(name.as_str(), |iterator| iterator.as_str()).into(),
        };
        (name.as_str().into(), Nested { body: outer.block("content"), dynamic: Some(dynamic) })
    }
}

/// The key of an object's member, unless it is computed.
pub fn plain_key(key: &ObjectKey) -> Option<&str> {
    match key {
        ObjectKey::Ident(name) => Some(name.as_str()),
        ObjectKey::Expression(key) => key.as_str(),
    }
}

/// The bodies of a block in JSON syntax, which may be an object or a list of them.
pub fn json_blocks(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The types of block that the value of a `dynamic` key generates.
pub fn generated_names(dynamic: &Value) -> impl Iterator<Item = &str> {
    let objects = json_blocks(dynamic).iter().filter_map(Value::as_object);
    objects.flat_map(|blocks| blocks.keys()).map(String::as_str)
}
