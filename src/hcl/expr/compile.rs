//! From hcl-edit's syntax tree to ours, checking every name on the way.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall, ObjectKey, Traversal, TraversalOperator, UnaryOperator};
use hcl_edit::template::{Directive, Element, Strip, Template};
use serde_json::Value;

use super::functions::FUNCTIONS;
use super::{Access, Expr, Kind, Loop};
use crate::base::suggestion;
use crate::hcl::{Position, Source};
use crate::json::convert;

/// The error for a bare word where a constant belongs. It does not quote the word, which may be a secret.
const NOT_CONSTANT: &str = "a constant is required here; put text in double quotes";

/// The names and the functions that an expression may refer to.
#[derive(Clone)]
pub struct Vocabulary<'a> {
    pub source: &'a Source,
    pub names: Vec<&'a str>,
    pub inputs: &'a [&'a str],
    pub locals: Vec<(&'a str, Arc<Expr>)>,
    /// The functions that the host answers, with their numbers of arguments.
    pub questions: &'static [(&'static str, RangeInclusive<usize>)],
}

fn literal(value: impl Into<Value>, at: &Position) -> Expr {
    Expr { kind: Kind::Literal(value.into()), at: at.clone() }
}

/// The value of a list or an object of literals, so that a table is not built anew for each instance.
fn constant(kind: &Kind) -> Option<Value> {
    let value = |expr: &Expr| if let Kind::Literal(value) = &expr.kind { Some(value.clone()) } else { None };
    match kind {
        Kind::List(items) => items.iter().map(value).collect(),
        Kind::Object(members) => members
            .iter()
            .map(|(key, member)| Some((value(key)?.as_str()?.to_owned(), value(member)?)))
            .collect(),
        _ => None,
    }
}

impl<'a> Vocabulary<'a> {
    pub fn new(source: &'a Source, names: &[&'a str]) -> Self {
        Vocabulary { source, names: names.to_vec(), inputs: &[], locals: Vec::new(), questions: &[] }
    }

    pub fn compile(&self, expression: &Expression) -> Result<Expr> {
        let at = self.source.at(expression);
        let kind = match expression {
            Expression::Null(_) => Kind::Literal(Value::Null),
            Expression::Bool(value) => Kind::Literal((**value).into()),
            Expression::String(text) => Kind::Literal(text.as_str().into()),
            Expression::Number(number) => {
                // The parser rounds to 64 bits, so the number is read again from its text.
                let text = number.span().map_or("", |span| &self.source.text[span]);
                let text: String = text.split_whitespace().collect();
                Kind::Literal(convert::number_literal(&text).map_err(|problem| at.error(problem))?)
            }
            Expression::Array(items) => Kind::List(self.all(items.iter())?),
            Expression::Object(members) => {
                let members = members.iter().map(|(key, value)| {
                    let key = match key {
                        ObjectKey::Ident(name) => literal(name.as_str(), &at),
                        ObjectKey::Expression(key) => self.compile(key)?,
                    };
                    Ok((key, self.compile(value.expr())?))
                });
                Kind::Object(members.collect::<Result<_>>()?)
            }
            Expression::StringTemplate(template) => match template.as_single_element() {
                // As in Terraform, "${x}" is x itself, of whatever type.
                Some(Element::Interpolation(only)) => return self.compile(&only.expr),
                _ => return self.template(template, &at),
            },
            Expression::HeredocTemplate(heredoc) => return self.template(&heredoc.template, &at),
            Expression::Parenthesis(inner) => return self.compile(inner.inner()),
            Expression::Variable(name) if self.names.contains(&name.as_str()) => {
                Kind::Name(name.as_str().into())
            }
            Expression::Variable(_) if self.names.is_empty() => {
                return Err(at.error(NOT_CONSTANT));
            }
            Expression::Variable(name) if name.as_str() == "var" => return Err(at.error("write `var.NAME`")),
            Expression::Variable(name) => {
                let known = self.names.join(", ");
                return Err(at.error(format!("unknown variable `{}`; known here: {known}", name.as_str())));
            }
            Expression::Conditional(c) => Kind::Conditional(Box::new([
                self.compile(&c.cond_expr)?,
                self.compile(&c.true_expr)?,
                self.compile(&c.false_expr)?,
            ])),
            Expression::UnaryOp(op) => match op.operator.value() {
                UnaryOperator::Not => Kind::Not(Box::new(self.compile(&op.expr)?)),
                UnaryOperator::Neg => Kind::Negate(Box::new(self.compile(&op.expr)?)),
            },
            Expression::BinaryOp(op) => {
                let operands = [self.compile(&op.lhs_expr)?, self.compile(&op.rhs_expr)?];
                Kind::Binary(*op.operator.value(), Box::new(operands))
            }
            Expression::FuncCall(call) => self.call(call, &at)?,
            Expression::Traversal(traversal) => self.traversal(traversal, &at)?,
            Expression::ForExpr(each) => {
                let key_name = each.intro.key_var.as_ref().map(|name| name.as_str());
                let inner = self.with(key_name, &each.intro.value_var);
                Kind::For(Box::new(Loop {
                    key_name: key_name.map(str::to_owned),
                    value_name: each.intro.value_var.as_str().into(),
                    collection: self.compile(&each.intro.collection_expr)?,
                    key: each.key_expr.as_ref().map(|key| inner.compile(key)).transpose()?,
                    value: inner.compile(&each.value_expr)?,
                    condition: each.cond.as_ref().map(|cond| inner.compile(&cond.expr)).transpose()?,
                    groups: each.grouping,
                }))
            }
        };
        Ok(Expr { kind: constant(&kind).map_or(kind, Kind::Literal), at })
    }

    fn all<'e>(&self, expressions: impl Iterator<Item = &'e Expression>) -> Result<Vec<Expr>> {
        expressions.map(|expression| self.compile(expression)).collect()
    }

    fn with(&self, key_name: Option<&'a str>, value_name: &'a str) -> Self {
        let mut inner = self.clone();
        inner.names.extend(key_name.into_iter().chain([value_name]));
        inner
    }

    fn call(&self, call: &FuncCall, at: &Position) -> Result<Kind> {
        let name = call.name.name.as_str();
        let mut arguments = self.all(call.args.iter())?;
        let expands_last = call.args.expand_final();
        let wrong_count = || at.error(format!("wrong number of arguments for `{name}`"));
        if let Some((question, arity)) = self.questions.iter().find(|(question, _)| *question == name) {
            let fits = arity.contains(&arguments.len()) && !expands_last;
            return if fits { Ok(Kind::Question(question, arguments)) } else { Err(wrong_count()) };
        }
        match name {
            _ if !call.name.namespace.is_empty() => Err(at.error("provider functions are not available")),
            "try" if !arguments.is_empty() && !expands_last => Ok(Kind::Try(arguments)),
            "can" if arguments.len() == 1 && !expands_last => Ok(Kind::Can(Box::new(arguments.remove(0)))),
            "known" if arguments.len() == 1 && !expands_last => {
                Ok(Kind::Known(Box::new(arguments.remove(0))))
            }
            "try" | "can" | "known" => Err(wrong_count()),
            _ => match FUNCTIONS.iter().find(|function| function.name == name) {
                Some(function) if expands_last || function.arity.contains(&arguments.len()) => {
                    Ok(Kind::Call { function, arguments, expands_last })
                }
                Some(_) => Err(wrong_count()),
                None if self.names.is_empty() => Err(at.error(NOT_CONSTANT)),
                None => {
                    let hint = suggestion(name, FUNCTIONS.iter().map(|function| function.name));
                    Err(at.error(format!("unknown function `{name}`{hint}")))
                }
            },
        }
    }

    fn traversal(&self, traversal: &Traversal, at: &Position) -> Result<Kind> {
        let mut operators = traversal.operators.iter().map(|operator| operator.value()).peekable();
        // A configuration has no inputs, and gives its variables as one name.
        let has_var_name = self.inputs.is_empty() && self.names.contains(&"var");
        let root = match (traversal.expr.as_variable(), operators.peek()) {
            (Some(root), Some(TraversalOperator::GetAttr(name)))
                if root.as_str() == "var" && !self.names.is_empty() && !has_var_name =>
            {
                operators.next();
                if !self.inputs.contains(&name.as_str()) {
                    return Err(at.error(format!("no `variable \"{}\"` is available here", name.as_str())));
                }
                Expr { kind: Kind::Input(name.as_str().into()), at: at.clone() }
            }
            (Some(root), Some(TraversalOperator::GetAttr(name)))
                if root.as_str() == "local" && !self.names.is_empty() && !self.names.contains(&"local") =>
            {
                operators.next();
                let Some((_, local)) = self.locals.iter().find(|(known, _)| *known == name.as_str()) else {
                    return Err(at.error(format!("no local `{}` is defined above", name.as_str())));
                };
                Expr { kind: Kind::Local(local.clone()), at: at.clone() }
            }
            _ => self.compile(&traversal.expr)?,
        };
        let accesses = operators.map(|operator| match operator {
            TraversalOperator::GetAttr(name) => Ok(Access::Index(literal(name.as_str(), at))),
            TraversalOperator::LegacyIndex(index) => Ok(Access::Index(literal(**index, at))),
            TraversalOperator::Index(key) => Ok(Access::Index(self.compile(key)?)),
            TraversalOperator::FullSplat(_) => Ok(Access::Splat),
            TraversalOperator::AttrSplat(_) => Err(at.error("write `[*]` in place of `.*`")),
        });
        Ok(Kind::Traversal(Box::new(root), accesses.collect::<Result<_>>()?))
    }

    fn template(&self, template: &Template, at: &Position) -> Result<Expr> {
        let parts = template.iter().map(|element| {
            let (kind, strips) = match element {
                Element::Literal(text) => (Kind::Literal(text.as_str().into()), vec![]),
                Element::Interpolation(part) => (self.compile(&part.expr)?.kind, vec![part.strip]),
                Element::Directive(directive) => self.directive(directive, at)?,
            };
            if strips.iter().any(|strip| *strip != Strip::None) {
                return Err(at.error("the `~` marker is not supported in templates"));
            }
            Ok(Expr { kind, at: at.clone() })
        });
        Ok(Expr { kind: Kind::Template(parts.collect::<Result<_>>()?), at: at.clone() })
    }

    fn directive(&self, directive: &Directive, at: &Position) -> Result<(Kind, Vec<Strip>)> {
        match directive {
            Directive::If(choice) => {
                let mut strips = vec![choice.if_expr.strip, choice.endif_expr.strip];
                strips.extend(choice.else_expr.iter().map(|otherwise| otherwise.strip));
                let otherwise = match &choice.else_expr {
                    Some(otherwise) => self.template(&otherwise.template, at)?,
                    None => literal("", at),
                };
                let then = self.template(&choice.if_expr.template, at)?;
                Ok((
                    Kind::Conditional(Box::new([self.compile(&choice.if_expr.cond_expr)?, then, otherwise])),
                    strips,
                ))
            }
            Directive::For(each) => {
                let head = &each.for_expr;
                let key_name = head.key_var.as_ref().map(|name| name.as_str());
                let pieces = Kind::For(Box::new(Loop {
                    key_name: key_name.map(str::to_owned),
                    value_name: head.value_var.as_str().into(),
                    collection: self.compile(&head.collection_expr)?,
                    key: None,
                    value: self.with(key_name, &head.value_var).template(&head.template, at)?,
                    condition: None,
                    groups: false,
                }));
                let joined = Kind::Joined(Box::new(Expr { kind: pieces, at: at.clone() }));
                Ok((joined, vec![head.strip, each.endfor_expr.strip]))
            }
        }
    }
}
