//! The type that the configuration gives an argument, which plan JSON does not show.

use hcl_edit::expr::{Expression, TraversalOperator};
use serde_json::{Value, json};

use super::body::{Item, plain_key};
use super::evaluate::LOCAL_DEPTH;
use super::module::Module;
use crate::json;
use crate::state::dynamic::{fits, is_scalar, type_of};

/// The type of `argument`, whose value is `value`, as a state spells types. `None` if that cannot be told.
pub fn of(module: &Module, argument: &Item, value: &Value) -> Option<Value> {
    of_item(module, argument, value, 0).filter(|kind| fits(value, kind))
}

fn of_item(module: &Module, item: &Item, value: &Value, depth: usize) -> Option<Value> {
    match item {
        Item::Attribute(_, expression) => of_expression(module, expression, value, depth),
        Item::Json(_, literal) if literal == value => Some(type_of(value)),
        Item::Json(_, text) => {
            let inner = text.as_str()?.strip_prefix("${")?.strip_suffix('}')?;
            of_expression(module, &hcl_edit::parser::parse_expr(inner).ok()?, value, depth)
        }
        Item::Blocks(_) => None,
    }
}

fn of_expression(module: &Module, expression: &Expression, value: &Value, depth: usize) -> Option<Value> {
    let inner = |expression, value| of_expression(module, expression, value, depth);
    match expression {
        _ if is_scalar(value) => Some(type_of(value)),
        Expression::Null(_) => Some("dynamic".into()),
        Expression::Parenthesis(enclosed) => inner(enclosed.inner(), value),
        Expression::Array(items) => {
            let each = items.iter().enumerate().map(|(index, item)| inner(item, value.get(index)?));
            Some(json!(["tuple", each.collect::<Option<Value>>()?]))
        }
        Expression::Object(members) => {
            let each = members.iter().map(|(key, item)| {
                let key = plain_key(key)?;
                Some((key, inner(item.expr(), value.get(key)?)?))
            });
            Some(json!(["object", each.collect::<Option<Value>>()?]))
        }
        Expression::ForExpr(_) => json::items(value).all(is_scalar).then(|| type_of(value)),
        Expression::FuncCall(call) => match call.name.name.as_str() {
            "sensitive" | "nonsensitive" => inner(call.args.iter().next()?, value),
            "split" | "sort" | "compact" => Some(json!(["list", "string"])),
            name @ ("tolist" | "toset" | "tomap") => {
                Some(json!([name[2..], type_of(json::items(value).find(|item| is_scalar(item))?)]))
            }
            _ => None,
        },
        Expression::Traversal(reference) => {
            let [operator] = &reference.operators[..] else { return None };
            let TraversalOperator::GetAttr(name) = operator.value() else { return None };
            match reference.expr.as_variable()?.as_str() {
                "var" => match module.find(&["variable", name.as_str()]).ok()?.body.0.get("type")? {
                    Item::Attribute(_, constraint) => of_constraint(constraint),
                    Item::Json(_, text) => of_constraint(&hcl_edit::parser::parse_expr(text.as_str()?).ok()?),
                    Item::Blocks(_) => None,
                },
                "local" if depth < LOCAL_DEPTH && module.gap.is_none() => {
                    let local =
                        module.all("locals").filter_map(|(_, body)| body.0.get(name.as_str())).last()?;
                    of_item(module, local, value, depth + 1)
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// A variable's type constraint, unless it leaves something open with `any`.
pub(super) fn of_constraint(constraint: &Expression) -> Option<Value> {
    if let Some(name) = constraint.as_variable().map(|name| name.as_str()) {
        return ["string", "number", "bool"].contains(&name).then(|| name.into());
    }
    let call = constraint.as_func_call()?;
    let name = call.name.name.as_str();
    let inside = match (name, call.args.iter().next()?) {
        ("optional", inner) => return of_constraint(inner),
        ("list" | "set" | "map", element) => of_constraint(element)?,
        ("tuple", Expression::Array(items)) => items.iter().map(of_constraint).collect::<Option<_>>()?,
        ("object", Expression::Object(members)) => members
            .iter()
            .map(|(key, item)| Some((plain_key(key)?, of_constraint(item.expr())?)))
            .collect::<Option<_>>()?,
        _ => return None,
    };
    Some(json!([name, inside]))
}
