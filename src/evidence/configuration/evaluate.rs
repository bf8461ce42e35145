//! A body as a value, in which whatever cannot be told is unknown.
//!
//! Without a plan, only literals are known. A plan has the root module's variables, and from those follow
//! the inputs of modules, locals and `dynamic` blocks. What depends on a resource stays unknown.

use std::rc::Rc;

use hcl_edit::expr::Expression;
use serde_json::{Map, Value, json};

use super::body::{Body, Dynamic, Item, Nested, generated_names, plain_key};
use super::module::Module;
use super::variable_type::convert;
use crate::hcl::{Position, Scope, Source, Vocabulary, opaque, unknown, why_unknown};
use crate::json::convert::for_entries;

/// The longest chain of locals that is followed.
pub const LOCAL_DEPTH: usize = 12;

/// What an [`Environment`] does with the value of a sensitive variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    /// It is left to the plan, which marks where it goes.
    Unknown,
    Kept,
}

/// The names that the expressions of one module instance see.
#[derive(Clone, Default)]
pub struct Environment {
    /// The names, innermost first. There are none without a plan. Each instance has a copy, so the values are shared.
    names: Vec<(String, Rc<Value>)>,
}

impl Environment {
    /// The environment of a module. `given` are the values of its variables, from the plan or the calling module.
    pub fn of(module: &Module, given: Option<&Map<String, Value>>) -> Self {
        Environment::with_secrets(module, given, Secrets::Unknown)
    }

    pub fn with_secrets(module: &Module, given: Option<&Map<String, Value>>, secrets: Secrets) -> Self {
        let (Some(given), None) = (given, &module.gap) else { return Environment::default() };
        let variable = |(labels, body): (&[String], &Body)| {
            (labels[0].clone(), variable(body, given.get(&labels[0]), secrets).unwrap_or_else(opaque))
        };
        let variables = Environment::default().with("var", module.all("variable").map(variable).collect());
        let locals: Vec<_> = module.all("locals").flat_map(|(_, body)| &body.0).collect();
        let mut environment =
            variables.with("local", locals.iter().map(|(name, _)| (*name, opaque())).collect());
        for _ in 0..LOCAL_DEPTH {
            let next = Rc::new(locals.iter().map(|(name, item)| (*name, environment.item(item))).collect());
            if std::mem::replace(&mut environment.names[0].1, next) == environment.names[0].1 {
                break;
            }
        }
        environment
    }

    pub fn has_variables(&self) -> bool {
        self.names.iter().any(|(name, _)| name == "var")
    }

    fn with(&self, name: &str, value: Value) -> Self {
        let mut inner = self.clone();
        inner.names.insert(0, (name.into(), Rc::new(value)));
        inner
    }

    /// The environment of the instance with this key. `for_each` is the value of its resource's or call's argument.
    pub fn for_instance(&self, for_each: &Value, key: Option<&Value>) -> Self {
        match key {
            None => self.clone(),
            Some(Value::String(key)) => {
                let value = for_each.get(key).cloned().unwrap_or_else(opaque);
                self.with("each", json!({"key": key, "value": value}))
            }
            Some(index) => self.with("count", json!({"index": index})),
        }
    }

    pub fn body(&self, body: &Body) -> Map<String, Value> {
        self.body_without(body, &[])
    }

    /// The body's value without the arguments `left_out`. They are not evaluated, since a `for_each` can be very large.
    pub fn body_without(&self, body: &Body, left_out: &[&str]) -> Map<String, Value> {
        let kept = body.0.iter().filter(|(name, _)| !left_out.contains(&name.as_str()));
        kept.map(|(name, item)| (name.clone(), self.item(item))).collect()
    }

    pub fn item(&self, item: &Item) -> Value {
        match item {
            Item::Attribute(source, expression) => {
                self.expression(source, expression, &source.at(&**expression))
            }
            Item::Json(at, value) => self.json(at, value),
            Item::Blocks(blocks) => self.blocks(blocks),
        }
    }

    fn cannot_tell(&self, what: &str, at: &Position) -> Value {
        let remedy = if self.has_variables() { "" } else { "; give --plan-json" };
        unknown(format!("the {what} at {}:{} decides it{remedy}", at.file(), at.line()))
    }

    pub fn expression(&self, source: &Source, expression: &Expression, at: &Position) -> Value {
        // A collection is taken apart, so that one unknown member leaves the others known.
        let value = match expression {
            Expression::Array(items) => {
                Some(items.iter().map(|item| self.expression(source, item, at)).collect())
            }
            Expression::Object(members) => members
                .iter()
                .map(|(key, value)| Some((plain_key(key)?, self.expression(source, value.expr(), at))))
                .collect(),
            _ => self.compute(source, expression),
        };
        value.unwrap_or_else(|| self.cannot_tell("expression", at))
    }

    fn compute(&self, source: &Source, expression: &Expression) -> Option<Value> {
        let names: Vec<_> = self.names.iter().map(|(name, value)| (name.as_str(), &**value)).collect();
        let known: Vec<_> = names.iter().map(|(name, _)| *name).collect();
        let expr = Vocabulary::new(source, &known).compile(expression).ok()?;
        Some(expr.eval(&Scope::new(&names)).ok()?.into_owned())
    }

    pub fn json(&self, at: &Position, value: &Value) -> Value {
        match value {
            Value::String(text) if text.contains("${") || text.contains("%{") => {
                let inner = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
                let source = Source::new("", inner.unwrap_or("("));
                match hcl_edit::parser::parse_expr(&source.text) {
                    Ok(expression) => self.expression(&source, &expression, at),
                    Err(_) => self.cannot_tell("expression", at),
                }
            }
            Value::Array(items) => items.iter().map(|item| self.json(at, item)).collect(),
            Value::Object(members) => {
                let written = members.iter().filter(|(name, _)| *name != "//");
                let generated = members.get("dynamic").into_iter().flat_map(generated_names);
                let written = written.map(|(name, value)| (name.as_str(), self.json(at, value)));
                written.chain(generated.map(|name| (name, self.cannot_tell("`dynamic` block", at)))).collect()
            }
            scalar => scalar.clone(),
        }
    }

    /// The list of blocks, or an unknown that keeps the `certain` blocks and the bodies of the `possible` ones.
    fn blocks(&self, blocks: &[Nested]) -> Value {
        let (mut certain, mut possible, mut open) = (Vec::new(), Vec::new(), None);
        for Nested { body, dynamic } in blocks {
            match dynamic.as_ref().map(|dynamic| (dynamic, self.generate(dynamic, body))) {
                None => certain.push(Value::from(self.body(body))),
                Some((_, Some(generated))) => certain.extend(generated),
                Some((dynamic, None)) => {
                    possible.push(Value::from(self.with(&dynamic.iterator, opaque()).body(body)));
                    open = Some(self.cannot_tell("`dynamic` block", &dynamic.at));
                }
            }
        }
        let Some(mut open) = open else { return certain.into() };
        (open["certain"], open["possible"]) = (certain.into(), possible.into());
        open
    }

    fn generate(&self, dynamic: &Dynamic, body: &Body) -> Option<Vec<Value>> {
        if !self.has_variables() {
            return None;
        }
        let for_each = self.item(dynamic.for_each.as_ref()?);
        if why_unknown(&for_each).is_some() {
            return None;
        }
        let block = |(key, value)| {
            self.with(&dynamic.iterator, json!({"key": key, "value": value})).body(body).into()
        };
        Some(for_entries(&for_each)?.into_iter().map(block).collect())
    }
}

/// A variable's value, if that can be told.
fn variable(declaration: &Body, given: Option<&Value>, secrets: Secrets) -> Option<Value> {
    let mut settings = Environment::default().body(declaration);
    let is_set = |flag: &&str| settings.get(*flag).is_some_and(|set| set != false);
    if secrets == Secrets::Unknown && ["sensitive", "ephemeral"].iter().any(is_set) {
        return None;
    }
    let takes_null = settings.get("nullable").is_none_or(|nullable| nullable != false);
    let given = given.filter(|value| takes_null || !value.is_null());
    let value = given.cloned().or_else(|| settings.remove("default"))?;
    match declaration.0.get("type") {
        None => Some(value),
        Some(Item::Attribute(source, kind)) => convert(value, source, kind),
        Some(Item::Json(_, kind)) => {
            let source = Source::new("", kind.as_str()?);
            convert(value, &source, &hcl_edit::parser::parse_expr(&source.text).ok()?)
        }
        Some(Item::Blocks(_)) => None,
    }
}
