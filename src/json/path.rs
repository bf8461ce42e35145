//! The location of a value, written as Terraform writes it.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::base::quoted;

/// One key or position of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Step {
    pub fn to_value(&self) -> Value {
        match self {
            Step::Key(key) => key.as_str().into(),
            Step::Index(index) => (*index).into(),
        }
    }

    pub fn get<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        match self {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        }
    }
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Step::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Step::Index(index)
    }
}

/// The way from the root of a JSON value to a value within it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Step>);

/// The first step of a path to the fields that an instance has beside its attributes.
pub const FIELDS: &str = "(instance)";

impl Path {
    pub fn field(name: &str) -> Self {
        Path::key(FIELDS).child(name)
    }

    /// The steps after [`FIELDS`], if the path starts with that.
    pub fn in_fields(&self) -> Option<&[Step]> {
        matches!(self.0.first(), Some(Step::Key(key)) if key == FIELDS).then(|| &self.0[1..])
    }

    pub fn key(key: &str) -> Self {
        Path(vec![key.into()])
    }

    /// Reads `a[0].b["c.d"]`, or `a.0.b` as flat attributes spell it.
    pub fn parse(text: &str) -> Result<Self> {
        const FORM: &str = "a path looks like block[0].name or tags[\"a.b\"]";
        let (mut steps, mut rest) = (Vec::new(), text.trim());
        loop {
            let length = if let Some(inside) = rest.strip_prefix('[') {
                let (step, length) = bracketed(inside).context(FORM)?;
                steps.push(step);
                length + 1
            } else {
                let word = &rest[..rest.find(['.', '[']).unwrap_or(rest.len())];
                ensure!(!word.is_empty() && !word.contains([']', '"']), FORM);
                steps.push(if steps.is_empty() {
                    word.into()
                } else {
                    position(word).unwrap_or(word.into())
                });
                word.len()
            };
            rest = &rest[length..];
            if rest.is_empty() {
                return Ok(Path(steps));
            }
            rest = rest.strip_prefix('.').or(rest.starts_with('[').then_some(rest)).context(FORM)?;
        }
    }

    /// Reads a list of names and positions, as plan JSON has them.
    pub fn from_json(steps: &Value) -> Option<Self> {
        let step = |step: &Value| step.as_str().map(Step::from).or_else(|| position(&step.to_string()));
        steps.as_array()?.iter().map(step).collect::<Option<_>>().map(Path)
    }

    /// Whether either path lies within the other.
    pub fn overlaps(&self, other: &Path) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    pub fn child(&self, step: impl Into<Step>) -> Self {
        self.join(&[step.into()])
    }

    pub fn join(&self, steps: &[Step]) -> Self {
        Path([&self.0, steps].concat())
    }

    /// The path of the attribute in which this one lies.
    pub fn attribute(&self) -> Self {
        Path(self.0.iter().take(1).cloned().collect())
    }

    pub fn parent(&self) -> Self {
        Path(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    pub fn starts_with(&self, prefix: &Path) -> bool {
        self.0.starts_with(&prefix.0)
    }

    pub fn get<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(root, |value, step| step.get(value))
    }
}

fn position(word: &str) -> Option<Step> {
    word.parse().ok().filter(|index: &usize| index.to_string() == word).map(Step::Index)
}

/// The step at the start of `inside`, and its length with the closing bracket.
fn bracketed(inside: &str) -> Option<(Step, usize)> {
    if !inside.starts_with('"') {
        let (word, _) = inside.split_once(']')?;
        // A shell takes the quotes off a key.
        return Some((position(word).or((!word.is_empty()).then(|| word.into()))?, word.len() + 1));
    }
    let mut strings = serde_json::Deserializer::from_str(inside).into_iter();
    let (key, end) = (strings.next()?.ok()?, strings.byte_offset());
    inside[end..].starts_with(']').then_some((Step::Key(key), end + 1))
}

pub fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) if position == 0 && key == FIELDS => f.write_str(key),
            Step::Key(key) if !is_identifier(key) => write!(f, "[{}]", quoted(key)),
            Step::Key(key) if position == 0 => f.write_str(key),
            Step::Key(key) => write!(f, ".{key}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_keys_are_quoted() {
        let path = Path::key("a").child(0).child("b").child("x.y\"\n").child("7");
        assert_eq!(path.to_string(), r#"a[0].b["x.y\"\n"]["7"]"#);
        assert_eq!(Path::parse(&path.to_string()).unwrap(), path);
    }

    #[test]
    fn other_spellings_are_read_and_broken_ones_refused() {
        assert_eq!(Path::parse(" a.0.b[c.d] ").unwrap().to_string(), r#"a[0].b["c.d"]"#);
        for text in ["", "a.", ".a", "a..b", "a[", "a[]", "a[0]b", "a[\"b]", "a]"] {
            assert!(Path::parse(text).is_err(), "{text}");
        }
    }
}
