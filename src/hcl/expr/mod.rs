//! Expressions in Terraform's syntax, with an evaluator of our own.
//!
//! Ours short-circuits, has `try` and `can`, keeps the text of numbers, and never puts a value in an error.

pub(super) mod budget;
mod compile;
mod error;
mod eval;
mod functions;
mod pattern;
mod unknown;

use std::sync::Arc;

pub use compile::Vocabulary;
pub use error::EvalError;
pub use eval::{Evaluated, Host, Scope};
use hcl_edit::expr::{BinaryOperator, Expression};
pub use pattern::Pattern;
use serde_json::Value;
pub use unknown::{opaque, unknown, wholly_known, why_unknown};

use crate::hcl::{Position, Source};

/// A compiled expression, with its position in the source.
pub struct Expr {
    kind: Kind,
    pub at: Position,
}

/// The forms of expression.
enum Kind {
    Literal(Value),
    Name(String),
    /// `var.NAME`
    Input(String),
    /// `local.NAME`
    Local(Arc<Expr>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Template(Vec<Expr>),
    /// The pieces that a `%{ for }` directive yields, joined.
    Joined(Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    Traversal(Box<Expr>, Vec<Access>),
    For(Box<Loop>),
    Call {
        function: &'static functions::Function,
        arguments: Vec<Expr>,
        expands_last: bool,
    },
    Try(Vec<Expr>),
    Can(Box<Expr>),
    Known(Box<Expr>),
    /// A function that the [`Host`] answers.
    Question(&'static str, Vec<Expr>),
}

/// One step of a traversal.
enum Access {
    Index(Expr),
    /// `[*]`, which applies the accesses that follow it to each element.
    Splat,
}

/// A `for` expression.
struct Loop {
    key_name: Option<String>,
    value_name: String,
    collection: Expr,
    key: Option<Expr>,
    value: Expr,
    condition: Option<Expr>,
    groups: bool,
}

impl Expr {
    /// Evaluates an expression that refers to nothing.
    pub fn constant(source: &Source, expression: &Expression) -> anyhow::Result<Value> {
        let expr = Vocabulary::new(source, &[]).compile(expression)?;
        Ok(expr.eval(&Scope::new(&[]))?.into_owned())
    }

    /// Compiles the value of a flag, which may refer to `names`.
    pub fn of_flag(flag: &str, text: &str, names: &[&str]) -> anyhow::Result<Self> {
        let source = Source::new(flag, text);
        let parsed = hcl_edit::parser::parse_expr(&source.text)
            .map_err(|error| source.at_offset(error.location().offset()).error(error.message()))?;
        Vocabulary::new(&source, names).compile(&parsed)
    }

    /// The operands of an `||`, or else the whole expression.
    pub fn alternatives(&self) -> Vec<&Expr> {
        match &self.kind {
            Kind::Binary(BinaryOperator::Or, operands) => {
                operands.iter().flat_map(Expr::alternatives).collect()
            }
            _ => vec![self],
        }
    }

    /// Whether the author wrote the start of the result, so that no value can decide it.
    pub fn starts_with_literal(&self) -> bool {
        match &self.kind {
            Kind::Literal(_) => true,
            Kind::Template(parts) => parts.first().is_some_and(Expr::starts_with_literal),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests;
