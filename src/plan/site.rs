//! What one migration's expressions see on one instance: the real values, or the redacted ones.
//!
//! Conditions and new values are computed from the real values. Text for the user is computed from the
//! redacted ones, so no template can leak a secret.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};

use serde_json::{Value, json};

use super::subject::Subject;
use super::{Context, InputUse, Inputs};
use crate::expr::{EvalError, Evaluated, Expr, Host, Scope};
use crate::json::Path;
use crate::migration::{Migration, Variable};
use crate::report::{Input, MASK, Veil};

pub(super) struct Site<'a> {
    pub migration: &'a Migration,
    pub subject: &'a Subject<'a>,
    context: &'a Context<'a>,
    inputs: &'a Inputs,
    /// Built on the first match, since most instances have none.
    veil: OnceCell<Veil<'a>>,
}

impl<'a> Site<'a> {
    pub fn new(
        migration: &'a Migration,
        subject: &'a Subject<'a>,
        context: &'a Context,
        inputs: &'a Inputs,
    ) -> Self {
        Site { migration, subject, context, inputs, veil: OnceCell::new() }
    }

    pub fn veil(&self) -> &Veil<'a> {
        self.veil.get_or_init(|| self.subject.veil(self.inputs.secrets()))
    }

    pub fn at(&self, path: Path) -> Spot<'_, 'a> {
        Spot { site: self, path, uses: RefCell::default() }
    }
}

/// Why an expression has no value yet.
#[derive(Clone, PartialEq)]
pub enum Open {
    Input,
    /// With the reason.
    Evidence(String),
}

pub type Answer<T> = Result<Result<T, Open>, EvalError>;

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

struct View<'v, 's, 'a> {
    spot: &'v Spot<'s, 'a>,
    sight: Sight,
}

impl Host for View<'_, '_, '_> {
    fn name(&self, name: &str) -> Evaluated<'_> {
        let Spot { site, path, .. } = self.spot;
        let Subject { resource, instance, dossier, object, .. } = site.subject;
        let veil = (self.sight == Sight::Redacted).then(|| site.veil());
        let stored = |path: &Path| {
            Ok(Cow::Borrowed(
                path.get(veil.map_or(&object.attributes, Veil::attributes)).unwrap_or(&Value::Null),
            ))
        };
        let told = |path: &Path, value: Value| veil.map(|veil| veil.conceal(path, &value)).unwrap_or(value);
        let root = Path::default();
        Ok(Cow::Owned(match name {
            "it" => return stored(path),
            "parent" => return stored(&path.parent()),
            "self" => return stored(&root),
            "path" => veil.map_or(path.to_string(), |veil| veil.path(path).to_string()).into(),
            "hashed" => object.is_hashed(path).into(),
            "now" => json!(site.context.now),
            "provider" => json!({"name": instance.provider.name, "version": dossier.provider_version()}),
            "resource" => json!({
                "address": instance.address.instance,
                "module": resource.module,
                "type": resource.kind,
                "name": resource.name,
            }),
            "config" if veil.is_none() => return Ok(Cow::Borrowed(dossier.config())),
            "config" => told(&root, dossier.config().clone()),
            "configured" => told(path, dossier.configured(path, &object.attributes)),
            "planned" => told(path, dossier.planned_at(path)),
            "ignored" => dossier.is_ignored(path),
            "plan" => {
                let mut plan = dossier.plan();
                let trees = plan.as_object_mut().into_iter().flatten().filter(|(_, value)| value.is_object());
                trees.for_each(|(_, tree)| *tree = told(&root, tree.take()));
                plan
            }
            _ => return Host::name(&(), name),
        }))
    }

    fn input(&self, name: &str) -> Result<Value, EvalError> {
        self.spot.input(name, self.sight)
    }

    fn answer(&self, _: &str, arguments: &[Value]) -> Result<Value, EvalError> {
        let (Some(block), None | Some(Value::Object(_))) = (arguments[0].as_str(), arguments.get(1)) else {
            return Err(EvalError::Failed("`declares` takes a block such as \"a.b\", and an object".into()));
        };
        let names: Vec<&str> = block.split('.').collect();
        Ok(self.spot.site.subject.dossier.declares(&names, arguments.get(1).unwrap_or(&Value::Null)))
    }

    fn is_untyped(&self) -> bool {
        self.spot.site.subject.object.is_flat()
    }
}

impl Spot<'_, '_> {
    fn with_scope<R>(&self, sight: Sight, run: impl FnOnce(&Scope) -> R) -> R {
        run(&Scope::hosted(&[], &View { spot: self, sight }))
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

    /// No condition at all holds.
    pub fn holds(&self, condition: Option<&Expr>) -> Answer<bool> {
        let Some(condition) = condition else { return Ok(Ok(true)) };
        unless_open(self.with_scope(Sight::Real, |scope| condition.holds(scope)))
    }

    pub fn value(&self, expr: &Expr) -> Answer<Value> {
        unless_open(self.with_scope(Sight::Real, |scope| Ok(expr.eval_wholly(scope)?.into_owned())))
    }

    /// The value as far as it can be computed without any secret.
    pub fn value_without_secrets(&self, expr: &Expr) -> Option<Value> {
        self.with_scope(Sight::Redacted, |scope| Some(expr.eval(scope).ok()?.into_owned()))
    }

    pub fn shown_text(&self, expr: &Expr) -> Result<String, EvalError> {
        self.with_scope(Sight::Redacted, |scope| expr.text(scope)).or_else(|_| {
            // An expression that fails only on the mask depends on a secret, and is no mistake.
            let real = unless_open(self.with_scope(Sight::Real, |scope| expr.text(scope)))?;
            Ok(if matches!(real, Err(Open::Evidence(_))) { "(not known)" } else { MASK }.to_owned())
        })
    }
}

fn unless_open<T>(result: Result<T, EvalError>) -> Answer<T> {
    match result {
        Err(EvalError::MissingInput) => Ok(Err(Open::Input)),
        Err(EvalError::Unknown(reason)) => Ok(Err(Open::Evidence(reason))),
        other => other.map(Ok),
    }
}
