//! Evaluation. Values are borrowed where they can be, since `self` may be large.

use std::borrow::Cow;

use bigdecimal::Zero;
use hcl_edit::expr::BinaryOperator as Operator;
use serde_json::{Map, Value};

use super::budget::{self, Budget, size_of};
use super::unknown::{known, wholly_known};
use super::{Access, EvalError, Expr, Kind, Loop};
use crate::json::convert::{self, StaticError, decimal, to_bool, to_text};

/// The value of an expression, which may borrow from its scope.
pub type Evaluated<'v> = Result<Cow<'v, Value>, EvalError>;

/// The source of the values that are worked out only when an expression asks for them.
pub trait Host {
    fn name(&self, name: &str) -> Evaluated<'_> {
        Err(EvalError::Failed(format!("`{name}` is not available here")))
    }

    /// One member of a name, where that is much cheaper than the whole.
    fn member(&self, _name: &str, _member: &str) -> Option<Value> {
        None
    }

    fn input(&self, _name: &str) -> Result<Value, EvalError> {
        Err(EvalError::MissingInput)
    }

    fn answer(&self, question: &str, _arguments: &[Value]) -> Result<Value, EvalError> {
        self.name(question).map(Cow::into_owned)
    }

    /// Whether a string equals the number or bool that it spells, as in flat attributes, where everything is a string.
    fn is_untyped(&self) -> bool {
        false
    }
}

impl Host for () {}

/// The names that an expression can see.
pub struct Scope<'a> {
    names: &'a [(&'a str, &'a Value)],
    outer: Option<&'a Scope<'a>>,
    host: &'a dyn Host,
    /// The budget of the evaluation. Only the outermost scope's is used.
    budget: Budget,
}

impl<'a> Scope<'a> {
    pub fn new(names: &'a [(&'a str, &'a Value)]) -> Self {
        Scope::hosted(names, &())
    }

    pub fn hosted(names: &'a [(&'a str, &'a Value)], host: &'a dyn Host) -> Self {
        Scope { names, outer: None, host, budget: Budget::default() }
    }

    fn get(&self, name: &str) -> Evaluated<'a> {
        match (self.names.iter().find(|(known, _)| *known == name), self.outer) {
            (Some((_, value)), _) => Ok(Cow::Borrowed(value)),
            (None, Some(outer)) => outer.get(name),
            (None, None) => self.host.name(name),
        }
    }

    /// The host's shortcut to `root.member`. A scope with names of its own takes none, since one may hide the host's.
    fn member(&self, root: &Expr, accesses: &[Access]) -> Option<Value> {
        match (&root.kind, accesses.first()?) {
            (Kind::Name(name), Access::Index(Expr { kind: Kind::Literal(member), .. }))
                if self.names.is_empty() =>
            {
                self.host.member(name, member.as_str()?)
            }
            _ => None,
        }
    }

    fn outermost(&self) -> &Scope<'a> {
        self.outer.map_or(self, Scope::outermost)
    }
}

impl Expr {
    pub fn failure(&self, problem: impl std::fmt::Display) -> EvalError {
        EvalError::Failed(format!("{}: {problem}", self.at))
    }

    fn check<T>(&self, result: Result<T, StaticError>) -> Result<T, EvalError> {
        result.map_err(|problem| self.failure(problem))
    }

    /// Gives a passed limit an error that `try` does not hide, lest a large instance get another result.
    fn within_limit<T>(&self, result: Result<T, StaticError>) -> Result<T, EvalError> {
        result.map_err(|problem| EvalError::BadInput(format!("{}: {problem}", self.at)))
    }

    /// An owned value. A copy is charged to the budget.
    fn owned(&self, value: Cow<Value>, scope: &Scope) -> Result<Value, EvalError> {
        if let Cow::Borrowed(value) = value {
            self.within_limit(scope.outermost().budget.spend(size_of(value)))?;
        }
        Ok(value.into_owned())
    }

    pub fn is_true(&self, scope: &Scope) -> Result<bool, EvalError> {
        self.check(to_bool(&*self.eval(scope)?))
    }

    pub fn text(&self, scope: &Scope) -> Result<String, EvalError> {
        let text = self.check(to_text(&*self.eval(scope)?).map(Cow::into_owned))?;
        self.within_limit(scope.outermost().budget.spend(text.len())).map(|()| text)
    }

    /// The expression's value, which is known, though parts of it may not be.
    pub fn eval<'v>(&'v self, scope: &Scope<'v>) -> Evaluated<'v> {
        self.compute(scope).and_then(|value| known(&value).map(|()| value))
    }

    pub fn eval_wholly<'v>(&'v self, scope: &Scope<'v>) -> Evaluated<'v> {
        self.compute(scope).and_then(|value| wholly_known(&value).map(|()| value))
    }

    fn compute<'v>(&'v self, scope: &Scope<'v>) -> Evaluated<'v> {
        self.within_limit(scope.outermost().budget.step(|| self.compute_kind(scope)))?
    }

    fn compute_kind<'v>(&'v self, scope: &Scope<'v>) -> Evaluated<'v> {
        let owned = |expr: &'v Expr| self.owned(expr.eval(scope)?, scope);
        let value = match &self.kind {
            Kind::Literal(value) => return Ok(Cow::Borrowed(value)),
            Kind::Name(name) => return scope.get(name),
            Kind::Local(local) => return local.eval(scope.outermost()),
            Kind::Conditional(parts) => {
                return parts[if parts[0].is_true(scope)? { 1 } else { 2 }].eval(scope);
            }
            Kind::Traversal(root, accesses) => {
                return match scope.member(root, accesses) {
                    Some(member) => self.traverse(Cow::Owned(member), &accesses[1..], scope),
                    None => self.traverse(root.eval(scope)?, accesses, scope),
                };
            }
            Kind::Try(attempts) => {
                let mut results = attempts.iter().map(|attempt| attempt.eval(scope));
                let first = results.find(|result| !matches!(result, Err(EvalError::Failed(_))));
                return first.unwrap_or_else(|| Err(self.failure("no argument of `try` succeeded")));
            }
            Kind::Can(attempt) => match attempt.eval(scope) {
                Ok(_) => true.into(),
                Err(EvalError::Failed(_)) => false.into(),
                Err(other) => return Err(other),
            },
            Kind::Known(attempt) => match attempt.eval(scope) {
                Err(EvalError::Unknown(_)) => false.into(),
                result => result.map(|_| true.into())?,
            },
            Kind::Question(question, arguments) => {
                let values =
                    arguments.iter().map(|argument| argument.eval_wholly(scope).map(Cow::into_owned));
                match scope.host.answer(question, &values.collect::<Result<Vec<_>, _>>()?) {
                    Err(EvalError::Failed(problem)) => return Err(self.failure(problem)),
                    answer => answer?,
                }
            }
            Kind::Input(name) => scope.host.input(name)?,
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
                let pieces = self.check(convert::list(&pieces))?;
                String::from_iter(pieces.iter().filter_map(Value::as_str)).into()
            }
            Kind::Not(operand) => (!operand.is_true(scope)?).into(),
            Kind::Negate(operand) => self
                .check(decimal(&*operand.eval(scope)?).and_then(|number| convert::from_decimal(&-number)))?,
            Kind::Binary(Operator::And, sides) => either_is(false, sides, scope).map(|found| !found)?.into(),
            Kind::Binary(Operator::Or, sides) => either_is(true, sides, scope)?.into(),
            Kind::Binary(operator, sides) => {
                let (a, b) = (sides[0].eval_wholly(scope)?, sides[1].eval_wholly(scope)?);
                self.check(binary(*operator, &a, &b, &|| scope.host.is_untyped()))?
            }
            Kind::For(each) => self.repeat(each, scope)?,
            Kind::Call { function, arguments, expands_last } => {
                let is_shallow = ["length", "keys", "lookup", "one"].contains(&function.name);
                let eval = if is_shallow { Expr::eval } else { Expr::eval_wholly };
                let values =
                    arguments.iter().map(|argument| eval(argument, scope)).collect::<Result<Vec<_>, _>>()?;
                let mut values: Vec<&Value> = values.iter().map(AsRef::as_ref).collect();
                if *expands_last && let Some(last) = values.pop() {
                    values.extend(self.check(convert::list(last))?);
                }
                if !is_shallow {
                    self.within_limit(budget::check(values.iter().copied().map(size_of).sum()))?;
                }
                let result = match function.call(&values, &|| scope.host.is_untyped()) {
                    Err(budget::EXCEEDED) => self.within_limit(Err(budget::EXCEEDED))?,
                    result => result
                        .map_err(|problem| self.failure(format_args!("`{}`: {problem}", function.name)))?,
                };
                self.within_limit(scope.outermost().budget.spend(size_of(&result)))?;
                result
            }
        };
        Ok(Cow::Owned(value))
    }

    fn traverse<'v>(&self, mut value: Cow<'v, Value>, accesses: &[Access], scope: &Scope) -> Evaluated<'v> {
        for (position, access) in accesses.iter().enumerate() {
            known(&value)?;
            let Access::Index(key) = access else {
                let items = match &*value {
                    Value::Null => &[],
                    Value::Array(items) => &items[..],
                    single => std::slice::from_ref(single),
                };
                let rest = &accesses[position + 1..];
                let each = items
                    .iter()
                    .map(|item| self.owned(self.traverse(Cow::Borrowed(item), rest, scope)?, scope));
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
        let entries = convert::for_entries(&collection);
        let entries = entries.ok_or_else(|| each.collection.failure("a list or map is required"))?;
        let (mut items, mut members) = (Vec::new(), Map::new());
        for (key, value) in entries {
            let names =
                [(each.value_name.as_str(), value), (each.key_name.as_deref().unwrap_or_default(), &key)];
            let inner =
                Scope { names: &names, outer: Some(scope), host: scope.host, budget: Budget::default() };
            if !each.condition.as_ref().map_or(Ok(true), |condition| condition.is_true(&inner))? {
                continue;
            }
            let value = self.owned(each.value.eval(&inner)?, scope)?;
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

/// Whether either side is `wanted`. One side that is so is enough, even if the other is unknown.
fn either_is(wanted: bool, [first, second]: &[Expr; 2], scope: &Scope) -> Result<bool, EvalError> {
    match first.is_true(scope) {
        Err(EvalError::Unknown(_)) if second.is_true(scope).is_ok_and(|value| value == wanted) => Ok(true),
        first => Ok(first? == wanted || second.is_true(scope)? == wanted),
    }
}

fn index<'v>(value: &'v Value, key: &Value) -> Result<&'v Value, StaticError> {
    match value {
        Value::Array(items) => items.get(convert::to_index(key)?).ok_or("the list has no such element"),
        Value::Object(map) => {
            map.get(&*to_text(key)?).ok_or("there is no such attribute; `try` allows for that")
        }
        Value::Null => Err("null has no attributes or elements"),
        _ => Err("only lists and maps have attributes or elements"),
    }
}

fn binary(
    operator: Operator,
    a: &Value,
    b: &Value,
    is_untyped: &dyn Fn() -> bool,
) -> Result<Value, StaticError> {
    if matches!(operator, Operator::Eq | Operator::NotEq) {
        return Ok((convert::equal_if(a, b, is_untyped) == (operator == Operator::Eq)).into());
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
