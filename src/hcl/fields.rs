//! Reading the keys and blocks of this program's own HCL files.

use std::fmt;

use anyhow::{Error, Result, anyhow};
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use serde::de::DeserializeOwned;

use super::expr::budget;
use super::{Expr, Position, Source, Vocabulary};
use crate::base::{count, suggestion};

/// A body in one of our own formats, where an unknown key is a mistake.
pub struct Fields<'a> {
    pub source: &'a Source,
    pub at: Position,
    labels: Vec<&'a str>,
    body: &'a Body,
}

impl<'a> Fields<'a> {
    pub fn of_file(source: &'a Source, body: &'a Body) -> Self {
        Fields { source, at: source.at(body), labels: Vec::new(), body }
    }

    fn of_block(source: &'a Source, block: &'a Block) -> Self {
        let labels = block.labels.iter().map(|label| label.as_str()).collect();
        Fields { source, at: source.at(block), labels, body: &block.body }
    }

    pub fn allow(&self, keys: &[&str], blocks: &[&str]) -> Result<()> {
        let used_keys = self.body.attributes().map(|attribute| (&attribute.key, "key", keys));
        let used_blocks = self.body.blocks().map(|block| (&block.ident, "block", blocks));
        for (name, kind, allowed) in used_keys.chain(used_blocks) {
            if !allowed.contains(&name.as_str()) {
                let hint = suggestion(name, allowed.iter().copied());
                return Err(self.source.at(name).error(format!("unknown {kind} `{}`{hint}", name.as_str())));
            }
        }
        Ok(())
    }

    /// The blocks of one type, each of which must have `labels` labels.
    pub fn blocks(&self, name: &str, labels: usize) -> Result<Vec<Fields<'a>>> {
        let named = self.body.blocks().filter(|block| block.has_ident(name));
        let blocks: Vec<_> = named.map(|block| Fields::of_block(self.source, block)).collect();
        match blocks.iter().find(|block| block.labels.len() != labels) {
            Some(wrong) => Err(wrong.at.error(format!("`{name}` takes {}", count(labels, "label")))),
            None => Ok(blocks),
        }
    }

    pub fn optional_block(&self, name: &str, labels: usize) -> Result<Option<Fields<'a>>> {
        let mut blocks = self.blocks(name, labels)?;
        match blocks.get(1) {
            Some(second) => Err(second.at.error(format!("only one `{name}` block is allowed"))),
            None => Ok(blocks.pop()),
        }
    }

    pub fn one_block(&self, name: &str, labels: usize) -> Result<Fields<'a>> {
        self.optional_block(name, labels)?
            .ok_or_else(|| self.at.error(format!("a `{name}` block is required")))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, &'a Expression)> + use<'a> {
        self.body.attributes().map(|attribute| (attribute.key.as_str(), &attribute.value))
    }

    pub fn label(&self) -> &'a str {
        self.labels.first().copied().unwrap_or_default()
    }

    pub fn get(&self, key: &str) -> Option<&'a Expression> {
        self.body.get_attribute(key).map(|attribute| &attribute.value)
    }

    /// An error about a key's value, or about the block if the key is absent.
    pub fn error(&self, key: &str, message: impl fmt::Display) -> Error {
        self.get(key).map_or_else(|| self.at.clone(), |value| self.source.at(value)).error(message)
    }

    pub fn missing(&self, key: &str) -> Error {
        self.at.error(format!("`{key}` is required"))
    }

    /// A constant. `expected` describes `T` for the error.
    pub fn optional<T: DeserializeOwned>(&self, key: &str, expected: &str) -> Result<Option<T>> {
        let Some(expression) = self.get(key) else { return Ok(None) };
        let value = Expr::constant(self.source, expression)?;
        serde_json::from_value(value).map_err(|_| self.error(key, format!("`{key}` must be {expected}")))
    }

    pub fn required<T: DeserializeOwned>(&self, key: &str, expected: &str) -> Result<T> {
        self.optional(key, expected)?.ok_or_else(|| self.missing(key))
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.optional(key, "true or false")?.unwrap_or(false))
    }

    /// An expression that may use the names of `vocabulary`.
    pub fn expression(&self, key: &str, vocabulary: &Vocabulary) -> Result<Option<Expr>> {
        self.get(key).map(|expression| vocabulary.compile(expression)).transpose()
    }

    /// A constant string, read by `parse`.
    pub fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        let text: Option<String> = self.optional(key, "a string")?;
        text.map(|text| parse(&text).map_err(|error| self.error(key, error))).transpose()
    }
}

/// Reads a file of `name = constant`, such as a .tfvars file.
pub fn assignments(source: &Source) -> Result<serde_json::Map<String, serde_json::Value>> {
    // No HCL body starts with a brace.
    if source.text.trim_start().starts_with('{') {
        return serde_json::from_str(&source.text)
            .map_err(|error| anyhow!("{}: {}", source.name, crate::json::describe_error(&error)));
    }
    let body = source.parse()?;
    if let Some(block) = body.blocks().next() {
        return Err(source.at(block).error("expected `name = value`, not a block"));
    }
    let mut size = 0;
    let assignment = |item: &hcl_edit::structure::Attribute| {
        let value = Expr::constant(source, &item.value)?;
        size += budget::size_of(&value);
        budget::check(size)
            .map_err(|_| source.at(item).error("the values pass the limit of 512 MiB together"))?;
        Ok((item.key.as_str().to_owned(), value))
    };
    body.attributes().map(assignment).collect()
}
