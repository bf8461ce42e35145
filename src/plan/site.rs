//! What one migration's expressions see on one instance: the real values, or the redacted ones.
//!
//! Conditions and new values are computed from the real values. Text for the user is computed from the
//! redacted ones, so no template can leak a secret.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};

use serde_json::Value;

use super::glance::Glance;
use super::subject::Subject;
use super::{Context, InputUse, Inputs};
use crate::expr::{EvalError, Evaluated, Expr, Host, Scope};
use crate::json::{Path, Step};
use crate::migration::{Migration, Variable};
use crate::report::{Input, MASK, Veil, strings_in};

pub(super) struct Site<'a> {
    pub migration: &'a Migration,
    pub subject: &'a Subject<'a>,
    pub context: &'a Context<'a>,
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
        self.veil.get_or_init(|| self.subject.veil_with(self.inputs.secrets()))
    }

    pub fn at(&self, path: Path) -> Spot<'_, 'a> {
        Spot { site: self, path, given: None, uses: RefCell::default(), has_read_plan: Cell::new(false) }
    }

    /// A spot that is no location in the instance. `it` must hold no value from the state.
    pub fn about(&self, it: Value) -> Spot<'_, 'a> {
        Spot { given: Some(it), ..self.at(Path::default()) }
    }

    fn glance(&self) -> Glance<'a> {
        Glance { instance: self.subject.instance, dossier: &self.subject.dossier, context: self.context }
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
    given: Option<Value>,
    pub uses: RefCell<Vec<InputUse>>,
    pub has_read_plan: Cell<bool>,
}

struct View<'v, 's, 'a> {
    spot: &'v Spot<'s, 'a>,
    sight: Sight,
}

impl View<'_, '_, '_> {
    fn stored(&self, path: &Path) -> Cow<'_, Value> {
        let site = self.spot.site;
        let real = site.subject.object.get(path).unwrap_or(&Value::Null);
        match self.sight {
            Sight::Real => Cow::Borrowed(real),
            Sight::Redacted if path.in_fields().is_some() => Cow::Owned(site.veil().conceal(path, real)),
            Sight::Redacted => Cow::Borrowed(path.get(site.veil().attributes()).unwrap_or(&Value::Null)),
        }
    }

    /// A value from the evidence, which stands for the one at `path`.
    fn told(&self, path: &Path, value: Value) -> Value {
        if self.sight == Sight::Real { value } else { self.spot.site.veil().conceal(path, &value) }
    }
}

impl Host for View<'_, '_, '_> {
    fn name(&self, name: &str) -> Evaluated<'_> {
        let Spot { site, path, given, .. } = self.spot;
        let Subject { dossier, object, .. } = site.subject;
        let veil = (self.sight == Sight::Redacted).then(|| site.veil());
        let root = Path::default();
        self.spot.has_read_plan.update(|has| has || matches!(name, "plan" | "planned"));
        Ok(Cow::Owned(match name {
            "it" => return Ok(given.as_ref().map_or_else(|| self.stored(path), Cow::Borrowed)),
            "parent" => return Ok(self.stored(&path.parent())),
            "self" => return Ok(self.stored(&root)),
            "path" | "key" => match (name, veil.map_or(path.clone(), |veil| veil.path(path))) {
                ("path", path) => path.to_string().into(),
                (_, Path(steps)) => steps.last().map(Step::to_value).into(),
            },
            "resource" if veil.is_some() => {
                let mut resource = site.glance().value_of(name)?.into_owned();
                for part in ["address", "module"] {
                    resource[part] =
                        site.subject.secrets.mask_keys(resource[part].as_str().unwrap_or_default()).into();
                }
                resource
            }
            "hashed" => object.is_hashed(path).into(),
            "config" if veil.is_some() => self.told(&root, dossier.config().clone()),
            "configured" => self.told(path, dossier.configured(path, &object.attributes)),
            "planned" => self.told(path, dossier.planned_at(path)),
            "ignored" => dossier.is_ignored(path),
            "plan" => {
                let mut plan = dossier.plan();
                let trees = plan.as_object_mut().into_iter().flatten().filter(|(_, value)| value.is_object());
                trees.for_each(|(_, tree)| *tree = self.told(&root, tree.take()));
                plan
            }
            _ => return site.glance().value_of(name),
        }))
    }

    fn input(&self, name: &str) -> Result<Value, EvalError> {
        self.spot.input(name, self.sight)
    }

    fn answer(&self, question: &str, arguments: &[Value]) -> Result<Value, EvalError> {
        match (question, arguments[0].as_str()) {
            // An earlier migration may have changed it. Versions 1 to 3 keep `schema_version` elsewhere.
            ("field", Some(name))
                if name != "schema_version"
                    || self.spot.site.subject.object.get(&Path::field(name)).is_some() =>
            {
                Ok(self.stored(&Path::field(name)).into_owned())
            }
            _ => self.spot.site.glance().answer(question, arguments),
        }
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
        // They are shown, so they come from the redacted values.
        let choices = variable.choices.as_ref().map(|choices| {
            self.with_scope(Sight::Redacted, |scope| Ok(strings_in(&*choices.eval_wholly(scope)?)))
        });
        let choices = choices.transpose()?;
        let value = match &choices {
            Some(choices) => self.site.inputs.chosen(variable, choices).map(Value::from),
            None => self.site.inputs.get(variable, key.as_deref())?,
        };
        if sight == Sight::Real {
            self.record_use(variable, key, choices.unwrap_or_default(), value.is_some())?;
            return value.ok_or(EvalError::MissingInput);
        }
        Ok(if variable.is_sensitive {
            MASK.into()
        } else {
            value.unwrap_or_else(|| format!("<{name}>").into())
        })
    }

    fn record_use(
        &self,
        variable: &Variable,
        key: Option<String>,
        choices: Vec<String>,
        supplied: bool,
    ) -> Result<(), EvalError> {
        let shown = Input {
            name: variable.name.clone(),
            per: variable.per.as_ref().map(|(label, _)| label.clone()),
            key: variable.per.as_ref().map(|(_, key)| self.shown_text(key)).transpose()?,
            supplied,
            choices,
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
