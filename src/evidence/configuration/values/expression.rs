//! The value and the type of each form of expression.

use std::collections::BTreeMap;

use hcl_edit::Ident;
use hcl_edit::expr::{
    BinaryOperator, Conditional, Expression, ForExpr, FuncCall, ObjectKey, TraversalOperator,
};
use hcl_edit::template::Element;
use serde_json::{Value, json};

use super::functions::{call, computed, operand};
use super::typed::{Evaluated, Fails, Typed};
use super::{ModuleScope, Values};
use crate::evidence::configuration::body::Item;
use crate::hcl::Source;
use crate::json::convert::{decimal, from_decimal};
use crate::json::{to_bool, to_text};
use crate::state::dynamic::is_scalar;

/// The most expressions that one question evaluates, and how deep they may lie within each other.
const MOST_STEPS: usize = 200_000;
const DEEPEST: usize = 100;

impl Values<'_> {
    /// The value of an argument. No `try` elsewhere can catch its failure, so that makes it unknown.
    pub(in crate::evidence::configuration) fn item(&self, scope: &ModuleScope, item: &Item) -> Typed {
        let evaluated = match item {
            Item::Attribute(source, expression) => self.expression(scope, source, expression),
            Item::Json(_, value) => self.json(scope, value),
            Item::Blocks(_) => Err(Fails),
        };
        evaluated.unwrap_or_else(|Fails| Typed::unknown("it refers to a value that the state does not have"))
    }

    fn json(&self, scope: &ModuleScope, value: &Value) -> Evaluated {
        Ok(match value {
            Value::String(text) if text.contains("${") || text.contains("%{") => {
                let template = hcl_edit::parser::parse_template(text).map_err(|_| Fails)?;
                let template = hcl_edit::template::StringTemplate::from_iter(template);
                self.expression(scope, &Source::verbatim("", text), &template.into())?
            }
            Value::Array(items) => {
                Typed::tuple(items.iter().map(|item| self.json(scope, item)).collect::<Result<Vec<_>, _>>()?)
            }
            Value::Object(members) if members.keys().any(|name| name.contains("${")) => {
                Typed::unknown("it has a computed key in the JSON syntax")
            }
            Value::Object(members) => {
                let member = |(name, item): (&String, _)| Ok((name.clone(), self.json(scope, item)?));
                Typed::object(members.iter().map(member).collect::<Result<Vec<_>, _>>()?)
            }
            plain => Typed::literal(plain.clone()),
        })
    }

    pub(super) fn expression(
        &self,
        scope: &ModuleScope,
        source: &Source,
        expression: &Expression,
    ) -> Evaluated {
        let (steps, depth) = (self.steps.get() + 1, self.depth.get());
        if steps > MOST_STEPS || depth >= DEEPEST {
            return Ok(Typed::unknown("it takes too many steps"));
        }
        self.steps.set(steps);
        self.depth.set(depth + 1);
        let evaluated = self.form(scope, source, expression);
        self.depth.set(depth);
        evaluated
    }

    fn form(&self, scope: &ModuleScope, source: &Source, expression: &Expression) -> Evaluated {
        let inner = |expression: &Expression| self.expression(scope, source, expression);
        Ok(match expression {
            Expression::Null(_) => Typed::literal(Value::Null),
            Expression::Bool(_) | Expression::String(_) => computed(source, expression, &[])?,
            // Terraform does not keep how a number is spelled.
            Expression::Number(_) => {
                let number = decimal(&computed(source, expression, &[])?.value)
                    .and_then(|number| from_decimal(&number));
                number.map_or_else(Typed::unknown, Typed::literal)
            }
            Expression::Parenthesis(enclosed) => inner(enclosed.inner())?,
            Expression::Array(items) => Typed::tuple(items.iter().map(inner).collect::<Result<Vec<_>, _>>()?),
            Expression::Object(members) => {
                let mut all = Vec::new();
                for (key, member) in members.iter() {
                    let key = match key {
                        ObjectKey::Ident(name) => Typed::literal(name.as_str()),
                        ObjectKey::Expression(key) => inner(key)?,
                    };
                    if key.is_unknown() {
                        return Ok(key);
                    }
                    all.push((text_of(&key)?, inner(member.expr())?));
                }
                Typed::object(all)
            }
            Expression::Variable(name) => self.reference(scope, name, &[])?.0,
            Expression::Traversal(traversal) => {
                let steps = Vec::from_iter(traversal.operators.iter().map(|operator| operator.value()));
                let (start, taken) = match traversal.expr.as_variable() {
                    Some(root) => {
                        let names = steps.iter().map_while(|step| match step {
                            TraversalOperator::GetAttr(name) => Some(name.as_str()),
                            _ => None,
                        });
                        self.reference(scope, root, &Vec::from_iter(names))?
                    }
                    None => (inner(&traversal.expr)?, 0),
                };
                self.follow(scope, source, start, &steps[taken..])?
            }
            Expression::Conditional(choice) => self.conditional(scope, source, choice)?,
            Expression::ForExpr(each) => self.for_expression(scope, source, each)?,
            Expression::FuncCall(function) => self.function(scope, source, function)?,
            Expression::StringTemplate(template)
                if let Some(Element::Interpolation(only)) = template.as_single_element() =>
            {
                inner(&only.expr)?
            }
            _ => self.of_operands(scope, source, expression.clone())?,
        })
    }

    /// The value of a template or of an operator, which the one evaluator works out from the values of its operands.
    fn of_operands(&self, scope: &ModuleScope, source: &Source, mut expression: Expression) -> Evaluated {
        fn interpolations<'e>(
            elements: impl Iterator<Item = &'e mut Element>,
        ) -> Option<Vec<&'e mut Expression>> {
            let within = |element: &'e mut Element| match element {
                Element::Literal(_) => None,
                Element::Interpolation(interpolation) => Some(Some(&mut interpolation.expr)),
                Element::Directive(_) => Some(None),
            };
            elements.filter_map(within).collect()
        }
        let is_comparison = expression.as_binary_op().is_some_and(|operation| {
            matches!(operation.operator.value(), BinaryOperator::Eq | BinaryOperator::NotEq)
        });
        let parts = match &mut expression {
            Expression::StringTemplate(template) => interpolations(template.iter_mut()),
            Expression::HeredocTemplate(heredoc) => interpolations(heredoc.template.iter_mut()),
            Expression::UnaryOp(operation) => Some(vec![&mut operation.expr]),
            Expression::BinaryOp(operation) => Some(vec![&mut operation.lhs_expr, &mut operation.rhs_expr]),
            _ => None,
        };
        let Some(parts) = parts else {
            return Ok(Typed::unknown("only Terraform can work out a template with a directive"));
        };
        let mut operands = Vec::new();
        for (position, part) in parts.into_iter().enumerate() {
            operands.push(self.expression(scope, source, part));
            *part = Ident::new(operand(position)).into();
        }
        // Versions of Terraform differ in whether `&&` and `||` look at their second operand.
        if expression.is_binary_op() && operands[0].is_ok() && operands[1].is_err() {
            return Ok(Typed::unknown("an operand in it fails"));
        }
        let operands: Vec<_> = operands.into_iter().collect::<Result<_, _>>()?;
        let is_collection = |each: &Typed| !is_scalar(&each.value) && !each.value.is_null();
        if is_comparison && operands.iter().all(is_collection) {
            return Ok(Typed::unknown("only Terraform can compare two collections"));
        }
        let result = computed(source, &expression, &operands)?;
        // Terraform computes with binary fractions.
        let is_fraction =
            |each: &Typed| each.value.as_number().is_some_and(|number| number.as_i128().is_none());
        if result.value.is_number()
            && expression.is_binary_op()
            && operands.iter().chain([&result]).any(is_fraction)
        {
            return Ok(Typed::unknown("only Terraform can compute with fractions"));
        }
        self.derive(&operands, Ok(result))
    }

    fn follow(
        &self,
        scope: &ModuleScope,
        source: &Source,
        mut value: Typed,
        steps: &[&TraversalOperator],
    ) -> Evaluated {
        for (position, step) in steps.iter().enumerate() {
            let rest = &steps[position + 1..];
            value = match step {
                TraversalOperator::GetAttr(name) => value.part(&Typed::literal(name.as_str()))?,
                TraversalOperator::LegacyIndex(index) => value.part(&Typed::literal(**index))?,
                TraversalOperator::Index(key) => value.part(&self.expression(scope, source, key)?)?,
                TraversalOperator::FullSplat(_) => return self.splat(scope, source, value, rest),
                // The older splat ends at the next index in brackets.
                TraversalOperator::AttrSplat(_) => {
                    let is_within = |step: &&&TraversalOperator| {
                        matches!(step, TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let (within, after) = rest.split_at(rest.iter().take_while(is_within).count());
                    return self.follow(scope, source, self.splat(scope, source, value, within)?, after);
                }
            };
        }
        Ok(value)
    }

    fn splat(
        &self,
        scope: &ModuleScope,
        source: &Source,
        all: Typed,
        steps: &[&TraversalOperator],
    ) -> Evaluated {
        let elements = match &all.value {
            _ if all.is_unknown() => return Ok(all),
            Value::Null => Vec::new(),
            Value::Array(_) => all.elements()?,
            _ => vec![all.clone()],
        };
        let each = elements.into_iter().map(|element| self.follow(scope, source, element, steps));
        let result = Typed::tuple(each.collect::<Result<Vec<_>, _>>()?);
        let kind = match all.shape() {
            "list" | "set" => json!(["list", result.element_kind()]),
            "" if all.value.is_array() => Value::Null,
            _ => return Ok(result),
        };
        Ok(Typed { kind, ..result })
    }

    /// The chosen result, in the type that both results can take.
    fn conditional(&self, scope: &ModuleScope, source: &Source, choice: &Conditional) -> Evaluated {
        let condition = self.expression(scope, source, &choice.cond_expr)?;
        let mut results =
            [&choice.true_expr, &choice.false_expr].map(|each| self.expression(scope, source, each));
        if condition.is_unknown() {
            return Ok(condition);
        }
        if !to_bool(&condition.value).map_err(|_| Fails)? {
            results.reverse();
        }
        let [chosen, other] = results;
        // The result that is not chosen may fail, and then has no type.
        let (chosen, other) = (chosen?, other.unwrap_or(Typed::literal(Value::Null)));
        let is_texts = |each: &Typed| {
            ["tuple", "list"].contains(&each.shape())
                && (each.value == json!([]) && each.shape() == "tuple"
                    || each.element_kind() == Some("string".into()))
        };
        Ok(match () {
            _ if chosen.is_unknown() || chosen.value.is_string() => chosen,
            _ if chosen.kind == other.kind || other.kind == "dynamic" => chosen,
            _ if chosen.value.is_null() => {
                Typed::new(Value::Null, if chosen.kind == "dynamic" { other.kind } else { Value::Null })
            }
            _ if is_texts(&chosen) && is_texts(&other) => Typed { kind: json!(["list", "string"]), ..chosen },
            _ if other.is_unknown() => other,
            _ => Typed::unknown("only Terraform can give the results of a condition in it one type"),
        })
    }

    fn for_expression(&self, scope: &ModuleScope, source: &Source, each: &ForExpr) -> Evaluated {
        let collection = self.expression(scope, source, &each.intro.collection_expr)?;
        if collection.is_unknown() {
            return Ok(collection);
        }
        let (mut items, mut members) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (key, value) in collection.entries()? {
            let mut scope = scope.with(&each.intro.value_var, value);
            if let Some(name) = &each.intro.key_var {
                scope = scope.with(name, key);
            }
            let inner = |expression| self.expression(&scope, source, expression);
            match each.cond.as_ref().map(|condition| inner(&condition.expr)).transpose()? {
                Some(open) if open.is_unknown() => return Ok(open),
                Some(condition) if !to_bool(&condition.value).map_err(|_| Fails)? => continue,
                _ => {}
            }
            match each.key_expr.as_ref().map(inner).transpose()? {
                Some(open) if open.is_unknown() => return Ok(open),
                Some(key) => members.entry(text_of(&key)?).or_default().push(inner(&each.value_expr)?),
                None => items.push(inner(&each.value_expr)?),
            }
        }
        if each.key_expr.is_none() {
            return Ok(Typed::tuple(items));
        }
        let member = |(name, mut all): (String, Vec<Typed>)| match all.len() {
            _ if each.grouping => Ok((name, Typed::tuple(all))),
            1 => Ok((name, all.remove(0))),
            _ => Err(Fails),
        };
        Ok(Typed::object(members.into_iter().map(member).collect::<Result<Vec<_>, _>>()?))
    }

    fn function(&self, scope: &ModuleScope, source: &Source, function: &FuncCall) -> Evaluated {
        let mut arguments = function.args.iter().map(|argument| self.expression(scope, source, argument));
        match function.name.name.as_str() {
            _ if !function.name.namespace.is_empty() => Ok(Typed::unknown("it calls a provider's function")),
            "try" => arguments.find(Result::is_ok).unwrap_or(Err(Fails)),
            "can" => Ok(match arguments.next().ok_or(Fails)? {
                Ok(result) => result.first_unknown().unwrap_or(Typed::literal(true)),
                Err(Fails) => Typed::literal(false),
            }),
            name => {
                let mut arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
                if let Some(last) =
                    arguments.pop_if(|last| function.args.expand_final() && !last.is_unknown())
                {
                    arguments.extend(last.elements()?);
                }
                self.derive(&arguments, call(name, &arguments))
            }
        }
    }
}

fn text_of(key: &Typed) -> Result<String, Fails> {
    Ok(to_text(&key.value).map_err(|_| Fails)?.into_owned())
}
