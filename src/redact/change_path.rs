//! The part of a state that a change is about.

use std::fmt;

use super::MASK;
use crate::json::{FIELDS, Path, Step};

/// The path of a [`Change`](super::Change). Its secret keys are masked, so it can be printed.
#[derive(Clone, PartialEq)]
pub enum ChangePath {
    /// An attribute, a field beside the attributes, or the object as a whole.
    Value(Path),
    /// The address of an instance that is moved, added or removed.
    Address,
    /// An output, by its name.
    Output(Path),
}

impl ChangePath {
    fn in_fields(&self) -> Option<&[Step]> {
        if let ChangePath::Value(path) = self { path.in_fields() } else { None }
    }

    /// Whether the path is exactly the field `name` beside the attributes.
    pub fn is_field(&self, name: &str) -> bool {
        self.in_fields() == Some(&[name.into()])
    }

    pub fn is_whole_object(&self) -> bool {
        self.in_fields() == Some(&[])
    }

    /// Whether the path leads to the address or the fields of an instance, and not to an attribute or an output.
    pub fn is_beside_attributes(&self) -> bool {
        *self == ChangePath::Address || self.in_fields().is_some()
    }

    pub fn has_masked_key(&self) -> bool {
        matches!(self, ChangePath::Value(path) if path.0.contains(&MASK.into()))
    }
}

impl fmt::Display for ChangePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ChangePath::Value(path) => write!(f, "{path}"),
            ChangePath::Address => write!(f, "{FIELDS}.address"),
            ChangePath::Output(name) => write!(f, "output.{name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_that_print_alike_are_told_apart() {
        let field = ChangePath::Value(Path::field("address"));
        let (attribute, output) =
            (ChangePath::Value(Path::key("output").child("a")), ChangePath::Output(Path::key("a")));
        for (one, other, printed) in
            [(&field, &ChangePath::Address, "(instance).address"), (&attribute, &output, "output.a")]
        {
            assert!(one != other && one.to_string() == printed && other.to_string() == printed);
        }
        assert!(field.is_field("address") && !ChangePath::Address.is_field("address"));
        assert!(!ChangePath::Value(Path::field("status").child(0)).is_field("status"));
    }
}
