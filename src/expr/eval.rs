//! Evaluation. Values are borrowed where they can be, since `self` may be large.

use std::borrow::Cow;

use bigdecimal::Zero;
use hcl_edit::expr::BinaryOperator as Operator;
use serde_json::{Map, Value};

use super::convert::{self, Problem, decimal, equal, to_bool, to_text};
use super::{Access, Expr, Kind, Loop};

#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    #[error("{0}")]
    Failed(String),
    /// `try` and `can` let this through: an input that was not given is not a fact about the state.
    #[error("a variable has no value")]
    MissingInput,
    /// Nor do they hide this.
    #[error("{0}")]
    BadInput(String),
}

type Evaluated<'v> = Result<Cow<'v, Value>, EvalError>;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    names: &'a [(&'a str, &'a Value)],
    outer: Option<&'a Scope<'a>>,
    pub input: &'a dyn Fn(&str) -> Result<Value, EvalError>,
    /// The values come from flat attributes, where everything is a string.
    pub untyped: bool,
}

impl<'a> Scope<'a> {
    pub fn new(names: &'a [(&'a str, &'a Value)]) -> Self {
        Scope { names, outer: None, input: &|_| Err(EvalError::MissingInput), untyped: false }
    }

    fn get(&self, name: &str) -> Option<&'a Value> {
        let own = self.names.iter().find(|(known, _)| *known == name);
        own.map(|(_, value)| *value).or_else(|| self.outer?.get(name))
    }
}

impl Expr {
    pub fn failure(&self, problem: impl std::fmt::Display) -> EvalError {
        EvalError::Failed(format!("{}: {problem}", self.at))
    }

    fn check<T>(&self, result: Result<T, Problem>) -> Result<T, EvalError> {
        result.map_err(|problem| self.failure(problem))
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, EvalError> {
        self.check(to_bool(&*self.eval(scope)?))
    }

    pub fn text(&self, scope: &Scope) -> Result<String, EvalError> {
        self.check(to_text(&*self.eval(scope)?).map(Cow::into_owned))
    }

    pub fn eval<'v>(&'v self, scope: &Scope<'v>) -> Evaluated<'v> {
        let owned = |expr: &'v Expr| expr.eval(scope).map(Cow::into_owned);
        let value = match &self.kind {
            Kind::Literal(value) => return Ok(Cow::Borrowed(value)),
            Kind::Name(name) => {
                return self.check(scope.get(name).map(Cow::Borrowed).ok_or("not available here"));
            }
            Kind::Conditional(parts) => return parts[if parts[0].holds(scope)? { 1 } else { 2 }].eval(scope),
            Kind::Traversal(root, accesses) => return self.traverse(root.eval(scope)?, accesses, scope),
            Kind::Try(attempts) => {
                let mut results = attempts.iter().map(|attempt| attempt.eval(scope));
                let first = results.find(|result| !matches!(result, Err(EvalError::Failed(_))));
                return first.unwrap_or_else(|| Err(self.failure("no argument of `try` succeeded")));
            }
            Kind::Can(attempt) => match attempt.eval(scope) {
                Ok(_) => true.into(),
                Err(EvalError::Failed(_)) => false.into(),
                Err(about_input) => return Err(about_input),
            },
            Kind::Input(name) => (scope.input)(name)?,
            Kind::List(items) => items.iter().map(owned).collect::<Result<_, _>>()?,
            Kind::Object(members) => {
                let members = members.iter().map(|(key, value)| Ok((key.text(scope)?, owned(value)?)));
                members.collect::<Result<_, _>>()?
            }
            Kind::Template(parts) => {
                parts.iter().map(|part| part.text(scope)).collect::<Result<String, _>>()?.into()
            }
            Kind::Joined(pieces) => {
                let pieces = pieces.eval(scope)?;
                self.check(convert::list(&pieces))?
                    .iter()
                    .filter_map(Value::as_str)
                    .collect::<String>()
                    .into()
            }
            Kind::Not(operand) => (!operand.holds(scope)?).into(),
            Kind::Negate(operand) => self
                .check(decimal(&*operand.eval(scope)?).and_then(|number| convert::from_decimal(&-number)))?,
            Kind::Binary(Operator::And, sides) => (sides[0].holds(scope)? && sides[1].holds(scope)?).into(),
            Kind::Binary(Operator::Or, sides) => (sides[0].holds(scope)? || sides[1].holds(scope)?).into(),
            Kind::Binary(operator, sides) => self.check(binary(
                *operator,
                &*sides[0].eval(scope)?,
                &*sides[1].eval(scope)?,
                scope.untyped,
            ))?,
            Kind::For(each) => self.repeat(each, scope)?,
            Kind::Call { function, arguments, expands_last } => {
                let values =
                    arguments.iter().map(|argument| argument.eval(scope)).collect::<Result<Vec<_>, _>>()?;
                let mut values: Vec<&Value> = values.iter().map(AsRef::as_ref).collect();
                if let Some(last) = values.pop_if(|_| *expands_last) {
                    values.extend(self.check(convert::list(last))?);
                }
                let result = function.call(&values, scope.untyped);
                result.map_err(|problem| self.failure(format_args!("`{}`: {problem}", function.name)))?
            }
        };
        Ok(Cow::Owned(value))
    }

    fn traverse<'v>(&self, mut value: Cow<'v, Value>, accesses: &[Access], scope: &Scope) -> Evaluated<'v> {
        for (position, access) in accesses.iter().enumerate() {
            let Access::Index(key) = access else {
                let items = match &*value {
                    Value::Null => &[],
                    Value::Array(items) => &items[..],
                    single => std::slice::from_ref(single),
                };
                let rest = &accesses[position + 1..];
                let each = items
                    .iter()
                    .map(|item| self.traverse(Cow::Borrowed(item), rest, scope).map(Cow::into_owned));
                return Ok(Cow::Owned(each.collect::<Result<_, _>>()?));
            };
            let key = key.eval(scope)?;
            value = match value {
                Cow::Borrowed(value) => Cow::Borrowed(self.check(index(value, &key))?),
                Cow::Owned(value) => Cow::Owned(self.check(index(&value, &key))?.clone()),
            };
        }
        Ok(value)
    }

    fn repeat(&self, each: &Loop, scope: &Scope) -> Result<Value, EvalError> {
        let collection = each.collection.eval(scope)?;
        let entries: Vec<(Value, &Value)> = match &*collection {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| (index.into(), item)).collect()
            }
            Value::Object(map) => {
                convert::sorted(map).into_iter().map(|(k, v)| (k.as_str().into(), v)).collect()
            }
            _ => return Err(each.collection.failure("a list or map is required")),
        };
        let (mut items, mut members) = (Vec::new(), Map::new());
        for (key, value) in entries {
            let names =
                [(each.value_name.as_str(), value), (each.key_name.as_deref().unwrap_or_default(), &key)];
            let inner = Scope { names: &names, outer: Some(scope), ..*scope };
            if !each.condition.as_ref().map_or(Ok(true), |condition| condition.holds(&inner))? {
                continue;
            }
            let value = each.value.eval(&inner)?.into_owned();
            let Some(key) = each.key.as_ref().map(|key| key.text(&inner)).transpose()? else {
                items.push(value);
                continue;
            };
            match members.get_mut(&key) {
                Some(Value::Array(group)) if each.groups => group.push(value),
                Some(_) => return Err(self.failure("two items have the same key")),
                None => _ = members.insert(key, if each.groups { vec![value].into() } else { value }),
            }
        }
        Ok(if each.key.is_some() { members.into() } else { items.into() })
    }
}

fn index<'v>(value: &'v Value, key: &Value) -> Result<&'v Value, Problem> {
    match value {
        Value::Array(items) => items.get(convert::to_index(key)?).ok_or("the list has no such element"),
        Value::Object(map) => {
            map.get(&*to_text(key)?).ok_or("there is no such attribute; `try` allows for that")
        }
        Value::Null => Err("null has no attributes or elements"),
        _ => Err("only lists and maps have attributes or elements"),
    }
}

fn binary(operator: Operator, a: &Value, b: &Value, untyped: bool) -> Result<Value, Problem> {
    if matches!(operator, Operator::Eq | Operator::NotEq) {
        return Ok((equal(a, b, untyped) == (operator == Operator::Eq)).into());
    }
    let (a, b) = (decimal(a)?, decimal(b)?);
    let number = match operator {
        Operator::Less => return Ok((a < b).into()),
        Operator::LessEq => return Ok((a <= b).into()),
        Operator::Greater => return Ok((a > b).into()),
        Operator::GreaterEq => return Ok((a >= b).into()),
        Operator::Plus => a + b,
        Operator::Minus => a - b,
        Operator::Mul => a * b,
        _ if b.is_zero() => return Err("division by zero"),
        Operator::Div => a / b,
        _ => a % b,
    };
    convert::from_decimal(&number)
}
