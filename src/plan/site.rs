//! What one migration's expressions see on one instance: the real values, or the redacted ones.
//!
//! Conditions and new values are computed from the real values. Text for the user is computed from the
//! redacted ones, so no template can leak a secret.

use std::cell::{OnceCell, RefCell};

use semver::Version;
use serde_json::{Value, json};

use super::{Context, InputUse, Inputs, Subject};
use crate::expr::{EvalError, Expr, Scope};
use crate::json::Path;
use crate::migration::{Migration, Variable};
use crate::report::{Input, MASK, Veil};
use crate::state::Object;

pub(super) struct Site<'a> {
    pub migration: &'a Migration,
    pub object: &'a Object,
    pub provider_name: &'a str,
    pub provider_version: Option<&'a Version>,
    subject: &'a Subject<'a>,
    inputs: &'a Inputs,
    facts: [(&'static str, Value); 3],
    /// Built on the first match, since most instances have none.
    veil: OnceCell<Veil<'a>>,
}

impl<'a> Site<'a> {
    pub fn new(
        migration: &'a Migration,
        subject: &'a Subject,
        context: &'a Context,
        inputs: &'a Inputs,
    ) -> Self {
        let Subject { resource, instance, object, .. } = subject;
        let provider_name = &instance.provider.name;
        let provider_version = context.evidence.version_of(&instance.provider);
        let address = &instance.address.instance;
        let facts = [
            ("now", json!(context.now)),
            ("provider", json!({"name": provider_name, "version": provider_version})),
            (
                "resource",
                json!({"address": address, "module": resource.module, "type": resource.kind, "name": resource.name}),
            ),
        ];
        Site {
            migration,
            object,
            provider_name,
            provider_version,
            subject,
            inputs,
            facts,
            veil: OnceCell::new(),
        }
    }

    pub fn veil(&self) -> &Veil<'a> {
        self.veil.get_or_init(|| {
            let secrets = self.subject.secrets.with(self.inputs.secrets());
            Veil::new(&self.subject.resource.kind, self.object, &self.subject.tainted, secrets)
        })
    }

    pub fn at(&self, path: Path) -> Spot<'_, 'a> {
        Spot { site: self, path, uses: RefCell::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Real,
    Redacted,
}

/// One location in the instance, with the inputs that have been asked for there.
pub(super) struct Spot<'s, 'a> {
    pub site: &'s Site<'a>,
    pub path: Path,
    pub uses: RefCell<Vec<InputUse>>,
}

impl Spot<'_, '_> {
    fn with_scope<R>(&self, sight: Sight, run: impl FnOnce(&Scope) -> R) -> R {
        let Site { object, facts, .. } = self.site;
        let root = if sight == Sight::Real { &object.attributes } else { self.site.veil().attributes() };
        let path = if sight == Sight::Real {
            self.path.to_string()
        } else {
            self.site.veil().path(&self.path).to_string()
        };
        let (path, hashed) = (path.into(), object.is_hashed(&self.path).into());
        let mut names = vec![
            ("it", self.path.get(root).unwrap_or(&Value::Null)),
            ("parent", self.path.parent().get(root).unwrap_or(&Value::Null)),
            ("self", root),
            ("path", &path),
            ("hashed", &hashed),
        ];
        names.extend(facts.iter().map(|(name, value)| (*name, value)));
        let input = |name: &str| self.input(name, sight);
        let mut scope = Scope::new(&names);
        scope.input = &input;
        scope.untyped = object.is_flat();
        run(&scope)
    }

    fn input(&self, name: &str, sight: Sight) -> Result<Value, EvalError> {
        let variables = &self.site.migration.variables;
        let variable =
            variables.iter().find(|variable| variable.name == name).ok_or(EvalError::MissingInput)?;
        let per = variable.per.as_ref();
        let key = per.map(|(_, key)| self.with_scope(Sight::Real, |scope| key.text(scope))).transpose()?;
        let value = self.site.inputs.get(variable, key.as_deref())?;
        if sight == Sight::Real {
            self.record_use(variable, key, value.is_some())?;
            return value.ok_or(EvalError::MissingInput);
        }
        Ok(if variable.is_sensitive {
            MASK.into()
        } else {
            value.unwrap_or_else(|| format!("<{name}>").into())
        })
    }

    fn record_use(&self, variable: &Variable, key: Option<String>, supplied: bool) -> Result<(), EvalError> {
        let shown = Input {
            name: variable.name.clone(),
            per: variable.per.as_ref().map(|(label, _)| label.clone()),
            key: variable.per.as_ref().map(|(_, key)| self.shown_text(key)).transpose()?,
            supplied,
            sensitive: variable.is_sensitive,
            description: variable.description.clone(),
            warning: variable.warning.clone(),
        };
        self.uses.borrow_mut().push(InputUse { shown, key });
        Ok(())
    }

    /// `None` when an input is missing. No condition at all holds.
    pub fn holds(&self, condition: Option<&Expr>) -> Result<Option<bool>, EvalError> {
        let Some(condition) = condition else { return Ok(Some(true)) };
        unless_missing(self.with_scope(Sight::Real, |scope| condition.holds(scope)))
    }

    /// `None` when an input is missing.
    pub fn value(&self, expr: &Expr) -> Result<Option<Value>, EvalError> {
        unless_missing(self.with_scope(Sight::Real, |scope| Ok(expr.eval(scope)?.into_owned())))
    }

    /// The value as far as it can be computed without any secret.
    pub fn value_without_secrets(&self, expr: &Expr) -> Option<Value> {
        self.with_scope(Sight::Redacted, |scope| Some(expr.eval(scope).ok()?.into_owned()))
    }

    pub fn shown_text(&self, expr: &Expr) -> Result<String, EvalError> {
        self.with_scope(Sight::Redacted, |scope| expr.text(scope)).or_else(|_| {
            // An expression that fails only on the mask depends on a secret, and is no mistake.
            unless_missing(self.with_scope(Sight::Real, |scope| expr.text(scope))).map(|_| MASK.to_owned())
        })
    }
}

fn unless_missing<T>(result: Result<T, EvalError>) -> Result<Option<T>, EvalError> {
    match result {
        Err(EvalError::MissingInput) => Ok(None),
        other => other.map(Some),
    }
}
